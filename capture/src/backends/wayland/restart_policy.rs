//! Decides when a stream runs or pauses. The caller passes the time.
//!
//! A still monitor sends a frame only when its stream starts, and a busy compositor may drop the last frame of a
//! change. So the stream is paused and restarted whenever a frame is needed that would not come by itself.

use std::time::{Duration, Instant};

/// A shorter pause may never reach the compositor.
const PAUSE_DURATION: Duration = Duration::from_millis(25);
/// The frame that starts a stream can be lost too.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_millis(400);
/// The stream is restarted after this long without a buffer, in case the last frame was dropped.
const IDLE_TIMEOUT: Duration = Duration::from_millis(200);
/// A start produces up to this many buffers, within `STARTUP_WINDOW` of its frame. Any other buffer indicates a change.
const MAX_STARTUP_BUFFERS: u32 = 4;
const STARTUP_WINDOW: Duration = Duration::from_millis(100);
/// `IDLE_TIMEOUT` doubles at most this many times, to about a minute.
const MAX_BACKOFF_EXPONENT: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct RestartPolicy {
    pub(super) is_running: bool,
    /// When the stream was last started or paused.
    since: Instant,
    /// When the first frame of this run arrived.
    first_frame: Option<Instant>,
    last_buffer: Instant,
    buffers: u32,
    ends_in_frame: bool,
    /// How many consecutive runs were restarted without a sure sign of change.
    backoff_exponent: u32,
}

impl RestartPolicy {
    /// A stream starts out running, which it must be to negotiate its format.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            is_running: true,
            since: now,
            first_frame: None,
            last_buffer: now,
            buffers: 0,
            ends_in_frame: false,
            backoff_exponent: 0,
        }
    }

    /// Buffers without a frame count too: Mutter sends only the cursor in place of a frame that it has skipped.
    pub(super) fn count_buffer(&mut self, has_frame: bool, now: Instant) {
        if has_frame && self.first_frame.is_none() {
            self.first_frame = Some(now);
        }
        self.last_buffer = now;
        self.buffers = self.buffers.saturating_add(1);
        self.ends_in_frame = has_frame;
    }

    fn has_changed(self) -> bool {
        self.first_frame
            .is_some_and(|first| self.buffers > MAX_STARTUP_BUFFERS || self.last_buffer > first + STARTUP_WINDOW)
    }

    /// When a watched stream next starts or pauses.
    pub(super) fn due(self) -> Option<Instant> {
        match (self.is_running, self.first_frame) {
            (false, _) => Some(self.since + PAUSE_DURATION),
            (true, None) => Some(self.since + FIRST_FRAME_TIMEOUT),
            (true, Some(_)) if self.has_changed() => Some(self.last_buffer + IDLE_TIMEOUT),
            (true, Some(_)) if self.ends_in_frame => None,
            // A cursor-only buffer is either part of the start, or all that arrived of a change. If every start ends
            // with such a buffer, the backoff keeps a still monitor cheap.
            (true, Some(_)) => Some(self.last_buffer + IDLE_TIMEOUT * (1 << self.backoff_exponent)),
        }
    }

    /// Returns whether `is_running` changed.
    pub(super) fn advance(&mut self, is_watched: bool, wants_frame: bool, now: Instant) -> bool {
        let is_due = self.due().is_some_and(|due| due <= now);
        let changes = if self.is_running { !is_watched || wants_frame || is_due } else { is_watched && is_due };
        if changes {
            let backoff_exponent = match self.first_frame {
                None => self.backoff_exponent,
                Some(_) if is_due && !self.has_changed() => (self.backoff_exponent + 1).min(MAX_BACKOFF_EXPONENT),
                Some(_) => 0,
            };
            *self = Self { is_running: !self.is_running, backoff_exponent, ..Self::new(now) };
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times in ms at which a watched stream starts or pauses, given the buffers' times. Odd times carry no frame.
    fn changes(frames: &[u64]) -> Vec<u64> {
        let start = Instant::now();
        let mut restart_policy = RestartPolicy::new(start);
        let mut toggles = Vec::new();
        for time in 0..1000 {
            let now = start + Duration::from_millis(time);
            if frames.contains(&time) {
                restart_policy.count_buffer(time.is_multiple_of(2), now);
            }
            if restart_policy.advance(true, false, now) {
                toggles.push(time);
            }
        }
        toggles
    }

    #[test]
    fn a_stream_restarts_until_a_frame_comes_and_once_after_each_change() {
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
