//! When to ack. It has no clock: the caller passes the time.

use std::time::Duration;

use framewire_protocol::{MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS, Message};
use tokio::time::Instant;

/// Updates closer together than this are a stream, which the relay must be able to pace.
const MIN_UPDATE_GAP: Duration = Duration::from_millis(30);
const MAX_DEFERRAL: Duration = Duration::from_millis(400);
/// The relay treats 5 s without an ack as an outage, and one update may take longer than that.
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct PendingAck {
    monitor: u32,
    count: u32,
    arrived: Instant,
    painted: Option<Instant>,
    is_deferrable: bool,
}

#[derive(Debug, Default)]
pub(super) struct Acks {
    pending: Option<PendingAck>,
    last_arrival: Option<Instant>,
    progress_sent_at: Option<Instant>,
}

impl Acks {
    /// Notes a part of an update that is not its last. Returns an empty ack once each `PROGRESS_PERIOD`.
    pub(super) fn part_arrived(&mut self, monitor: u32, now: Instant) -> Option<Message> {
        let last = *self.progress_sent_at.get_or_insert(now);
        if now - last < PROGRESS_PERIOD {
            return None;
        }
        self.progress_sent_at = Some(now);
        Some(Message::Ack { monitor, count: 0, held: 0, deferred: 0 })
    }

    /// Notes an update. Returns the pending ack of another monitor, if there is one.
    pub(super) fn arrived(&mut self, monitor: u32, bytes: usize, now: Instant) -> Option<Message> {
        let is_for_other = self.pending.as_ref().is_some_and(|pending| pending.monitor != monitor);
        let other = if is_for_other { self.take(now) } else { None };
        let count = 1 + self.pending.as_ref().map_or(0, |pending| pending.count);
        let is_isolated = self.last_arrival.is_some_and(|last| now - last >= MIN_UPDATE_GAP);
        self.last_arrival = Some(now);
        let is_deferrable = is_isolated && bytes <= MAX_DEFERRABLE_LENGTH && count as usize <= MAX_DEFERRED_ACKS;
        self.pending = Some(PendingAck { monitor, count, arrived: now, painted: None, is_deferrable });
        other
    }

    /// Notes that all that arrived has been painted, and returns when its ack is due.
    pub(super) fn painted(&mut self, now: Instant) -> Option<Instant> {
        let pending = self.pending.as_mut()?;
        Some(*pending.painted.get_or_insert(now) + if pending.is_deferrable { MAX_DEFERRAL } else { Duration::ZERO })
    }

    pub(super) fn take(&mut self, now: Instant) -> Option<Message> {
        let PendingAck { monitor, count, arrived, painted, .. } = self.pending.take()?;
        let painted = painted.unwrap_or(now);
        let held = (painted - arrived).as_micros() as u64;
        let deferred = (now - painted).as_micros() as u64;
        Some(Message::Ack { monitor, count, held, deferred })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The counts of the acks sent at once, for updates of these sizes this far apart.
    fn prompt_acks(sizes: &[usize], gap: u64) -> Vec<u32> {
        let mut acks = Acks::default();
        let start = Instant::now();
        let mut counts = Vec::new();
        for (&bytes, index) in sizes.iter().zip(0..) {
            let now = start + Duration::from_millis(gap * index);
            acks.arrived(0, bytes, now);
            if acks.painted(now).is_some_and(|due| due <= now)
                && let Some(Message::Ack { count, .. }) = acks.take(now)
            {
                counts.push(count);
            }
        }
        counts
    }

    #[test]
    fn a_long_update_is_answered_while_it_arrives() {
        let mut acks = Acks::default();
        let start = Instant::now();
        let mut answered = Vec::new();
        for index in 0..12 {
            if acks.part_arrived(0, start + Duration::from_millis(200 * index)).is_some() {
                answered.push(index);
            }
        }
        assert_eq!(answered, [5, 10]);
    }

    #[test]
    fn only_small_updates_that_come_alone_wait_for_their_ack() {
        assert_eq!(prompt_acks(&[20; 9], 90), [1, 4, 4]);
        assert_eq!(prompt_acks(&[20; 3], 16), [1, 1, 1]);
        assert_eq!(prompt_acks(&[20, 20, 5000, 5000], 90), [1, 2, 1]);
    }
}
