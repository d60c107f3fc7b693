//! Where the pointer is. The node acks a move before it reports the new position, and reports none while the stream is paused.

use std::time::Duration;

use framewire_engine::{Input, Viewer};
use tokio::time::Instant;

/// A move that a running stream has not confirmed by then is taken to have been overridden.
const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(3);

/// In the coordinates that place the monitors.
type Position = (i32, i32);

#[derive(Default)]
pub(crate) struct PointerState {
    /// A move during a pause has no deadline, and holds until the next report.
    unconfirmed_move: Option<(Position, Option<Instant>)>,
}

impl PointerState {
    pub(super) fn on_applied(&mut self, input: &Input, viewer: &Viewer, is_paused: bool) {
        if let Input::Move { monitor: id, x, y } = *input
            && let Some(monitor) = viewer.monitors().iter().find(|monitor| monitor.id == id)
        {
            let target = (monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y));
            self.on_move(target, viewer.pointer_on_desktop(), is_paused);
        }
    }

    fn on_move(&mut self, target: Position, reported: Option<Position>, is_paused: bool) {
        let deadline = (!is_paused).then(|| Instant::now() + CONFIRMATION_TIMEOUT);
        self.unconfirmed_move = (reported != Some(target)).then_some((target, deadline));
    }

    pub(super) fn on_report(&mut self, reported: Option<Position>) {
        self.unconfirmed_move.take_if(|(target, deadline)| deadline.is_none() || reported == Some(*target));
    }

    pub(crate) fn position(&self, reported: Option<Position>, now: Instant) -> Option<Position> {
        match self.unconfirmed_move {
            Some((target, deadline)) if deadline.is_none_or(|deadline| now < deadline) => Some(target),
            _ => reported,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_holds_until_the_node_could_have_reported_it() {
        let mut pointer = PointerState::default();
        let now = Instant::now();
        let later = now + CONFIRMATION_TIMEOUT * 100;
        let [first, second] = [Some((1, 1)), Some((4, 4))];
        pointer.on_move((2, 2), None, false);
        pointer.on_report(first);
        assert_eq!(pointer.position(first, now), Some((2, 2)));
        assert_eq!(pointer.position(first, later), first);

        pointer.on_move((3, 3), first, true);
        assert_eq!(pointer.position(first, later), Some((3, 3)));
        pointer.on_report(second);
        assert_eq!(pointer.position(second, later), second);
    }
}
