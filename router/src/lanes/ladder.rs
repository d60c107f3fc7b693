//! The preset of a viewer on `auto`: a step down after lasting congestion, and a step up after a lasting recovery.

use std::time::Duration;

use framewire_protocol::PresetName;

/// A viewer is congested when it is this many frames further behind than its round trip explains, or its acks take longer.
pub(super) const MAX_FRAMES_BEHIND: u64 = 3;
pub(super) const SLOW_ACK: Duration = Duration::from_millis(1500);
pub(super) const DROP_DELAY: Duration = Duration::from_secs(5);
const CLIMB_DELAY: Duration = Duration::from_secs(30);
/// An outage says nothing about a link's bandwidth, so the step that it cost comes back sooner.
const CLIMB_DELAY_AFTER_OUTAGE: Duration = Duration::from_secs(1);
/// A drop this soon after a climb shows that the climb was a mistake, and doubles the wait for the next.
const FAILED_CLIMB_WINDOW: Duration = Duration::from_secs(60);
const MAX_DOUBLINGS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Congestion {
    Behind,
    SlowAcks,
    /// The last ack was slow and nothing has been sent since, or an outage has just ended. The time towards a drop runs on,
    /// but this is no reason to drop.
    Inconclusive,
}

/// What is restored if a drop turns out to be from an outage.
#[derive(Clone, Copy, Debug)]
struct BeforeDrop {
    step: PresetName,
    climbed_at: Option<Duration>,
    failed_climbs: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Ladder {
    step: PresetName,
    /// The reason for the last drop.
    drop_cause: Option<Congestion>,
    is_congested: bool,
    /// When the step or `is_congested` last changed.
    changed_at: Duration,
    /// Only what was sent from then on says anything about the present step.
    pub(crate) dropped_at: Duration,
    climbed_at: Option<Duration>,
    failed_climbs: u32,
    before_drop: Option<BeforeDrop>,
    /// The link's bytes per second at the last drop.
    rate_at_drop: u64,
    /// The step to return to, if the drops from there were all in an outage.
    step_before_outage: Option<PresetName>,
}

impl Ladder {
    /// The step, and why it is below `highest` if it is.
    pub(crate) fn step(&self, highest: PresetName) -> (PresetName, Option<Congestion>) {
        (self.step.min(highest), self.drop_cause.filter(|_| self.step < highest))
    }

    /// When the step will change, if nothing else does.
    pub(crate) fn next_move_at(&self, highest: PresetName) -> Option<Duration> {
        if self.is_congested {
            self.step.min(highest).lower().map(|_| self.changed_at + DROP_DELAY)
        } else if self.step_before_outage.is_some() {
            Some(self.changed_at + CLIMB_DELAY_AFTER_OUTAGE)
        } else {
            self.step.higher().map(|_| self.changed_at + CLIMB_DELAY * (1 << self.failed_climbs))
        }
    }

    /// Starts the time towards a climb again.
    pub(crate) fn restart_recovery(&mut self, now: Duration) {
        if !self.is_congested {
            self.changed_at = now;
        }
    }

    /// The last drop was in an outage, or has turned out to be the start of one.
    pub(crate) fn attribute_drop_to_outage(&mut self) {
        if let Some(before) = self.before_drop.take() {
            self.step_before_outage = Some(before.step);
            self.climbed_at = before.climbed_at;
            self.failed_climbs = before.failed_climbs;
        }
    }

    /// Takes the viewer's present state, and its link's bytes per second. Returns whether the viewer dropped a step.
    pub(crate) fn update(
        &mut self,
        congestion: Option<Congestion>,
        rate: u64,
        highest: PresetName,
        now: Duration,
    ) -> bool {
        if self.is_congested != congestion.is_some() {
            self.is_congested = congestion.is_some();
            self.changed_at = now;
        }
        // At three times the rate, this is another link than the one that failed.
        if self.drop_cause == Some(Congestion::SlowAcks) && rate / 3 > self.rate_at_drop {
            self.failed_climbs = 0;
        }
        if self.next_move_at(highest).is_none_or(|time| now < time) || congestion == Some(Congestion::Inconclusive) {
            return false;
        }
        self.changed_at = now;
        match congestion {
            Some(cause) => self.drop_step(cause, rate, highest, now),
            None => self.climb(now),
        }
        congestion.is_some()
    }

    fn climb(&mut self, now: Duration) {
        if let Some(step) = self.step_before_outage.take() {
            self.step = step;
        } else {
            self.step = self.step.higher().unwrap_or_default();
            self.climbed_at = Some(now);
        }
    }

    fn drop_step(&mut self, cause: Congestion, rate: u64, highest: PresetName, now: Duration) {
        let step = self.step_before_outage.take().unwrap_or(self.step);
        let climbed_at = self.climbed_at.take();
        self.before_drop = Some(BeforeDrop { step, climbed_at, failed_climbs: self.failed_climbs });
        let has_climb_failed = climbed_at.is_some_and(|climbed_at| now - climbed_at <= FAILED_CLIMB_WINDOW);
        self.failed_climbs = if has_climb_failed { MAX_DOUBLINGS.min(self.failed_climbs + 1) } else { 0 };
        self.step = self.step.min(highest).lower().unwrap_or(self.step);
        self.drop_cause = Some(cause);
        self.is_congested = false;
        self.dropped_at = now;
        self.rate_at_drop = rate;
    }
}
