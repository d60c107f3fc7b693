//! When a stream runs. It has no clock: the caller passes the time.
//!
//! A still monitor sends a frame only as its stream starts, and a busy compositor may drop a change's last frame. So
//! the stream is paused for a moment whenever a frame is wanted that would not come by itself.

use std::time::{Duration, Instant};

/// A shorter pause may never reach the compositor.
const PAUSE: Duration = Duration::from_millis(25);
/// The frame that starts a stream can be lost too.
const RETRY: Duration = Duration::from_millis(400);
const REST: Duration = Duration::from_millis(200);
/// A start itself brings up to so many buffers, within so long of its frame. Any other is a sign of change.
const FIRST_BUFFERS: (u32, Duration) = (4, Duration::from_millis(100));
/// The longest rest is so many doublings of the first: about a minute.
const MOST_DOUBTS: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    pub(super) is_running: bool,
    /// When it was started or paused.
    since: Instant,
    /// Of this run.
    first_frame: Option<Instant>,
    last_buffer: Instant,
    buffers: u32,
    ends_in_frame: bool,
    /// How many runs in a row were restarted with no sure sign of change.
    doubts: u32,
}

impl Flow {
    /// A stream is connected running, which it must be to learn its format.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            is_running: true,
            since: now,
            first_frame: None,
            last_buffer: now,
            buffers: 0,
            ends_in_frame: false,
            doubts: 0,
        }
    }

    /// One without a frame counts too: Mutter sends the pointer alone in place of a frame that it has skipped.
    pub(super) fn count_buffer(&mut self, has_frame: bool, now: Instant) {
        self.first_frame = self.first_frame.or(has_frame.then_some(now));
        (self.last_buffer, self.buffers, self.ends_in_frame) = (now, self.buffers.saturating_add(1), has_frame);
    }

    fn has_changed(self) -> bool {
        self.first_frame
            .is_some_and(|first| self.buffers > FIRST_BUFFERS.0 || self.last_buffer > first + FIRST_BUFFERS.1)
    }

    /// When it next starts or pauses, while it is watched.
    pub(super) fn due(self) -> Option<Instant> {
        match (self.is_running, self.first_frame) {
            (false, _) => Some(self.since + PAUSE),
            (true, None) => Some(self.since + RETRY),
            (true, Some(_)) if self.has_changed() => Some(self.last_buffer + REST),
            (true, Some(_)) if self.ends_in_frame => None,
            // The pointer alone is either the start's own, or all that came of a change. Should every start end so, the
            // growing rest keeps a still monitor cheap.
            (true, Some(_)) => Some(self.last_buffer + REST * (1 << self.doubts)),
        }
    }

    /// Returns whether `is_running` changed.
    pub(super) fn advance(&mut self, is_watched: bool, wants_frame: bool, now: Instant) -> bool {
        let is_due = self.due().is_some_and(|due| due <= now);
        let changes = if self.is_running { !is_watched || wants_frame || is_due } else { is_watched && is_due };
        if changes {
            let doubts = match self.first_frame {
                None => self.doubts,
                Some(_) if is_due && !self.has_changed() => (self.doubts + 1).min(MOST_DOUBTS),
                Some(_) => 0,
            };
            *self = Self { is_running: !self.is_running, doubts, ..Self::new(now) };
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The milliseconds at which a watched stream starts or pauses, with buffers at these. The odd ones hold no frame.
    fn changes(frames: &[u64]) -> Vec<u64> {
        let start = Instant::now();
        let mut flow = Flow::new(start);
        let changes_at = |time: &u64| {
            let now = start + Duration::from_millis(*time);
            if frames.contains(time) {
                flow.count_buffer(time.is_multiple_of(2), now);
            }
            flow.advance(true, false, now)
        };
        (0..1000).filter(changes_at).collect()
    }

    #[test]
    fn it_is_started_again_until_a_frame_comes_and_once_after_each_change() {
        assert_eq!(changes(&[]), [400, 425, 825, 850]);
        assert_eq!(changes(&[5]), [400, 425, 825, 850]);
        assert_eq!(changes(&[4, 5, 19, 20]), [0u64; 0]);
        assert_eq!(changes(&[4, 301, 539, 540]), [501, 526]);
    }

    #[test]
    fn a_frame_that_is_dropped_just_after_a_start_is_fetched() {
        assert_eq!(changes(&[4, 51, 280]), [251, 276]);
    }

    #[test]
    fn starts_that_end_in_the_pointer_alone_grow_apart_until_a_change() {
        assert_eq!(changes(&[4, 5, 240, 241, 670, 671]), [205, 230, 641, 666]);
        assert_eq!(changes(&[4, 5, 240, 241, 400, 630, 631, 860]), [205, 230, 600, 625, 831, 856]);
    }
}
