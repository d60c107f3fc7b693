//! Keeps the lanes few: side lanes are merged, and idle ones closed.
//!
//! A merge costs the remaining lane its cache and a video keyframe. So joining viewers are gathered on a side lane, which is
//! merged into the main lane only when they have stopped coming.

use std::time::Duration;

use framewire_protocol::Message;

use super::{
    IDLE_LANE_TIMEOUT, Lanes,
    lane::{Lane, LaneKey},
    merge_delay,
    tiers::{RATE_RATIO, tier_for},
};
use crate::context::Context;

const SWEEP_PERIOD: Duration = Duration::from_secs(1);

impl Lanes {
    pub(super) fn schedule_sweep(&mut self, cx: &mut Context) {
        let latest = cx.now + SWEEP_PERIOD;
        self.next_sweep_at = Some(self.next_sweep_at.map_or(latest, |time| time.min(latest)));
        cx.tick_at(self.next_sweep_at);
    }

    /// Closes idle lanes, merges those that are ready, and places the viewers that had to wait.
    pub(super) fn sweep(&mut self, cx: &mut Context) {
        let now = cx.now;
        self.close_lanes(|lane| lane.members.is_empty() && now - lane.members_changed_at >= IDLE_LANE_TIMEOUT, cx);
        for lane in self.by_id.values_mut() {
            lane.measure_rate(now);
        }
        self.promote_viewers(cx);
        for id in self.lane_ids(Lane::is_in_use) {
            if let Some(target) = self.main_lane_for(id).or_else(|| self.faster_lane_for(id))
                && self.is_ready_to_merge(id, target, now)
            {
                self.merge(id, target, cx);
            }
        }
        let times = self.by_id.iter().filter_map(|(&id, lane)| {
            if lane.members.is_empty() {
                return Some(lane.members_changed_at + IDLE_LANE_TIMEOUT);
            }
            (lane.key.is_slow_tier() || self.main_lane_for(id).is_some()).then_some(now + SWEEP_PERIOD)
        });
        self.next_sweep_at = times.min();
        self.serve_unplaced(cx);
    }

    fn serve_unplaced(&mut self, cx: &mut Context) {
        self.serve_each(|receiver| receiver.watches.values().any(|watch| watch.lane.is_none()), cx);
    }

    /// Takes viewers off their lanes whose bandwidth has outgrown the tier.
    fn promote_viewers(&mut self, cx: &mut Context) {
        let mut promoted = Vec::new();
        for lane in self.by_id.values() {
            let ceiling = self.rate_ceiling(lane);
            if ceiling == 0 {
                continue;
            }
            for &id in &lane.members {
                let Some(receiver) = self.receivers.get(&id) else { continue };
                let Some(watch) = receiver.watches.get(&lane.key.monitor) else { continue };
                if cx.now - watch.placed_at >= merge_delay(watch.lag_count)
                    && receiver.rate() > 2 * RATE_RATIO * ceiling
                {
                    promoted.push((id, lane.key.monitor, tier_for(receiver.rate()).min(lane.key.tier - 1)));
                }
            }
        }
        for (id, monitor, tier) in promoted {
            if let Some(watch) = self.watch_mut(id, monitor) {
                watch.tier = tier;
            }
            self.leave_lane(id, monitor, cx);
        }
    }

    fn oldest_lane(&self, key: LaneKey) -> Option<(u32, &Lane)> {
        self.by_id.iter().find(|(_, lane)| lane.key == key && lane.is_in_use()).map(|(&id, lane)| (id, lane))
    }

    /// For a side lane, the oldest lane of its key.
    fn main_lane_for(&self, id: u32) -> Option<u32> {
        self.oldest_lane(self.by_id.get(&id)?.key).map(|(main, _)| main).filter(|&main| main != id)
    }

    /// For a tier's lane, the lane that its viewers fell behind on, if they could now keep up there.
    fn faster_lane_for(&self, id: u32) -> Option<u32> {
        let lane = self.by_id.get(&id).filter(|lane| lane.key.is_slow_tier())?;
        let (faster_id, faster) = self.oldest_lane(LaneKey { tier: 0, ..lane.key })?;
        (faster.peak_rate + faster.peak_rate / 4 <= self.slowest_rate(lane)).then_some(faster_id)
    }

    fn is_ready_to_merge(&self, id: u32, target: u32, now: Duration) -> bool {
        let lane = &self.by_id[&id];
        let mut watches = lane.members.iter().filter_map(|id| self.receivers.get(id)?.watches.get(&lane.key.monitor));
        let is_promotion = lane.key != self.by_id[&target].key;
        let lag_count = if is_promotion { watches.clone().map(|watch| watch.lag_count).max().unwrap_or(0) } else { 0 };
        let mut same_key = self.by_id.iter().filter(|&(&other_id, other)| other_id != target && other.key == lane.key);
        same_key.all(|(_, other)| other.members.is_empty() || now - other.members_changed_at >= merge_delay(lag_count))
            && watches.all(|watch| watch.backlog.is_empty())
    }

    /// Before another side lane is opened for a key, merges those that it has into one.
    pub(super) fn merge_side_lanes(&mut self, key: LaneKey, cx: &mut Context) {
        if let [_main, oldest_side, younger @ ..] = &self.lane_ids(|lane| lane.key == key && lane.is_in_use())[..] {
            for &id in younger {
                self.merge(id, *oldest_side, cx);
            }
        }
    }

    /// Closes a monitor's idle lanes, and starts one merge unless one is under way.
    pub(super) fn free_side_lane(&mut self, monitor: u32, cx: &mut Context) {
        self.close_lanes(|lane| lane.key.monitor == monitor && lane.members.is_empty(), cx);
        if self.by_id.values().any(|lane| lane.key.monitor == monitor && lane.merging_into.is_some()) {
            return;
        }
        for id in self.lane_ids(|lane| lane.key.monitor == monitor) {
            if let Some(main) = self.main_lane_for(id) {
                self.merge(id, main, cx);
                return;
            }
        }
    }

    pub(super) fn merge(&mut self, id: u32, into: u32, cx: &mut Context) {
        // A lane that another is being merged into must stay until that is done.
        if self.by_id.values().any(|other| other.merging_into == Some(id)) {
            return;
        }
        if let Some(lane) = self.by_id.get_mut(&id) {
            lane.merging_into = Some(into);
        }
        cx.send_to_node(Message::Merge { lane: id, into });
    }

    pub(crate) fn on_merged(&mut self, from: u32, into: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get(&from) else { return };
        // If the other lane closed while the node was merging, these viewers start again.
        if lane.merging_into == Some(into) && !lane.has_unfinished_update() {
            self.move_members(from, into, cx);
        }
        self.close_lane(from, cx);
        self.serve_unplaced(cx);
    }

    fn move_members(&mut self, from: u32, into: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get_mut(&from) else { return };
        let members = std::mem::take(&mut lane.members);
        let retained = lane.retained.take();
        let key = lane.key;
        let changed_at = lane.members_changed_at;
        let Some(target) = self.by_id.get_mut(&into) else { return };
        target.members.extend(&members);
        target.members_changed_at = target.members_changed_at.max(changed_at);
        if target.retained.is_none() && key.codecs == target.key.codecs {
            target.retained = retained;
        }
        let tier = target.key.tier;
        for id in members {
            if let Some(watch) = self.watch_mut(id, key.monitor) {
                watch.lane = Some(into);
                watch.tier = tier;
            }
            self.request_fence(id, key.monitor, cx);
        }
        self.send_credit(into, cx);
    }
}
