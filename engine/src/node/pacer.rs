//! When a lane may send, and how much it may spend. It has no clock: the caller passes the time.

use std::time::Duration;

use framewire_codec::Quality;
use framewire_protocol::{Preset, with_headers};

/// Frames that may be sent back to back after a pause, so that a program which paints in several steps is not shown
/// half painted.
const MAX_BURST_FRAMES: u32 = 3;
/// A slice of refinement occupies the link for about this long, which is the most that it can delay a keystroke.
const SLICE_DURATION: Duration = Duration::from_millis(12);
/// Coding more than this in one slice would hold up the next change, however fast the link.
const MAX_SLICE_PIXELS: usize = 1 << 17;

/// The credit that a slice needs. It is below the smallest window, because the rate may come from a faster viewer than
/// the credit does.
const SLICE_CREDIT_BYTES: u64 = 4 << 10;
/// How far a lane may run ahead of its preset's ceiling, so that one large update does not hold up the next keystroke.
const CEILING_SLACK: Duration = Duration::from_millis(250);
/// Below this many bytes a second, two updates at once overflow a router's queue, and the loss costs more than waiting.
/// So the next update starts only `SLOW_LINK_OVERLAP` before the last has been transmitted.
const SLOW_LINK_RATE: u64 = 100_000;
const SLOW_LINK_OVERLAP: Duration = Duration::from_millis(20);
/// An update occupies the link for at most about this long, or for one frame of a slow preset.
const MAX_UPDATE_DURATION: Duration = Duration::from_millis(400);
/// A change that did not have to wait may exceed the preset's ceiling by this factor, but not the link's rate.
const ISOLATED_CHANGE_FACTOR: u64 = 2;
/// A small update, such as a glyph or a spinner, is mostly packet headers, and a smaller picture does not make it
/// cheaper. So a preset sends one only for each time that its ceiling takes for this many bytes.
const SMALL_UPDATE_CHARGE: f64 = 9000.0;
const MAX_SMALL_UPDATE_PERIOD: Duration = Duration::from_millis(500);
const TYPICAL_KEYFRAME_BYTES: u64 = 80_000;
/// A keyframe also empties the cache and the compressor, so it costs about this many times its own length.
const KEYFRAME_COST_FACTOR: u64 = 5;
/// For a lane's first picture, before anything is known of the link. A fast link refines it within moments.
const FIRST_JPEG_QUALITY: u8 = 35;
/// On an uplink of this many bytes a second, an exact keyframe delays the other lanes too briefly to matter.
const FAST_UPLINK_RATE: u64 = 25_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Credit {
    pub(super) updates: u64,
    pub(super) bytes: u64,
    /// Bytes a second.
    pub(super) rate: u64,
    /// The maximum bytes a second, for the lane's slowest viewer; 0 for no limit.
    pub(super) ceiling: u64,
    /// Only a recorder is on the lane.
    pub(super) is_unwatched: bool,
}

#[derive(Clone, Copy, Debug)]
struct Keyframe {
    sent_at: Duration,
    bytes: u64,
    /// All that the lane had sent, including this keyframe.
    total_bytes: u64,
}

