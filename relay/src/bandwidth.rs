//! Max-min fair allocation of bandwidth caps: viewers that need less than an equal share leave the rest to the others.
//!
//! Each cap has a *level*: the most that any one viewer under it may take. A viewer's allowance is the lowest level
//! among its token's, its node's and the relay's.

use std::collections::{BTreeMap, HashMap};

use crate::rules::Target;

/// Seconds over which a cap that was overdrawn is paid back.
const REPAYMENT_SECONDS: f64 = 1.0;
/// Seconds of a cap beyond which an overdraft is forgiven.
const MAX_OVERDRAFT_SECONDS: f64 = 5.0;
/// The time constant, in seconds, with which the count of throttled viewers decays.
const THROTTLED_DECAY_SECONDS: f64 = 3.0;
/// Seconds of an unused cap that can be saved for a burst.
const BURST_SECONDS: f64 = 0.1;
/// A viewer that uses this fraction of its allowance is assumed to want more.
const SATURATION_THRESHOLD: f64 = 0.8;

/// One viewer's traffic since the last allocation.
#[derive(Clone, Debug)]
pub(crate) struct ViewerUsage {
    /// The caps that it is under, in bytes a second.
    pub(crate) caps: Vec<(Target, u64)>,
    /// Bytes, as the network carried them.
    pub(crate) sent: u64,
    /// Bytes sent beyond the viewer's allowance, which its own pacing pays back.
    pub(crate) debt: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct CapState {
    level: f64,
    /// Bytes sent beyond the cap.
    overdraft: f64,
    /// How many viewers were throttled recently. It decays slowly, since a lane's viewers all pause between its
    /// updates.
    throttled: f64,
}

#[derive(Debug, Default)]
pub(crate) struct BandwidthAllocator {
    cap_states: HashMap<Target, CapState>,
}

/// Water-filling: the level at which `needs`, each clipped to it, add up to `cap`. If all fit, what is left for the
/// largest.
pub(crate) fn level(cap: f64, mut needs: Vec<f64>) -> f64 {
    needs.sort_by(f64::total_cmp);
    let mut left = cap;
    for (need, sharers) in needs.iter().zip((1..=needs.len()).rev()) {
        if sharers == 1 || need * sharers as f64 >= left {
            return left / sharers as f64;
        }
        left -= need;
    }
    left
}

impl BandwidthAllocator {
    pub(crate) fn is_active(&self) -> bool {
        !self.cap_states.is_empty()
    }

    /// Bytes a second; `None` under no cap.
    pub(crate) fn allowance(&self, caps: &[(Target, u64)]) -> Option<u64> {
        caps.iter().map(|(target, cap)| self.cap_states.get(target).map_or(*cap, |state| state.level as u64)).min()
    }

    /// Sets the levels from what each viewer did in the last `seconds`.
    pub(crate) fn allocate(&mut self, usages: &[ViewerUsage], seconds: f64) {
        let need = |viewer: &ViewerUsage| {
            let rate = viewer.sent as f64 / seconds.max(1e-3);
            let is_saturated =
                viewer.debt > 0 || rate >= SATURATION_THRESHOLD * self.allowance(&viewer.caps).unwrap_or(0) as f64;
            if is_saturated { f64::INFINITY } else { rate }
        };
        let mut needs: Vec<f64> = usages.iter().map(need).collect();
        // Tokens sort first and the relay last, so what a narrow cap holds back is left to others under a wide one.
        let mut viewers_by_cap = BTreeMap::<_, Vec<usize>>::new();
        for (index, viewer) in usages.iter().enumerate() {
            for cap in &viewer.caps {
                viewers_by_cap.entry(cap).or_default().push(index);
            }
        }
        let before = std::mem::take(&mut self.cap_states);
        for ((target, cap), viewers) in viewers_by_cap {
            let cap = *cap as f64;
            let sum = |of: fn(&ViewerUsage) -> u64| viewers.iter().map(|&at| of(&usages[at])).sum::<u64>() as f64;
            // Bytes sent before the cap existed do not count against it.
            let drawn =
                before.get(target).map_or(0.0, |state| state.overdraft + sum(|viewer| viewer.sent) - cap * seconds);
            let debts = sum(|viewer| viewer.debt);
            let overdraft = drawn.clamp(-cap * BURST_SECONDS, debts + cap * MAX_OVERDRAFT_SECONDS);
            let available = (cap - (overdraft - debts).max(-cap * BURST_SECONDS) / REPAYMENT_SECONDS).max(cap / 4.0);
            let level = level(available, viewers.iter().map(|&at| needs[at]).collect());
            let remembered =
                before.get(target).map_or(0.0, |state| state.throttled * (-seconds / THROTTLED_DECAY_SECONDS).exp());
            let throttled = remembered
                .max(viewers.iter().filter(|&&at| needs[at] > level).count() as f64)
                .min(viewers.len() as f64);
            let level = level.min(available / throttled.max(1.0));
            for &at in &viewers {
                needs[at] = needs[at].min(level);
            }
            self.cap_states.insert(target.clone(), CapState { level, overdraft, throttled });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each viewer gets a second, on average, if the network adds a tenth to all that it is allowed.
    fn settle(viewers: &[(Vec<(Target, u64)>, u64)]) -> Vec<u64> {
        let mut allocator = BandwidthAllocator::default();
        let mut totals = vec![0; viewers.len()];
        for round in 0..60 {
            let take = |(caps, wants): &(Vec<_>, u64)| ViewerUsage {
                caps: caps.clone(),
                sent: (allocator.allowance(caps).unwrap() * 11 / 10).min(*wants) / 4,
                debt: 0,
            };
            let usages: Vec<_> = viewers.iter().map(take).collect();
            if round >= 20 {
                for (total, viewer) in totals.iter_mut().zip(&usages) {
                    *total += viewer.sent;
                }
            }
            allocator.allocate(&usages, 0.25);
        }
        totals.into_iter().map(|total| (total as f64 / 1e5).round() as u64 * 10_000).collect()
    }

    #[test]
    fn what_one_viewer_leaves_or_may_not_take_goes_evenly_to_the_others() {
        let relay = (Target::Relay, 1_000_000);
        let free = vec![relay.clone()];
        let limited = vec![(Target::Token("t".into()), 100_000), relay];
        let all = u64::MAX;
        let viewers =
            [(free.clone(), all), (free.clone(), all), (free, 20_000), (limited.clone(), all), (limited, all)];
        assert_eq!(settle(&viewers), [440_000, 440_000, 20_000, 50_000, 50_000]);
    }
}
