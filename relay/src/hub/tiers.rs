//! Lanes for viewers that have fallen behind.
//!
//! A lane each would cost the node without bound, and on a shared one at its fastest viewer's pace the others would
//! fall behind again and again. So they share a lane with viewers of about their own speed, a *tier*, and that lane
//! stays within what its slowest viewer carries.

use std::time::Duration;

use super::{Hub, lane::Lane, merging::settling};

/// The least bytes a second of each tier from 1 on. Tier 0 is for those who have not fallen behind.
const FLOORS: [u64; 4] = [500_000, 125_000, 31_250, 4000];
pub(super) const LAST_TIER: usize = FLOORS.len();
/// From one floor to the next.
const SPREAD: u64 = 4;

pub(super) fn tier_for(rate: u64) -> usize {
    FLOORS.iter().position(|&floor| rate >= floor).map_or(LAST_TIER, |place| place + 1)
}

impl Hub {
    /// What the slowest of a lane's viewers is sure to carry. Each lag shows that its estimate was too hopeful.
    pub(super) fn slowest_rate(&self, lane: &Lane) -> u64 {
        let viewers = lane.members.iter().filter_map(|id| self.viewers.get(id));
        let rates = viewers.filter_map(|viewer| {
            Some(viewer.rate() * 4 / (4 + u64::from(viewer.watches.get(&lane.wish.monitor)?.lags.min(4))))
        });
        rates.min().unwrap_or(0)
    }

    /// The most bytes a second for a lane; 0 for any. One whose link has collapsed is left to fall behind.
    pub(super) fn ceiling(&self, lane: &Lane) -> u64 {
        match lane.wish.tier.checked_sub(1) {
            Some(place) if lane.members.len() > 1 => self.slowest_rate(lane).max(FLOORS[place] / 2),
            _ => 0,
        }
    }

    /// Takes viewers off their lanes whose links have since outgrown the tier.
    pub(super) fn promote(&mut self, now: Duration) {
        let mut promoted = Vec::new();
        for (lane, ceiling) in
            self.lanes.values().map(|lane| (lane, self.ceiling(lane))).filter(|&(_, ceiling)| ceiling > 0)
        {
            for (&id, viewer) in lane.members.iter().filter_map(|id| self.viewers.get_key_value(id)) {
                let has_waited = viewer
                    .watches
                    .get(&lane.wish.monitor)
                    .is_some_and(|watch| now - watch.placed_at >= settling(watch.lags));
                if has_waited && viewer.rate() > 2 * SPREAD * ceiling {
                    promoted.push((id, lane.wish.monitor, tier_for(viewer.rate()).min(lane.wish.tier - 1)));
                }
            }
        }
        for (id, monitor, tier) in promoted {
            self.watch_mut(id, monitor).into_iter().for_each(|watch| watch.tier = tier);
            self.leave_lane(id, monitor, now);
        }
    }
}
