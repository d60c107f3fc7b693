//! Keeps a channel to a share of a link, so that it cannot starve the picture. It has no clock: the caller passes the time.

use std::{collections::VecDeque, time::Duration};

use crate::{TerminalOutput, TokenBucket};

const MAX_UNACKED_BYTES: u64 = 32 << 10;
/// A channel takes at most the link's rate divided by this, within the two bounds in bytes per second.
const LINK_DIVISOR: u64 = 4;
const MIN_RATE: u64 = 2 << 10;
const MAX_RATE: u64 = 1 << 20;
/// How much idle time may be made up for in a burst.
const MAX_BURST: Duration = Duration::from_millis(40);

/// An item of a [`PacedQueue`].
pub trait Chunk {
    /// The bytes that it counts as, in pacing and in acks.
    fn weight(&self) -> u64;

    fn is_snapshot(&self) -> bool;
}

impl Chunk for TerminalOutput {
    fn weight(&self) -> u64 {
        self.weight()
    }

    fn is_snapshot(&self) -> bool {
        self.is_snapshot()
    }
}

/// Chunks that wait for their turn on a link, and for acks of the earlier ones.
#[derive(Debug)]
pub struct PacedQueue<T = TerminalOutput> {
    waiting: VecDeque<T>,
    waiting_bytes: u64,
    unacked_bytes: u64,
    max_unacked_bytes: u64,
    bucket: TokenBucket,
    next_send_at: Duration,
}

impl<T> Default for PacedQueue<T> {
    fn default() -> Self {
        Self::with_window(MAX_UNACKED_BYTES)
    }
}

impl<T> PacedQueue<T> {
    pub fn with_window(max_unacked_bytes: u64) -> Self {
        Self {
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            unacked_bytes: 0,
            max_unacked_bytes,
            // Each `pop` sets the rate.
            bucket: TokenBucket::new(MAX_RATE as f64, MAX_RATE as f64),
            next_send_at: Duration::ZERO,
        }
    }
}

impl PacedQueue {
    /// A channel's share of a link, both in bytes per second.
    pub fn share_of(link_rate: u64) -> u64 {
        (link_rate / LINK_DIVISOR).clamp(MIN_RATE, MAX_RATE)
    }
}

impl<T: Chunk> PacedQueue<T> {
    pub fn push(&mut self, chunk: T) {
        self.waiting_bytes += chunk.weight();
        self.waiting.push_back(chunk);
    }

    /// Drops what waits, except the rest of a snapshot at the head of the queue.
    pub fn skip(&mut self) {
        let snapshot_length = self.waiting.iter().take_while(|chunk| chunk.is_snapshot()).count();
        self.waiting.truncate(snapshot_length);
        self.waiting_bytes = self.waiting.iter().map(T::weight).sum();
    }

    pub fn clear(&mut self) {
        self.waiting = VecDeque::new();
        self.waiting_bytes = 0;
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.waiting_bytes
    }

    pub fn waiting_count(&self) -> usize {
        self.waiting.len()
    }

    pub fn unacked_bytes(&self) -> u64 {
        self.unacked_bytes
    }

    /// The next chunk, unless it waits for an ack. For a receiver that has no link to share.
    pub fn pop_unpaced(&mut self) -> Option<T> {
        self.due()?;
        let chunk = self.waiting.pop_front()?;
        self.waiting_bytes -= chunk.weight();
        self.unacked_bytes += chunk.weight();
        Some(chunk)
    }

    /// Whether everything that was pushed has been acked.
    pub fn is_drained(&self) -> bool {
        self.waiting.is_empty() && self.unacked_bytes == 0
    }

    pub fn acked(&mut self, bytes: u64) {
        self.unacked_bytes = self.unacked_bytes.saturating_sub(bytes);
    }

    /// When the next chunk may leave. `None` if there is none, or if it waits for an ack.
    pub fn due(&self) -> Option<Duration> {
        (!self.waiting.is_empty() && self.unacked_bytes < self.max_unacked_bytes).then_some(self.next_send_at)
    }

    /// The next chunk, if it may leave now on a link of `link_rate` bytes per second.
    pub fn pop(&mut self, link_rate: u64, now: Duration) -> Option<T> {
        if self.due()? > now {
            return None;
        }
        let chunk = self.pop_unpaced()?;
        let rate = PacedQueue::share_of(link_rate) as f64;
        self.bucket.set_rate(rate, rate * MAX_BURST.as_secs_f64(), now);
        self.bucket.take(chunk.weight() as f64, now);
        self.next_send_at = self.bucket.debt_paid_at(now).unwrap_or(now);
        Some(chunk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_takes_a_quarter_of_the_link_and_stops_without_acks() {
        let sent_in_ten_seconds = |acks: bool| {
            let mut queue = PacedQueue::default();
            for part in TerminalOutput::parts(vec![b'y'; 1 << 20].into(), (80, 24), false) {
                queue.push(part);
            }
            let mut sent = 0;
            for now in (0..10_000).map(Duration::from_millis) {
                let bytes = queue.pop(100_000, now).map_or(0, |part| part.weight());
                queue.acked(if acks { bytes } else { 0 });
                sent += bytes;
            }
            sent
        };
        assert!((245_000..255_000).contains(&sent_in_ten_seconds(true)));
        assert!((32_000..37_000).contains(&sent_in_ten_seconds(false)));
    }
}
