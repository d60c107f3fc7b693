//! When a lane may send, and how much it may spend. It has no clock: the caller passes the time.

use std::time::Duration;

use framewire_codec::Quality;
use framewire_transport::{Preset, with_headers};

/// Frames that may follow one another at once after a pause, so that a program which paints in several steps is not
/// held back half painted.
const BURST: u32 = 3;
/// A slice of refinement holds the link for about this long, which is the most that it can delay a keystroke.
const SLICE: Duration = Duration::from_millis(12);
/// Coding more than this in one slice would hold up the next change, however fast the link.
const LARGEST_SLICE: usize = 1 << 17;

/// The rate may be a faster viewer's than the credit is, so this stays below the smallest window.
const ROOM_FOR_A_SLICE: u64 = 4 << 10;
/// How far a lane may run ahead of its preset's ceiling, so that one large update does not hold up the next keystroke.
const CEILING_SLACK: Duration = Duration::from_millis(250);
/// Below these bytes a second, two updates at once overflow a router's queue, and the loss costs more than waiting does.
/// So the next starts only this long before the last has passed.
const NARROW: u64 = 100_000;
const OVERLAP: Duration = Duration::from_millis(20);
/// An update holds the link for at most about this long, or for one frame of a slow preset.
const LONGEST_UPDATE: Duration = Duration::from_millis(400);
/// A change that did not have to wait may take so many times that of a preset's ceiling, though not of the link.
const LONE_CHANGE_LEAD: u64 = 2;
const USUAL_KEYFRAME: u64 = 80_000;
/// A keyframe also empties the cache and the compressor, so it costs about this many times its own length.
const KEYFRAME_WEIGHT: u64 = 5;
/// A lane's first picture, before anything is known of the link. It is refined within moments on a fast one.
const FIRST_JPEG: u8 = 35;
/// On an uplink of so many bytes a second, an exact keyframe holds up the other lanes for too short a time to matter.
const AMPLE: u64 = 25_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Credit {
    pub(super) updates: u64,
    pub(super) bytes: u64,
    /// Bytes a second.
    pub(super) rate: u64,
    /// The most bytes a second, for the sake of the lane's slowest viewer; 0 for any.
    pub(super) ceiling: u64,
    /// Only a recorder is on the lane.
    pub(super) is_unwatched: bool,
}

#[derive(Debug)]
pub(super) struct Pacer {
    credit: Credit,
    sent_updates: u64,
    sent_bytes: u64,
    period: Duration,
    /// Bytes a second: the preset's ceiling, and the node's own link.
    ceiling: u64,
    uplink: u64,
    at_rest: u8,
    keyframe_interval: Option<Duration>,
    /// When the last keyframe was sent, its length, and what the lane had sent with it.
    keyframe: Option<(Duration, u64, u64)>,
    /// When all that was sent would have passed at the ceiling.
    ceiling_clock: Duration,
    /// The same for keyframes after the first. It is paid off bit by bit, so that the picture does not stop for them.
    ceiling_debt: Duration,
    /// When the next frame would be due if all so far had come a period apart.
    frame_clock: Duration,
    /// When the link will have carried all that was sent, at the estimated rate.
    drained_at: Duration,
}

impl Pacer {
    pub(super) fn new(preset: &Preset) -> Self {
        Self {
            credit: Credit::default(),
            sent_updates: 0,
            sent_bytes: 0,
            period: Duration::from_secs(1) / preset.fps.max(1),
            ceiling: if preset.rate == 0 { u64::MAX } else { preset.rate },
            uplink: u64::MAX,
            at_rest: preset.quality.clamp(1, 100) as u8,
            keyframe_interval: (preset.keyframes > 0).then(|| Duration::from_millis(preset.keyframes.into())),
            keyframe: None,
            ceiling_clock: Duration::ZERO,
            ceiling_debt: Duration::ZERO,
            frame_clock: Duration::ZERO,
            drained_at: Duration::ZERO,
        }
    }

    /// Gives the bytes a second of the node's own link.
    pub(super) fn narrow_to(&mut self, uplink: u64) {
        self.uplink = uplink;
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.credit = credit;
    }