#[derive(Debug)]
pub(super) struct Pacer {
    credit: Credit,
    sent_updates: u64,
    sent_bytes: u64,
    period: Duration,
    /// The preset's maximum bytes a second.
    ceiling: u64,
    /// Bytes a second of the node's own link.
    uplink_rate: u64,
    /// The quality of a picture at rest; 100 is exact.
    at_rest: u8,
    keyframe_interval: Option<Duration>,
    last_keyframe: Option<Keyframe>,
    /// When all that was sent would have passed at the ceiling.
    ceiling_clock: Duration,
    /// The time at the ceiling that keyframes after the first still owe. It is repaid gradually, so that the picture
    /// does not stall for them.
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
            uplink_rate: u64::MAX,
            at_rest: preset.quality.clamp(1, 100) as u8,
            keyframe_interval: (preset.keyframes > 0).then(|| Duration::from_millis(preset.keyframes.into())),
            last_keyframe: None,
            ceiling_clock: Duration::ZERO,
            ceiling_debt: Duration::ZERO,
            frame_clock: Duration::ZERO,
            drained_at: Duration::ZERO,
        }
    }

    /// Sets the bytes a second of the node's own link.
    pub(super) fn set_uplink_rate(&mut self, uplink_rate: u64) {
        self.uplink_rate = uplink_rate;
    }

    pub(super) fn grant(&mut self, credit: Credit) {
        self.credit = credit;
    }

    /// When the next change may be encoded; `None` until more credit comes.
    pub(super) fn frame_at(&self) -> Option<Duration> {
        let under_ceiling = self.ceiling_clock.saturating_sub(CEILING_SLACK);
        let nearly_idle = if self.rate() < SLOW_LINK_RATE {
            self.drained_at.saturating_sub(SLOW_LINK_OVERLAP)
        } else {
            Duration::ZERO
        };
        self.has_room(1, 1).then(|| {
            self.frame_clock.saturating_sub(self.period * (MAX_BURST_FRAMES - 1)).max(under_ceiling).max(nearly_idle)
        })
    }

    /// When refinement may take a slice: on an idle link, and leaving credit for a change.
    pub(super) fn slice_at(&self) -> Option<Duration> {
        self.has_room(2, (self.slice_pixels() as u64).min(SLICE_CREDIT_BYTES))
            .then_some(self.drained_at.max(self.ceiling_clock))
    }

    fn has_room(&self, updates: u64, bytes: u64) -> bool {
        self.sent_updates + updates <= self.credit.updates && self.sent_bytes + bytes <= self.credit.bytes
    }

    /// Counts a captured frame, whether or not it had changed.
    pub(super) fn count_frame(&mut self, now: Duration) {
        self.frame_clock = self.frame_clock.max(now) + self.period;
    }

    pub(super) fn count_update(&mut self, bytes: usize, is_keyframe: bool, now: Duration) {
        self.sent_updates += 1;
        self.sent_bytes += bytes as u64;
        if is_keyframe {
            self.last_keyframe = Some(Keyframe { sent_at: now, bytes: bytes as u64, total_bytes: self.sent_bytes });
        }
        let ceiling = self.ceiling.min(self.viewer_ceiling());
        let at_ceiling = Duration::from_secs_f64(with_headers(bytes as u64) as f64 / ceiling as f64);
        if is_keyframe && self.sent_updates > 1 && self.ceiling_debt.is_zero() {
            self.ceiling_debt = at_ceiling;
        } else {
            let repaid = self.ceiling_debt.min(at_ceiling);
            self.ceiling_clock = self.ceiling_clock.max(now) + at_ceiling + repaid;
            self.ceiling_debt -= repaid;
        }
        // Acks throttle a link that is slower than its estimate, so the prediction need not reach far ahead.
        let transmit_time = Duration::from_secs_f64(bytes as f64 / self.rate() as f64);
        self.drained_at = (self.drained_at.max(now) + transmit_time).min(now + Duration::from_millis(250));
    }

    /// Counts an update that is small and shows no motion, after `count_frame`.
    pub(super) fn count_small_update(&mut self) {
        let period = Duration::from_secs_f64(SMALL_UPDATE_CHARGE / self.ceiling as f64).min(MAX_SMALL_UPDATE_PERIOD);
        self.frame_clock += period.saturating_sub(self.period);
    }

    fn viewer_ceiling(&self) -> u64 {
        if self.credit.ceiling == 0 { u64::MAX } else { self.credit.ceiling.max(1000) }
    }

    fn rate_under(&self, ceiling: u64) -> u64 {
        self.credit.rate.min(ceiling).min(self.viewer_ceiling()).min(self.uplink_rate).clamp(1000, 1 << 32)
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
        let Some(last) = self.last_keyframe else { return false };
        let Some(interval) = self.keyframe_interval else { return false };
        // The first keyframe may have been of low quality, and so far smaller than the next.
        let bytes = last.bytes.max(TYPICAL_KEYFRAME_BYTES);
        let slowest = if self.credit.ceiling == 0 { self.credit.rate } else { self.credit.ceiling };
        let link = slowest.min(self.uplink_rate) as f64 * MAX_UPDATE_DURATION.as_secs_f64();
        now >= last.sent_at + interval
            && self.sent_bytes - last.total_bytes > KEYFRAME_COST_FACTOR * bytes
            && bytes as f64 <= link
    }

    /// An exact photograph takes about a byte a pixel, and a JPEG a tenth of that.
    pub(super) fn slice_pixels(&self) -> usize {
        let pixels = ((self.rate() as f64 * SLICE_DURATION.as_secs_f64()) as usize).max(1 << 12);
        (pixels * if self.at_rest < 100 { 10 } else { 1 }).min(MAX_SLICE_PIXELS)
    }

    /// The quality for a change that has waited this long.
    pub(super) fn quality(&self, waited: Duration) -> Quality {
        // A recorder's lane is soon merged, and what it lacks would then be sent to all who watch.
        if self.credit.is_unwatched && !self.has_sent() && self.uplink_rate >= FAST_UPLINK_RATE {
            return Quality { jpeg: self.at_rest, at_rest: self.at_rest, ..Quality::EXACT };
        }
        let jpeg = match self.rate() {
            4_000_000.. => 92,
            1_500_000.. => 86,
            300_000.. => 78,
            80_000.. => 60,
            _ => 40,
        };
        let jpeg = if self.has_sent() { jpeg } else { jpeg.min(FIRST_JPEG_QUALITY) };
        // In a run of large updates, each also waits for the one before it.
        let time = MAX_UPDATE_DURATION
            .saturating_sub(4 * waited.saturating_sub(self.period))
            .max(MAX_UPDATE_DURATION / 3)
            .max(self.period);
        // A low-quality picture and its refinement cost more than sending the page once, which a preset is there to
        // avoid.
        let factor = if waited <= self.period { ISOLATED_CHANGE_FACTOR } else { 1 };
        let budget = (self.rate_under(self.ceiling.saturating_mul(factor)) as f64 * time.as_secs_f64()) as usize;
        match self.at_rest {
            100 => Quality { jpeg, exact_pixels: self.slice_pixels().min(1 << 16), at_rest: 100, budget },
            // A preset's quality was chosen for its ceiling, so only a link below the ceiling lowers it.
            at_rest if self.rate() >= self.ceiling => Quality { jpeg: at_rest, exact_pixels: 0, at_rest, budget },
            at_rest => Quality { jpeg: jpeg.min(at_rest), exact_pixels: 0, at_rest, budget },
        }
    }
}

#[cfg(test)]
mod tests {
    use framewire_protocol::PresetName;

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
        let mut pacer = granted(99, 1 << 20);
        let mut now = ms(1000);
        let mut times = Vec::new();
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
            let preset = Preset::standard(name);
            let mut now = ms(0);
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
    fn a_lower_preset_sends_fewer_small_updates() {
        let in_ten_seconds = PresetName::ALL.map(|name| {
            let mut pacer = Pacer::new(&Preset::standard(name));
            pacer.grant(Credit { updates: 1 << 20, bytes: 1 << 40, rate: 1 << 30, ..Credit::default() });
            while let Some(now) = pacer.frame_at().filter(|&at| at < ms(10_000)) {
                pacer.count_frame(now);
                pacer.count_update(50, false, now);
                pacer.count_small_update();
            }
            pacer.sent_updates / 10
        });
        assert_eq!(in_ten_seconds, [2, 7, 8, 60]);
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
