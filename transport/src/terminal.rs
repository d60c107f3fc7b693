//! A terminal's output, and how it is kept to a small share of a link.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;

use crate::field::fields;

const LONGEST_PART: usize = 4096;
const MOST_UNACKED: u64 = 32 << 10;
/// The terminal takes at most one part in so many of a link, and within these bytes a second.
const SHARE: u64 = 4;
const RATES: (u64, u64) = (2 << 10, 1 << 20);
/// So much of an unused share is saved up.
const SAVED: Duration = Duration::from_millis(40);

/// A piece of what the node's terminal shows, as an xterm takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TerminalOutput {
    pub(crate) flags: u32,
    /// The size to have before writing it.
    pub columns: u32,
    /// The size to have before writing it.
    pub rows: u32,
    /// Text and escape sequences, cut anywhere.
    pub data: Bytes,
}

impl TerminalOutput {
    const FRESH: u32 = 1;
    const SNAPSHOT: u32 = 2;
    const LAST: u32 = 4;

    /// Whether to reset the terminal first: it and the next pieces draw the scrollback and the screen anew.
    pub fn is_fresh(&self) -> bool {
        self.flags & Self::FRESH != 0
    }

    /// Whether it only redraws what went before.
    #[doc(hidden)]
    pub fn is_snapshot(&self) -> bool {
        self.flags & Self::SNAPSHOT != 0
    }

    #[doc(hidden)]
    pub fn ends_snapshot(&self) -> bool {
        self.flags & Self::LAST != 0
    }

    /// At least one.
    #[doc(hidden)]
    pub fn parts(mut data: Bytes, (columns, rows): (u32, u32), is_snapshot: bool) -> impl Iterator<Item = Self> {
        let count = data.len().div_ceil(LONGEST_PART).max(1);
        (0..count).map(move |index| {
            let ends = if index == 0 { Self::FRESH } else { 0 } | if index + 1 == count { Self::LAST } else { 0 };
            let flags = if is_snapshot { Self::SNAPSHOT | ends } else { 0 };
            Self { flags, columns, rows, data: data.split_to(data.len().min(LONGEST_PART)) }
        })
    }

    /// What it counts as in acks, so that even an empty one is paced.
    #[doc(hidden)]
    pub fn weight(&self) -> u64 {
        self.data.len() as u64 + 16
    }
}

fields!(inline TerminalOutput { flags, columns, rows, data });

/// Output that waits for its turn on a link. It has no clock: the caller passes the time.
#[derive(Debug, Default)]
pub struct Trickle {
    waiting: VecDeque<TerminalOutput>,
    waiting_bytes: u64,
    unacked: u64,
    free_at: Duration,
}

impl Trickle {
    /// The terminal's share of a link that carries `rate` bytes a second.
    pub fn share_of(rate: u64) -> u64 {
        (rate / SHARE).clamp(RATES.0, RATES.1)
    }

    pub fn push(&mut self, part: TerminalOutput) {
        self.waiting_bytes += part.weight();
        self.waiting.push_back(part);
    }

    /// Drops what waits, but for the rest of a snapshot at its head.
    pub fn skip(&mut self) {
        self.waiting.truncate(self.waiting.iter().take_while(|part| part.is_snapshot()).count());
        self.waiting_bytes = self.waiting.iter().map(TerminalOutput::weight).sum();
    }

    pub fn clear(&mut self) {
        (self.waiting, self.waiting_bytes) = Default::default();
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.waiting_bytes
    }

    /// Whether all that it was given has been acked.
    pub fn is_drained(&self) -> bool {
        self.waiting.is_empty() && self.unacked == 0
    }

    pub fn acked(&mut self, bytes: u64) {
        self.unacked = self.unacked.saturating_sub(bytes);
    }

    /// When the next part may leave; `None` if there is none, or it waits for an ack.
    pub fn due(&self) -> Option<Duration> {
        (!self.waiting.is_empty() && self.unacked < MOST_UNACKED).then_some(self.free_at)
    }

    /// The next part, if it may leave now on a link that carries `rate` bytes a second.
    pub fn pop(&mut self, rate: u64, now: Duration) -> Option<TerminalOutput> {
        self.due().filter(|&due| due <= now)?;
        let part = self.waiting.pop_front()?;
        let time = Duration::from_secs_f64(part.weight() as f64 / Self::share_of(rate) as f64);
        self.free_at = self.free_at.max(now.saturating_sub(SAVED)) + time;
        (self.waiting_bytes, self.unacked) = (self.waiting_bytes - part.weight(), self.unacked + part.weight());
        Some(part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_takes_a_quarter_of_the_link_and_stops_without_acks() {
        let sent_in_ten_seconds = |acks: bool| {
            let (mut trickle, mut sent) = (Trickle::default(), 0);
            TerminalOutput::parts(vec![b'y'; 1 << 20].into(), (80, 24), false).for_each(|part| trickle.push(part));
            for now in (0..10_000).map(Duration::from_millis) {
                let bytes = trickle.pop(100_000, now).map_or(0, |part| part.weight());
                trickle.acked(if acks { bytes } else { 0 });
                sent += bytes;
            }
            sent
        };
        assert!((245_000..255_000).contains(&sent_in_ten_seconds(true)));
        assert!((32_000..37_000).contains(&sent_in_ten_seconds(false)));
    }
}