    /// When the next change may be encoded; `None` until more credit comes.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        let under_ceiling = self.ceiling_clock.saturating_sub(CEILING_SLACK);
        let nearly_idle = if self.rate() < NARROW { self.drained_at.saturating_sub(OVERLAP) } else { Duration::ZERO };
        self.has_room(1, 1)
            .then(|| self.frame_clock.saturating_sub(self.period * (BURST - 1)).max(under_ceiling).max(nearly_idle))
    }

    /// When refinement may take a slice: on an idle link, and leaving credit for a change.
    pub(super) fn slice_at(&self) -> Option<Duration> {
        self.has_room(2, (self.slice_pixels() as u64).min(ROOM_FOR_A_SLICE))
            .then_some(self.drained_at.max(self.ceiling_clock))
    }

    fn has_room(&self, updates: u64, bytes: u64) -> bool {
        self.sent_updates + updates <= self.credit.updates && self.sent_bytes + bytes <= self.credit.bytes
    }

    /// Counts a look at the screen, whether or not it had changed.
    pub(super) fn count_frame(&mut self, now: Duration) {
        self.frame_clock = self.frame_clock.max(now) + self.period;
    }

    pub(super) fn count_update(&mut self, bytes: usize, is_keyframe: bool, now: Duration) {
        self.sent_updates += 1;
        self.sent_bytes += bytes as u64;
        if is_keyframe {
            self.keyframe = Some((now, bytes as u64, self.sent_bytes));
        }
        let ceiling = self.ceiling.min(self.slowest_viewer());
        let at_ceiling = Duration::from_secs_f64(with_headers(bytes as u64) as f64 / ceiling as f64);
        if is_keyframe && self.sent_updates > 1 && self.ceiling_debt.is_zero() {
            self.ceiling_debt = at_ceiling;
        } else {
            let repaid = self.ceiling_debt.min(at_ceiling);
            (self.ceiling_clock, self.ceiling_debt) =
                (self.ceiling_clock.max(now) + at_ceiling + repaid, self.ceiling_debt - repaid);
        }
        // Acks hold back a link that is slower than its estimate, so the guess need not reach far.
        let carrying = Duration::from_secs_f64(bytes as f64 / self.rate() as f64);
        self.drained_at = (self.drained_at.max(now) + carrying).min(now + Duration::from_millis(250));
    }

    fn slowest_viewer(&self) -> u64 {
        if self.credit.ceiling == 0 { u64::MAX } else { self.credit.ceiling.max(1000) }
    }

    fn rate_under(&self, ceiling: u64) -> u64 {
        self.credit.rate.min(ceiling).min(self.slowest_viewer()).min(self.uplink).clamp(1000, 1 << 32)
    }

    /// Bytes a second.
    pub(super) fn rate(&self) -> u64 {
        self.rate_under(self.ceiling)
    }

    pub(super) fn has_sent(&self) -> bool {
        self.sent_updates > 0
    }

    /// A keyframe lets joiners replay the lane, but must neither outweigh the updates nor hold up a slow link.
    pub(super) fn is_keyframe_due(&self, now: Duration) -> bool {
        let Some(((at, bytes, sent), interval)) = self.keyframe.zip(self.keyframe_interval) else { return false };
        // The first may have been rough, and so far smaller than the next.
        let bytes = bytes.max(USUAL_KEYFRAME);
        let slowest = if self.credit.ceiling == 0 { self.credit.rate } else { self.credit.ceiling };
        let link = slowest.min(self.uplink) as f64 * LONGEST_UPDATE.as_secs_f64();
        now >= at + interval && self.sent_bytes - sent > KEYFRAME_WEIGHT * bytes && bytes as f64 <= link
    }

    /// An exact photograph takes about a byte a pixel, and a JPEG a tenth of that.
    pub(super) fn slice_pixels(&self) -> usize {
        let pixels = ((self.rate() as f64 * SLICE.as_secs_f64()) as usize).max(1 << 12);
        (pixels * if self.at_rest < 100 { 10 } else { 1 }).min(LARGEST_SLICE)
    }

    /// For a change that has had to wait this long.
    pub(super) fn quality(&self, waited: Duration) -> Quality {
        // A recorder's lane is soon merged, and what it lacks would then be sent to all who watch.
        if self.credit.is_unwatched && !self.has_sent() && self.uplink >= AMPLE {
            return Quality { jpeg: self.at_rest, at_rest: self.at_rest, ..Quality::EXACT };
        }
        let jpeg = match self.rate() {
            4_000_000.. => 92,
            1_500_000.. => 86,
            300_000.. => 78,
            80_000.. => 60,
            _ => 40,
        };
        let jpeg = if self.has_sent() { jpeg } else { jpeg.min(FIRST_JPEG) };
        // In a run of large updates, each also waits for the one before it.
        let time = LONGEST_UPDATE
            .saturating_sub(4 * waited.saturating_sub(self.period))
            .max(LONGEST_UPDATE / 3)
            .max(self.period);
        // A rough likeness and its refinement cost more than the page at once, which a preset is there to avoid.
        let lead = if waited <= self.period { LONE_CHANGE_LEAD } else { 1 };
        let budget = (self.rate_under(self.ceiling.saturating_mul(lead)) as f64 * time.as_secs_f64()) as usize;
        match self.at_rest {
            100 => Quality { jpeg, exact_pixels: self.slice_pixels().min(1 << 16), at_rest: 100, budget },
            // The ceiling is what these were chosen for, so only a link below it lowers them.
            at_rest if self.rate() >= self.ceiling => Quality { jpeg: at_rest, exact_pixels: 0, at_rest, budget },
            at_rest => Quality { jpeg: jpeg.min(at_rest), exact_pixels: 0, at_rest, budget },
        }
    }
}

