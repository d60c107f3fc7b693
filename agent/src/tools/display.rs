//! Setting a virtual desktop's size and keyboard layout.

use std::time::Duration;

use framewire_engine::{
    Monitor, Size, ViewerEvent,
    builtin::{self, DesktopCall, ResizeRequest},
    code,
};

use crate::{
    computer::Computer,
    error::{Applied, Error, Result},
    limits::check_range,
    session::Permission,
};

const RESIZE_TIMEOUT: Duration = Duration::from_secs(10);

/// The request of [`Computer::set_display`]. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetDisplay {
    /// From 320x240 to 5120x2880. The node must allow `resize`.
    pub size: Option<Size>,
    /// An XKB name, such as `de` or `us(dvorak)`. Typing text works under any layout.
    pub layout: Option<String>,
}

impl Computer {
    /// Sets the size of a virtual desktop or a browser, or a virtual desktop's keyboard layout. Returns the monitors.
    pub async fn set_display(&self, request: SetDisplay) -> Result<Vec<Monitor>, Error> {
        let session = &self.session;
        let _call = session.begin_call(Permission::Control, &self.cancellation).await?;
        if let Some(size) = request.size {
            session.authorize(Permission::Resize)?;
            check_range("width", size.width, 320..=5120)?;
            check_range("height", size.height, 240..=2880)?;
        }
        if request != SetDisplay::default() {
            let _action = session.lock_actions(&self.cancellation).await?;
            session.take_control(false).await?;
            if let Some(layout) = request.layout {
                session.call_desktop(DesktopCall::SetLayout { layout }).await?;
            }
            if let Some(size) = request.size {
                self.resize(size).await?;
            }
        }
        session.with_state(|state| state.check_live().map(|()| state.viewer.monitors().into())).await
    }

    async fn resize(&self, Size { width, height }: Size) -> Result<()> {
        self.session.await_channel(builtin::RESIZE).await?;
        let resized = self.session.observe(move |state, event| {
            let monitor = state.viewer.monitors().first();
            if monitor.is_some_and(|monitor| (monitor.width, monitor.height) == (width, height)) {
                return Ok(Some(()));
            }
            match event {
                None => {
                    let scale = monitor.map_or(100, |monitor| monitor.scale);
                    state
                        .viewer
                        .send_message(builtin::RESIZE, builtin::encode(&ResizeRequest { width, height, scale }))?;
                }
                Some(ViewerEvent::Refused(problem)) => return Err(state.refusal(problem, false)),
                Some(event) => state.check_connection(event)?,
            }
            Ok(None)
        });
        let timed_out = |_| {
            Error::new(code::TIMED_OUT, "The desktop did not take that size.", "Call computer_status.")
                .with_applied(Applied::Unknown)
        };
        tokio::time::timeout(RESIZE_TIMEOUT, resized).await.map_err(timed_out)?
    }
}
