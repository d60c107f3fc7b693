//! Calls on the node's controls, windows and browser.

use std::time::Duration;

use framewire_engine::{
    ViewerEvent,
    builtin::{self, DesktopAnswer, DesktopCall, DesktopReply, DesktopRequest},
    code, quoted,
};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{cancellation::Cancellation, control::UNRELATED_REFUSALS, handle::Session};
use crate::{
    error::{Applied, Error, Result},
    frames::Frame,
    selector::{Listed, Selector},
};

/// The node's channels come right after its state.
const DECLARATION_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(45);
/// Far more than a node sends for one call.
const MAX_ANSWERS: usize = 256;
/// How long an action waits for its element to appear, and to come to rest.
const ELEMENT_TIMEOUT: Duration = Duration::from_secs(2);
const ELEMENT_POLL_PERIOD: Duration = Duration::from_millis(25);
/// Chromium reports where its controls are up to half a second after they have scrolled.
const SCROLL_REPORT_DELAY: Duration = Duration::from_millis(600);

/// The active window, and its visible controls.
#[derive(Default)]
pub(crate) struct View {
    pub(crate) listed: Vec<Listed>,
    pub(crate) is_truncated: bool,
    pub(crate) place: builtin::Place,
}

impl Session {
    pub(crate) async fn await_channel(&self, name: &'static str) -> Result<()> {
        let declared = self.observe(move |state, _| {
            if state.viewer.offers(name) {
                return Ok(Some(()));
            }
            if !state.viewer.control().allowed.any() {
                state.check_live()?;
            }
            Ok(None)
        });
        let too_old = |_| {
            Error::new(
                code::VERSION_UNSUPPORTED,
                "The node or the relay is too old for this.",
                "Update both. An embedded node needs the cargo feature `desktop-tools`.",
            )
        };
        timeout(DECLARATION_TIMEOUT, declared).await.map_err(too_old)?
    }

    /// A call that changes something needs the lock on actions, and control.
    pub(crate) async fn call_desktop(&self, call: DesktopCall) -> Result<Vec<DesktopAnswer>> {
        let channel = call.channel();
        let is_read_only = channel == builtin::INSPECT;
        let applied = if is_read_only { Applied::No } else { Applied::Unknown };
        self.await_channel(channel).await?;
        let mut request = DesktopRequest { id: 0, call };
        let mut answers = Vec::new();
        let answered = self.observe(move |state, event| {
            match event {
                None => {
                    request.id = state.next_call_id();
                    state.viewer.subscribe(channel);
                    state.viewer.send_message(channel, builtin::encode(&request))?;
                }
                Some(ViewerEvent::ChannelMessage(message)) if message.channel == channel => {
                    let reply =
                        builtin::decode(message.data.clone()).filter(|reply: &DesktopReply| reply.id == request.id);
                    match reply.map(|reply| reply.answer) {
                        Some(DesktopAnswer::Done {}) => return Ok(Some(std::mem::take(&mut answers))),
                        Some(DesktopAnswer::Failed { problem }) => {
                            let is_partial = ![code::INVALID_ARGUMENT, code::NOT_IN_CONTROL].contains(&problem.code());
                            return Err(state.refusal(&problem, is_partial && !is_read_only));
                        }
                        Some(answer) if answers.len() < MAX_ANSWERS => answers.push(answer),
                        _ => {}
                    }
                }
                Some(ViewerEvent::Refused(problem)) if !UNRELATED_REFUSALS.contains(&problem.code()) => {
                    let is_about_control = [code::CONTROL_HELD, code::NOT_IN_CONTROL].contains(&problem.code());
                    if !(is_read_only && is_about_control) {
                        return Err(state.refusal(problem, false));
                    }
                }
                Some(event) => state.check_connection(event).map_err(|error| error.with_applied(applied))?,
            }
            Ok(None)
        });
        let timed_out =
            |_| Error::new(code::TIMED_OUT, "The desktop did not answer.", "Take a screenshot.").with_applied(applied);
        timeout(CALL_TIMEOUT, answered).await.map_err(timed_out)?
    }

    /// Makes a call that changes something, in its turn.
    pub(crate) async fn operate(&self, call: DesktopCall, cancellation: &Cancellation) -> Result<()> {
        let _action = self.lock_actions(cancellation).await?;
        self.take_control(false).await?;
        self.call_desktop(call).await.map(drop)
    }

    /// The frame in whose pixels bounds are given: the latest, or if that is stale or missing, the whole monitor.
    pub(crate) async fn frame_for_bounds(&self) -> Result<Frame> {
        match self.with_state(|state| Ok(state.frames.get(None).ok().flatten())).await? {
            Some(frame) => Ok(frame),
            None => self.whole_monitor().await,
        }
    }

    pub(crate) async fn list_elements(&self) -> Result<View> {
        if let Some(scrolled_at) = self.with_state(|state| Ok(state.scrolled_at)).await? {
            sleep_until(scrolled_at + SCROLL_REPORT_DELAY).await;
        }
        let (mut all, mut view) = (Vec::new(), View::default());
        for answer in self.call_desktop(DesktopCall::Elements {}).await? {
            match answer {
                DesktopAnswer::Elements { elements } => all.extend(elements),
                DesktopAnswer::Truncated {} => view.is_truncated = true,
                DesktopAnswer::Place { place } => view.place = place,
                _ => {}
            }
        }
        self.with_state(move |state| Ok(View { listed: state.element_ids.assign(all), ..view })).await
    }

    /// Waits until `element` names one control that is at rest and uncovered, and returns where to click it.
    pub(crate) async fn locate_element(&self, element: &str) -> Result<(i32, i32)> {
        let deadline = Instant::now() + ELEMENT_TIMEOUT;
        loop {
            let all = self.list_elements().await?.listed;
            let found = Selector(element).only(&all);
            sleep(ELEMENT_POLL_PERIOD).await;
            let obstacle = match found {
                Err(error) => error,
                Ok(Listed { element, .. }) => {
                    match self.call_desktop(DesktopCall::Aim { key: element.key }).await?.pop() {
                        Some(DesktopAnswer::Point { bounds, x, y }) if bounds == element.bounds => return Ok((x, y)),
                        Some(DesktopAnswer::Covered { text }) => Error::new(
                            code::ELEMENT_UNKNOWN,
                            format!("The element is covered by something that says {}.", quoted(&text)),
                            "Close that, or scroll. To click there all the same, give a point.",
                        ),
                        _ => Error::new(
                            code::ELEMENT_UNKNOWN,
                            "The element keeps moving.",
                            "Wait until the screen is still.",
                        ),
                    }
                }
            };
            if Instant::now() >= deadline {
                return Err(obstacle);
            }
        }
    }
}
