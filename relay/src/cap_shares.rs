//! Splits each bandwidth cap among a cluster's relays, by how many viewers each has under it and what they take.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{bandwidth::level, rules::Target};

/// A relay that takes less than its share is left this many times what it takes, so that its viewers can speed up.
const HEADROOM: f64 = 1.5;

/// One relay's viewers under one cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Demand {
    pub(crate) viewers: u32,
    /// Bytes a second.
    pub(crate) rate: f64,
}

#[derive(Debug, Default)]
pub(crate) struct CapShares {
    pub(crate) own: HashMap<Target, Demand>,
    /// By the id of the relay.
    others: HashMap<String, HashMap<Target, Demand>>,
    shares: HashMap<Target, u64>,
}

impl CapShares {
    pub(crate) fn set(&mut self, relay: &str, demands: Vec<(Target, Demand)>) {
        self.others.insert(relay.into(), demands.into_iter().collect());
    }

    pub(crate) fn forget(&mut self, relay: &str) {
        self.others.remove(relay);
    }

    /// Takes each cap with the rate of one viewer under it, for all of this relay's viewers.
    pub(crate) fn update(&mut self, viewers: impl Iterator<Item = (Target, u64, f64)>) {
        self.own.clear();
        self.shares.clear();
        for (target, cap, rate) in viewers {
            let demand = self.own.entry(target.clone()).or_default();
            *demand = Demand { viewers: demand.viewers + 1, rate: demand.rate + rate };
            self.shares.insert(target, cap);
        }
        for (target, share) in &mut self.shares {
            let own = self.own[target].viewers as usize;
            let mut needs = vec![f64::INFINITY; own];
            for Demand { viewers, rate } in self.others.values().filter_map(|demands| demands.get(target)) {
                needs.extend(std::iter::repeat_n(HEADROOM * rate / f64::from(*viewers), *viewers as usize));
            }
            if needs.len() > own {
                *share = (level(*share as f64, needs) * own as f64) as u64;
            }
        }
    }

    /// This relay's part of a cap.
    pub(crate) fn share_of(&self, target: &Target, cap: u64) -> u64 {
        self.shares.get(target).map_or(cap, |&share| share.min(cap))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_is_split_by_viewers_and_what_another_relay_leaves_is_used() {
        let mut shares = CapShares::default();
        let mut share_beside = |viewers, rate| {
            shares.set("other", vec![(Target::Relay, Demand { viewers, rate })]);
            shares.update([(Target::Relay, 1200, 0.0)].into_iter());
            shares.share_of(&Target::Relay, 1200)
        };
        assert_eq!([share_beside(3, 900.0), share_beside(3, 100.0), share_beside(3, 0.0)], [300, 1050, 1200]);
    }
}
