//! Asks the node for the window's size and scale, while the window has control.

use std::time::Duration;

use framewire_engine::{
    Viewer,
    builtin::{self, RESIZE, ResizeRequest},
};
use tokio::time::Instant;

/// While a window is being dragged larger, each new size costs a whole picture.
const MIN_INTERVAL: Duration = Duration::from_millis(150);

#[derive(Default)]
pub(super) struct Resizer {
    requested: Option<(ResizeRequest, Instant)>,
}

impl Resizer {
    /// Returns when to call again, if the request has to wait.
    pub(super) fn update(&mut self, wanted: ResizeRequest, viewer: &mut Viewer) -> Option<Instant> {
        if !(viewer.has_control() && viewer.control().allowed.resize && viewer.offers(RESIZE)) {
            self.requested = None;
            return None;
        }
        match self.requested {
            // A minimized window has no size.
            _ if wanted.width == 0 || wanted.height == 0 => {}
            Some((requested, _)) if requested == wanted => {}
            Some((_, at)) if at.elapsed() < MIN_INTERVAL => return Some(at + MIN_INTERVAL),
            _ => {
                _ = viewer.send_message(RESIZE, builtin::encode(&wanted));
                self.requested = Some((wanted, Instant::now()));
            }
        }
        None
    }
}
