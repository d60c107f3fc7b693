//! When a lane may send, and how much it may spend. It has no clock: the caller passes the time.

use std::time::Duration;

use framewire_codec::Quality;

/// Frames that may follow one another at once after a pause, so that a program which paints in several steps is not
/// held back half painted.
const BURST: u32 = 3;
/// A slice of refinement holds the link for about this long, which is the most that it can delay a keystroke.
const SLICE: Duration = Duration::from_millis(12);
/// Coding more than this in one slice would hold up the next change, however fast the link.
const LARGEST_SLICE: usize = 1 << 17;

/// The rate may be a faster viewer's than the credit is, so this stays below the smallest window.
const ROOM_FOR_A_SLICE: u64 = 8 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Credit {
    pub(super) updates: u64,
    pub(super) bytes: u64,
    /// Bytes a second.
    pub(super) rate: u64,
}

#[derive(Debug)]
pub(super) struct Pacer {
    credit: Credit,
    sent_updates: u64,
    sent_bytes: u64,
    period: Duration,
    /// When the next frame would be due if all so far had come a period apart.
    frame_clock: Duration,
    /// When the link will have carried all that was sent, at the estimated rate.
    drained_at: Duration,
}

impl Pacer {
    pub(super) fn new(fps: u32) -> Self {
        let (period, zero) = (Duration::from_secs(1) / fps.max(1), Duration::ZERO);
        Self { credit: Credit::default(), sent_updates: 0, sent_bytes: 0, period, frame_clock: zero, drained_at: zero }
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.credit = credit;
    }

    /// When the next change may be encoded; `None` until more credit comes.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        self.has_room(1, 1).then(|| self.frame_clock.saturating_sub(self.period * (BURST - 1)))
    }

    /// When refinement may take a slice: on an idle link, and leaving credit for a change.
    pub(super) fn slice_at(&self) -> Option<Duration> {
        self.has_room(2, (self.slice_pixels() as u64).min(ROOM_FOR_A_SLICE)).then_some(self.drained_at)
    }

    fn has_room(&self, updates: u64, bytes: u64) -> bool {
        self.sent_updates + updates <= self.credit.updates && self.sent_bytes + bytes <= self.credit.bytes
    }

    /// Counts a look at the screen, whether or not it had changed.
    pub(super) fn count_frame(&mut self, now: Duration) {
        self.frame_clock = self.frame_clock.max(now) + self.period;
    }

    pub(super) fn count_update(&mut self, bytes: usize, now: Duration) {
        self.sent_updates += 1;
        self.sent_bytes += bytes as u64;
        // Acks hold back a link that is slower than its estimate, so the guess need not reach far.
        let carrying = Duration::from_secs_f64(bytes as f64 / self.rate() as f64);
        self.drained_at = (self.drained_at.max(now) + carrying).min(now + Duration::from_millis(250));
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        self.credit.rate.clamp(1000, 1 << 32)
    }

    /// An exact photograph takes about a byte a pixel.
    pub(super) fn slice_pixels(&self) -> usize {
        ((self.rate() as f64 * SLICE.as_secs_f64()) as usize).clamp(1 << 12, LARGEST_SLICE)
    }

    pub(super) fn quality(&self) -> Quality {
        let jpeg = match self.rate() {
            4_000_000.. => 92,
            1_500_000.. => 86,
            300_000.. => 78,
            80_000.. => 60,
            _ => 40,
        };
        Quality { jpeg, exact_pixels: self.slice_pixels().min(1 << 16) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn granted(updates: u64, bytes: u64) -> Pacer {
        let mut pacer = Pacer::new(50);
        pacer.grant(Credit { updates, bytes, rate: 1_000_000 });
        pacer
    }

    #[test]
    fn nothing_is_sent_without_credit() {
        assert_eq!((Pacer::new(60).frame_at(), Pacer::new(60).slice_at()), (None, None));
        for (mut pacer, bytes) in [(granted(1, 1 << 20), 10), (granted(9, 5000), 5000)] {
            assert!(pacer.frame_at().is_some());
            pacer.count_update(bytes, ms(0));
            assert_eq!(pacer.frame_at(), None);
        }
    }

    #[test]
    fn the_first_changes_after_a_pause_leave_at_once_and_the_rest_at_the_frame_rate() {
        let (mut pacer, mut now, mut times) = (granted(99, 1 << 20), ms(1000), Vec::new());
        for _ in 0..6 {
            now = now.max(pacer.frame_at().unwrap());
            pacer.count_frame(now);
            times.push(now.as_millis());
        }
        assert_eq!(times, [1000, 1000, 1000, 1020, 1040, 1060]);
    }

    #[test]
    fn refinement_goes_on_with_a_slow_viewers_credit_and_a_fast_ones_rate() {
        let mut pacer = Pacer::new(60);
        pacer.grant(Credit { updates: 4, bytes: 16 << 10, rate: 125_000_000 });
        assert!(pacer.slice_at().is_some());
    }

    #[test]
    fn refinement_waits_for_an_idle_link_and_never_takes_the_last_credit() {
        let mut pacer = granted(3, 1 << 20);
        pacer.count_update(50_000, ms(100));
        assert_eq!(pacer.slice_at(), Some(ms(150)));
        pacer.count_update(pacer.slice_pixels(), ms(150));
        assert_eq!(pacer.slice_at(), None);
        assert_eq!(pacer.frame_at(), Some(ms(0)));
    }
}
