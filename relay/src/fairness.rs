//! Shares bandwidth caps among viewers. Those who need less than an even share leave the rest to the others.
//!
//! Each cap has a *level*: the most that any one viewer under it may take. A viewer's allowance is the lowest level
//! among its token's, its node's and the relay's.

use std::collections::{BTreeMap, HashMap};

use crate::rules::Target;

/// Seconds over which a cap that was overdrawn is paid back.
const REPAYMENT: f64 = 1.0;
/// Seconds of a cap beyond which an overdraft is forgiven.
const MOST_OVERDRAFT: f64 = 5.0;
/// Seconds over which a crowd is forgotten.
const CROWD_MEMORY: f64 = 3.0;
/// Seconds of an unused cap that are saved up.
const SAVED: f64 = 0.1;
/// A viewer that takes this much of its allowance would take more.
const HUNGRY: f64 = 0.8;

/// One viewer since the last sharing.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    /// The caps that it is under, in bytes a second.
    pub(crate) caps: Vec<(Target, u64)>,
    /// Bytes, as the network carried them.
    pub(crate) sent: u64,
    /// What it was sent ahead of its allowance, and pays off by itself.
    pub(crate) debt: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Share {
    level: f64,
    /// Bytes sent beyond the cap.
    overdraft: f64,
    /// How many the level has lately held back. Viewers of one lane all pause between its updates, and are soon back.
    crowd: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Fairness {
    shares: HashMap<Target, Share>,
}

/// The level at which `needs`, each cut off there, add up to `cap`; or with room to spare, all that is left for one.
fn level(cap: f64, mut needs: Vec<f64>) -> f64 {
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

impl Fairness {
    pub(crate) fn is_active(&self) -> bool {
        !self.shares.is_empty()
    }

    /// Bytes a second; `None` under no cap.
    pub(crate) fn allowance(&self, caps: &[(Target, u64)]) -> Option<u64> {
        caps.iter().map(|(scope, cap)| self.shares.get(scope).map_or(*cap, |share| share.level as u64)).min()
    }

    /// Sets the levels from what each viewer did in the last `seconds`.
    pub(crate) fn share(&mut self, uses: &[Use], seconds: f64) {
        let need = |viewer: &Use| {
            let rate = viewer.sent as f64 / seconds.max(1e-3);
            let is_hungry = viewer.debt > 0 || rate >= HUNGRY * self.allowance(&viewer.caps).unwrap_or(0) as f64;
            if is_hungry { f64::INFINITY } else { rate }
        };
        let mut needs: Vec<f64> = uses.iter().map(need).collect();
        // Tokens sort first and the relay last, so what a narrow cap holds back is left to others under a wide one.
        let mut under = BTreeMap::<_, Vec<usize>>::new();
        for (index, viewer) in uses.iter().enumerate() {
            viewer.caps.iter().for_each(|cap| under.entry(cap).or_default().push(index));
        }
        let before = std::mem::take(&mut self.shares);
        for ((scope, cap), viewers) in under {
            let (cap, sum) =
                (*cap as f64, |of: fn(&Use) -> u64| viewers.iter().map(|&at| of(&uses[at])).sum::<u64>() as f64);
            // What was sent before there was a cap is not held against it.
            let drawn =
                before.get(scope).map_or(0.0, |share| share.overdraft + sum(|viewer| viewer.sent) - cap * seconds);
            let debts = sum(|viewer| viewer.debt);
            let overdraft = drawn.clamp(-cap * SAVED, debts + cap * MOST_OVERDRAFT);
            let available = (cap - (overdraft - debts).max(-cap * SAVED) / REPAYMENT).max(cap / 4.0);
            let level = level(available, viewers.iter().map(|&at| needs[at]).collect());
            let remembered = before.get(scope).map_or(0.0, |share| share.crowd * (-seconds / CROWD_MEMORY).exp());
            let crowd = remembered
                .max(viewers.iter().filter(|&&at| needs[at] > level).count() as f64)
                .min(viewers.len() as f64);
            let level = level.min(available / crowd.max(1.0));
            viewers.iter().for_each(|&at| needs[at] = needs[at].min(level));
            self.shares.insert(scope.clone(), Share { level, overdraft, crowd });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each viewer gets a second, on average, if the network adds a tenth to all that it is allowed.
    fn settle(viewers: &[(Vec<(Target, u64)>, u64)]) -> Vec<u64> {
        let (mut fairness, mut totals) = (Fairness::default(), vec![0; viewers.len()]);
        for round in 0..60 {
            let take = |(caps, wants): &(Vec<_>, u64)| Use {
                caps: caps.clone(),
                sent: (fairness.allowance(caps).unwrap() * 11 / 10).min(*wants) / 4,
                debt: 0,
            };
            let uses: Vec<_> = viewers.iter().map(take).collect();
            totals.iter_mut().zip(&uses).filter(|_| round >= 20).for_each(|(total, viewer)| *total += viewer.sent);
            fairness.share(&uses, 0.25);
        }
        totals.into_iter().map(|total| (total as f64 / 1e5).round() as u64 * 10_000).collect()
    }

    #[test]
    fn what_one_viewer_leaves_or_may_not_take_goes_evenly_to_the_others() {
        let (relay, token) = ((Target::Relay, 1_000_000), (Target::Token("t".into()), 100_000));
        let (free, limited, all) = (vec![relay.clone()], vec![token, relay], u64::MAX);
        let viewers =
            [(free.clone(), all), (free.clone(), all), (free, 20_000), (limited.clone(), all), (limited, all)];
        assert_eq!(settle(&viewers), [440_000, 440_000, 20_000, 50_000, 50_000]);
    }
}
