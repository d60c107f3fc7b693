//! The preset that a viewer on `auto` gets: down a step after lasting trouble, and up again after lasting health.

use std::time::Duration;

use framewire_transport::PresetName;

pub(super) const FRAMES_BEHIND: u64 = 3;
pub(super) const SLOW_ACK: Duration = Duration::from_millis(1500);
pub(super) const TROUBLE: Duration = Duration::from_secs(5);
pub(super) const HEALTH: Duration = Duration::from_secs(30);
/// A viewer that fell wholly silent says nothing about its link's width, so it needs only this much health.
const HEALTH_AFTER_SILENCE: Duration = Duration::from_secs(1);
/// A drop this soon after a climb shows that the climb was a mistake, and doubles the wait for the next.
const PROBATION: Duration = Duration::from_secs(60);
const MOST_DOUBLINGS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    Behind,
    SlowAcks,
    /// The last ack was slow and nothing has been sent since, or an outage has just ended. It keeps the count going, but
    /// is no reason to drop.
    Lull,
}

/// What a drop costs a viewer, and an excuse gives back.
#[derive(Clone, Copy, Debug)]
struct Standing {
    step: PresetName,
    climbed_at: Option<Duration>,
    failed_climbs: u32,
}

#[derive(Debug, Default)]
pub(super) struct Ladder {
    step: PresetName,
    /// What it last dropped for.
    cause: Option<Trouble>,
    is_troubled: bool,
    /// When it last moved, or fell into or out of trouble.
    since: Duration,
    /// Only what was sent from then on says anything about the present step.
    pub(super) dropped_at: Duration,
    climbed_at: Option<Duration>,
    failed_climbs: u32,
    /// Until the drop is excused.
    before_drop: Option<Standing>,
    /// The link's bytes a second at the last drop.
    rate_at_drop: u64,
    /// The step to return to, if it has dropped from there only while it was silent.
    before_silence: Option<PresetName>,
}

impl Ladder {
    /// The step, and why it is below `highest` if it is.
    pub(super) fn step(&self, highest: PresetName) -> (PresetName, Option<Trouble>) {
        (self.step.min(highest), self.cause.filter(|_| self.step < highest))
    }

    /// When it will move, if nothing changes.
    pub(super) fn due(&self, highest: PresetName) -> Option<Duration> {
        if self.is_troubled {
            self.step.min(highest).lower().map(|_| self.since + TROUBLE)
        } else if self.before_silence.is_some() {
            Some(self.since + HEALTH_AFTER_SILENCE)
        } else {
            self.step.higher().map(|_| self.since + HEALTH * (1 << self.failed_climbs))
        }
    }

    /// Starts the count of healthy time again.
    pub(super) fn withhold_trust(&mut self, now: Duration) {
        if !self.is_troubled {
            self.since = now;
        }
    }

    /// The last drop was in an outage, or has turned out to be the start of one.
    pub(super) fn excuse_drop(&mut self) {
        if let Some(Standing { step, climbed_at, failed_climbs }) = self.before_drop.take() {
            (self.before_silence, self.climbed_at, self.failed_climbs) = (Some(step), climbed_at, failed_climbs);
        }
    }

    /// Takes the viewer's state as of now, and its link's bytes a second. Returns whether it dropped.
    pub(super) fn judge(&mut self, trouble: Option<Trouble>, rate: u64, highest: PresetName, now: Duration) -> bool {
        if std::mem::replace(&mut self.is_troubled, trouble.is_some()) != trouble.is_some() {
            self.since = now;
        }
        // It is another link than the one that failed.
        if self.cause == Some(Trouble::SlowAcks) && rate / 3 > self.rate_at_drop {
            self.failed_climbs = 0;
        }
        if self.due(highest).is_none_or(|due| now < due) || trouble == Some(Trouble::Lull) {
            return false;
        }
        self.since = now;
        if trouble.is_none() {
            match self.before_silence.take() {
                Some(step) => self.step = step,
                None => (self.step, self.climbed_at) = (self.step.higher().unwrap_or_default(), Some(now)),
            }
            return false;
        }
        let (step, climbed_at) = (self.before_silence.take().unwrap_or(self.step), self.climbed_at.take());
        self.before_drop = Some(Standing { step, climbed_at, failed_climbs: self.failed_climbs });
        let has_failed = climbed_at.is_some_and(|climbed_at| now - climbed_at <= PROBATION);
        self.failed_climbs = if has_failed { MOST_DOUBLINGS.min(self.failed_climbs + 1) } else { 0 };
        self.step = self.step.min(highest).lower().unwrap_or(self.step);
        (self.cause, self.is_troubled, self.dropped_at, self.rate_at_drop) = (trouble, false, now, rate);
        true
    }
}
