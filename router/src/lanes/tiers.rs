//! Tiers, for viewers that have fallen behind.
//!
//! A lane each would cost the node without bound, and on a lane at its fastest viewer's pace they would fall behind again and
//! again. So they share a lane with viewers of about their own bandwidth, and that lane stays within what its slowest carries.

/// The minimum bytes per second of each tier from 1 on. Tier 0 is for viewers that have not fallen behind.
pub(super) const MIN_RATES: [u64; 4] = [500_000, 125_000, 31_250, 4000];
/// From one tier's minimum to the next.
pub(super) const RATE_RATIO: u64 = 4;
pub(super) const SLOWEST_TIER: usize = MIN_RATES.len();
/// Of the recorder's own lanes, which no other viewer is given.
pub(super) const RECORDER_TIER: usize = SLOWEST_TIER + 1;

pub(super) fn tier_for(rate: u64) -> usize {
    MIN_RATES.iter().position(|&min_rate| rate >= min_rate).map_or(SLOWEST_TIER, |index| index + 1)
}