#[cfg(test)]
mod tests {
    use framewire_transport::PresetName;

    use super::*;

    const fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn native(fps: u32) -> Pacer {
        Pacer::new(&Preset { fps, ..Preset::standard(PresetName::Native) })
    }

    fn granted(updates: u64, bytes: u64) -> Pacer {
        let mut pacer = native(50);
        pacer.grant(Credit { updates, bytes, rate: 1_000_000, ..Credit::default() });
        pacer
    }

    #[test]
    fn nothing_is_sent_without_credit() {
        assert_eq!((native(60).frame_at(), native(60).slice_at()), (None, None));
        for (mut pacer, bytes) in [(granted(1, 1 << 20), 10), (granted(9, 5000), 5000)] {
            assert!(pacer.frame_at().is_some());
            pacer.count_update(bytes, false, ms(0));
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
    fn each_preset_keeps_to_its_ceiling_and_so_sends_less_than_the_one_above() {
        let sent = [PresetName::Sharp, PresetName::Smooth, PresetName::Steady].map(|name| {
            let (preset, mut now) = (Preset::standard(name), ms(0));
            let mut pacer = Pacer::new(&preset);
            pacer.grant(Credit { updates: 1 << 20, bytes: 1 << 40, rate: 1 << 30, ..Credit::default() });
            while now < ms(60_000) {
                pacer.count_frame(now);
                pacer.count_update(30_000, false, now);
                now = now.max(pacer.frame_at().unwrap());
            }
            assert!((preset.rate * 55..=preset.rate * 60).contains(&pacer.sent_bytes), "{name}");
            pacer.sent_bytes
        });
        assert!(sent.is_sorted_by(|above, below| above > below));
    }

    #[test]
    fn a_lone_change_may_run_ahead_of_the_presets_ceiling_but_not_of_the_link() {
        let mut pacer = Pacer::new(&Preset::standard(PresetName::Sharp));
        pacer.grant(Credit { rate: 1_000_000, ..Credit::default() });
        assert_eq!([ms(0), ms(150)].map(|waited| pacer.quality(waited).budget), [120_000, 45_000]);
        let steady = Pacer { credit: pacer.credit, ..Pacer::new(&Preset::standard(PresetName::Steady)) };
        assert_eq!([ms(500), ms(501)].map(|waited| steady.quality(waited).budget), [18_750, 9375]);
        for (rate, ceiling) in [(100_000, 0), (1_000_000, 100_000)] {
            pacer.grant(Credit { rate, ceiling, ..Credit::default() });
            assert_eq!(pacer.quality(ms(0)).budget, 40_000);
        }
    }

    #[test]
    fn a_keyframe_is_due_after_its_interval_once_the_updates_outweigh_the_last() {
        let mut pacer = Pacer::new(&Preset::standard(PresetName::Sharp));
        pacer.grant(Credit { updates: 9, bytes: 1 << 20, rate: 1_000_000, ..Credit::default() });
        pacer.count_update(100_000, true, ms(1000));
        pacer.count_update(500_000, false, ms(2000));
        assert!(!pacer.is_keyframe_due(ms(99_000)));
        pacer.count_update(1, false, ms(3000));
        assert_eq!([ms(5999), ms(6000)].map(|now| pacer.is_keyframe_due(now)), [false, true]);
        pacer.grant(Credit { updates: 9, bytes: 1 << 20, rate: 40_000, ..Credit::default() });
        assert!(!pacer.is_keyframe_due(ms(99_000)));
    }

    #[test]
    fn on_a_narrow_link_an_update_waits_until_the_last_has_nearly_passed() {
        let mut pacer = native(60);
        pacer.grant(Credit { updates: 9, bytes: 1 << 20, rate: 40_000, ..Credit::default() });
        pacer.count_update(5000, false, ms(1000));
        assert_eq!(pacer.frame_at(), Some(ms(1105)));
    }

    #[test]
    fn refinement_goes_on_with_a_slow_viewers_credit_and_a_fast_ones_rate() {
        let mut pacer = native(60);
        pacer.grant(Credit { updates: 4, bytes: 6 << 10, rate: 125_000_000, ..Credit::default() });
        assert!(pacer.slice_at().is_some());
    }

    #[test]
    fn refinement_waits_for_an_idle_link_and_never_takes_the_last_credit() {
        let mut pacer = granted(3, 1 << 20);
        pacer.count_update(50_000, false, ms(100));
        assert_eq!(pacer.slice_at(), Some(ms(150)));
        pacer.count_update(pacer.slice_pixels(), false, ms(150));
        assert_eq!(pacer.slice_at(), None);
        assert_eq!(pacer.frame_at(), Some(ms(0)));
    }
}
