//! What a peer may not do, even with a good token.

use std::time::Duration;

use framewire_transport::{Message, Monitor, Update};

use super::{Hub, ViewerId, lane::Lane};
use crate::Problem;

/// The limit on an update is never below this, since news of a larger monitor may come after its keyframe.
const LONGEST_UPDATE: u64 = 64 << 20;
/// Of a message that is copied for each viewer.
const LONGEST_NOTE: usize = 64 << 10;
/// A viewer on a slow link acks the parts of an update meanwhile.
pub(super) const TIME_TO_ACK: Duration = Duration::from_secs(30);

impl Hub {
    pub(super) fn check_node_message(&self, message: &Message) -> Result<(), Problem> {
        match message {
            Message::Update { update } => self.check_part(update),
            Message::PointerShape { .. } | Message::Terminal { .. } => Ok(()),
            _ if message.heap_bytes() > LONGEST_NOTE => {
                Err(Problem::violation(format_args!("{} is longer than {LONGEST_NOTE} bytes", message.name())))
            }
            Message::Monitors { monitors, .. } => {
                monitors.iter().try_for_each(Monitor::check_size).map_err(Problem::violation)
            }
            _ => Ok(()),
        }
    }

    fn check_part(&self, part: &Update) -> Result<(), Problem> {
        if self.lanes.get(&part.lane).is_some_and(|lane| lane.wish.monitor != part.monitor) {
            return Err(Problem::violation("an update is for another monitor than its lane"));
        }
        let longest = LONGEST_UPDATE.max(4 * self.monitors.iter().map(Monitor::area).max().unwrap_or(0) + (1 << 20));
        let unfinished = self.lanes.values().map(Lane::arriving_bytes);
        if unfinished.sum::<u64>() > longest {
            return Err(Problem::violation(format_args!("its unfinished updates are longer than {longest} bytes")));
        }
        Ok(())
    }

    /// Acks of updates that are `unsent` would get a viewer ever more of them, which the relay would have to keep.
    pub(crate) fn check_ack(&self, id: ViewerId, count: u32, unsent: usize) -> Result<(), Problem> {
        let in_flight = self.viewers.get(&id).map_or(0, |viewer| viewer.window.in_flight());
        (count as usize <= in_flight.saturating_sub(unsent)).then_some(()).ok_or_else(false_ack)
    }

    /// Fails for a viewer that has stopped taking its updates, unless it has control. Returns how soon to ask again.
    pub(crate) fn check_reading(&self, id: ViewerId, now: Duration) -> Result<Duration, Problem> {
        let viewer = self.viewers.get(&id).filter(|_| self.holder != Some(id));
        let since = viewer.and_then(|viewer| Some(viewer.window.unacked_since(Duration::ZERO)?.max(viewer.acked_at)));
        let left = (since.unwrap_or(now) + TIME_TO_ACK).saturating_sub(now);
        if left.is_zero() { Err(Problem::too_slow()) } else { Ok(left) }
    }
}

pub(super) fn false_ack() -> Problem {
    Problem::violation("it acked what was never sent")
}
