//! The [`Source`] for an existing X server.

use std::{sync::Arc, time::Duration};

use x11rb::protocol::{damage, shm, xfixes};

use super::{
    capture::X11Capture,
    format::PixelFormat,
    injector::X11Injector,
    observer::X11Observer,
    server::{Endpoint, Server},
    window::{MONITOR_NAME, SharedWindow},
    window_manager::Ewmh,
    window_search,
};
use crate::{Capture, Error, Monitor, Observer, Source, Subset, automation::WindowManager, input::Injector};

/// How long the program of a new desktop may take to open the window that is to be shared.
const WINDOW_TIMEOUT: Duration = Duration::from_secs(15);

/// An X server's screen, or one window on it.
#[derive(Clone)]
pub struct X11 {
    pub(super) endpoint: Endpoint,
    window: Option<Arc<SharedWindow>>,
    /// The virtual desktop that the window is on, which runs as long as it is referred to.
    _desktop: Option<Arc<dyn Source>>,
}

impl X11 {
    pub(super) fn at(endpoint: Endpoint) -> Self {
        Self { endpoint, window: None, _desktop: None }
    }

    pub(super) fn share_window(self, name: &str, desktop: Option<Arc<dyn Source>>) -> Result<Arc<dyn Source>, Error> {
        let server = Server::connect(&self.endpoint)?;
        let timeout = if desktop.is_some() { WINDOW_TIMEOUT } else { Duration::ZERO };
        let id = window_search::find(&server, name, timeout)?;
        let source = Self { window: Some(Arc::new(SharedWindow::new(server, id)?)), _desktop: desktop, ..self };
        Ok(Arc::new(Subset::new(Arc::new(source), vec![MONITOR_NAME.into()])))
    }

    /// Checks that `display`, such as `:0`, can be captured.
    pub fn new(display: &str) -> Result<Self, Error> {
        let endpoint = Endpoint { display: display.into(), cookie: None };
        let server = Server::connect(&endpoint)?;
        // Xwayland's root window shows no Wayland program, and in most sessions nothing at all.
        if server.has_extension("XWAYLAND") {
            return Err(Error::new(
                format!("Display {display} belongs to a Wayland session, which X11 capture cannot see."),
                "Use `--source wayland`, or share a desktop of its own with `--source virtual`.",
            ));
        }
        PixelFormat::of(&server)?;
        Ok(Self::at(endpoint))
    }

    /// The extensions that would make capture cheaper, and that the server lacks.
    pub fn missing_extensions(&self) -> Result<Vec<&'static str>, Error> {
        let server = Server::connect(&self.endpoint)?;
        let names = [damage::X11_EXTENSION_NAME, shm::X11_EXTENSION_NAME, xfixes::X11_EXTENSION_NAME];
        Ok(names.into_iter().filter(|name| !server.has_extension(name)).collect())
    }
}

impl Source for X11 {
    fn description(&self) -> String {
        let part = if self.window.is_some() { "a window of " } else { "" };
        format!("{part}X11 display {}", self.endpoint.display)
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(X11Observer::new(Server::connect(&self.endpoint)?, self.window.clone())?))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Ok(Box::new(X11Capture::new(Server::connect(&self.endpoint)?, monitor, self.window.clone())?))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(X11Injector::new(&self.endpoint, self.window.clone())?))
    }

    fn window(self: Arc<Self>, name: &str) -> Result<Arc<dyn Source>, Error> {
        Self::clone(&self).share_window(name, None)
    }

    #[cfg(feature = "accessibility")]
    fn accessibility(&self) -> Result<Box<dyn crate::automation::Accessibility>, Error> {
        super::accessibility::connect(Server::connect(&self.endpoint)?)
    }

    fn window_manager(&self) -> Result<Box<dyn WindowManager>, Error> {
        Ok(Box::new(Ewmh(Server::connect(&self.endpoint)?)))
    }
}
