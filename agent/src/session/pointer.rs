//! Where the pointer is. The node acks a move before it reports the new position, and reports none while the stream is paused.

use std::time::Duration;

use framewire_engine::{Input, Viewer};
use tokio::time::Instant;

/// A move that the node has not confirmed by then is taken to have been overridden.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct PointerState {
    unconfirmed_move: Option<((i32, i32), Instant)>,
}

impl PointerState {
    pub(super) fn on_applied(&mut self, input: &Input, viewer: &Viewer) {
        if let Input::Move { monitor: id, x, y } = *input
            && let Some(monitor) = viewer.monitors().iter().find(|monitor| monitor.id == id)
        {
            let target = (monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y));
            self.unconfirmed_move = Some((target, Instant::now()));
            self.on_report(viewer);
        }
    }

    pub(super) fn on_report(&mut self, viewer: &Viewer) {
        self.unconfirmed_move.take_if(|(target, _)| viewer.pointer_on_desktop() == Some(*target));
    }

    /// In the coordinates that place the monitors.
    pub(crate) fn position(&self, viewer: &Viewer) -> Option<(i32, i32)> {
        match self.unconfirmed_move {
            Some((target, at)) if at.elapsed() < CONFIRMATION_TIMEOUT => Some(target),
            _ => viewer.pointer_on_desktop(),
        }
    }
}
