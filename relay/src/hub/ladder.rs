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

/// How a viewer is doing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signs {
    pub(super) trouble: Option<Trouble>,
    /// Its link's bytes a second.
    pub(super) rate: u64,
    /// It has acked nothing, not even a part of an update, for [`TROUBLE`].
    pub(super) is_silent: bool,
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
    /// Those two as they were before the last drop, if that changed them.
    climbs_before_drop: Option<(Option<Duration>, u32)>,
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

    /// The last drop has turned out to be the start of an outage.
    pub(super) fn excuse_drop(&mut self) {
        self.before_silence = self.before_silence.or(self.step.higher());
        if let Some(before) = self.climbs_before_drop.take() {
            (self.climbed_at, self.failed_climbs) = before;
        }
    }

    /// Takes the viewer's state as of now. Returns whether it dropped.
    pub(super) fn judge(&mut self, signs: Signs, highest: PresetName, now: Duration) -> bool {
        let Signs { trouble, rate, is_silent } = signs;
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
        self.before_silence = is_silent.then(|| self.before_silence.unwrap_or(self.step));
        self.climbs_before_drop = (!is_silent).then_some((self.climbed_at, self.failed_climbs));
        if !is_silent {
            let has_failed = self.climbed_at.take().is_some_and(|climbed_at| now - climbed_at <= PROBATION);
            self.failed_climbs = if has_failed { MOST_DOUBLINGS.min(self.failed_climbs + 1) } else { 0 };
        }
        self.step = self.step.min(highest).lower().unwrap_or(self.step);
        (self.cause, self.is_troubled, self.dropped_at, self.rate_at_drop) = (trouble, false, now, rate);
        true
    }
}
