//! When to ack. It has no clock: the caller passes the time.

use std::time::Duration;

use framewire_transport::{MOST_DEFERRED, Message, SMALL_UPDATE};
use tokio::time::Instant;

/// Updates closer together than this are a stream, which the relay must be able to pace.
const LEAST_GAP: Duration = Duration::from_millis(30);
const LONGEST_DEFERRAL: Duration = Duration::from_millis(400);
/// The relay takes 5 s without an ack for an outage, and one update may take longer.
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Owed {
    monitor: u32,
    count: u32,
    arrived: Instant,
    painted: Option<Instant>,
    may_wait: bool,
}

#[derive(Debug, Default)]
pub(super) struct Acks {
    owed: Option<Owed>,
    last_arrival: Option<Instant>,
    progress_told_at: Option<Instant>,
}

impl Acks {
    /// Notes a part of an update that is not its last. Returns an ack of nothing now and then.
    pub(super) fn part_arrived(&mut self, monitor: u32, now: Instant) -> Option<Message> {
        (now - *self.progress_told_at.get_or_insert(now) >= PROGRESS_PERIOD).then(|| {
            self.progress_told_at = Some(now);
            Message::Ack { monitor, count: 0, held: 0, deferred: 0 }
        })
    }

    /// Notes an update. Returns the ack still owed for another monitor, if there is one.
    pub(super) fn arrived(&mut self, monitor: u32, bytes: usize, now: Instant) -> Option<Message> {
        let other = self.owed.as_ref().is_some_and(|owed| owed.monitor != monitor).then(|| self.take(now)).flatten();
        let count = 1 + self.owed.as_ref().map_or(0, |owed| owed.count);
        let is_alone = self.last_arrival.replace(now).is_some_and(|last| now - last >= LEAST_GAP);
        let may_wait = is_alone && bytes <= SMALL_UPDATE && count as usize <= MOST_DEFERRED;
        self.owed = Some(Owed { monitor, count, arrived: now, painted: None, may_wait });
        other
    }

    /// Notes that all that arrived has been painted, and returns when its ack is due.
    pub(super) fn painted(&mut self, now: Instant) -> Option<Instant> {
        let owed = self.owed.as_mut()?;
        Some(*owed.painted.get_or_insert(now) + if owed.may_wait { LONGEST_DEFERRAL } else { Duration::ZERO })
    }

    pub(super) fn take(&mut self, now: Instant) -> Option<Message> {
        let Owed { monitor, count, arrived, painted, .. } = self.owed.take()?;
        let painted = painted.unwrap_or(now);
        let [held, deferred] = [painted - arrived, now - painted].map(|time| time.as_micros() as u64);
        Some(Message::Ack { monitor, count, held, deferred })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The counts of the acks sent at once, for updates of these sizes this far apart.
    fn prompt_acks(sizes: &[usize], gap: u64) -> Vec<u32> {
        let (mut acks, start) = (Acks::default(), Instant::now());
        let prompt = sizes.iter().zip(0..).filter_map(|(&bytes, index)| {
            let now = start + Duration::from_millis(gap * index);
            acks.arrived(0, bytes, now);
            acks.painted(now).filter(|&due| due <= now).and_then(|_| acks.take(now))
        });
        prompt.map(|ack| if let Message::Ack { count, .. } = ack { count } else { 0 }).collect()
    }

    #[test]
    fn a_long_update_is_answered_while_it_arrives() {
        let (mut acks, start) = (Acks::default(), Instant::now());
        let is_answered = |&at: &u64| acks.part_arrived(0, start + Duration::from_millis(200 * at)).is_some();
        assert_eq!((0..12).filter(is_answered).collect::<Vec<_>>(), [5, 10]);
    }

    #[test]
    fn only_small_updates_that_come_alone_wait_for_their_ack() {
        assert_eq!(prompt_acks(&[20; 9], 90), [1, 4, 4]);
        assert_eq!(prompt_acks(&[20; 3], 16), [1, 1, 1]);
        assert_eq!(prompt_acks(&[20, 20, 5000, 5000], 90), [1, 2, 1]);
    }
}
