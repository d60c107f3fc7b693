//! Which viewer is on which lane: joining, catching up, leaving and closing.

use std::{collections::BTreeSet, time::Duration};

use framewire_protocol::{Message, codecs::FULL_CHROMA};

use super::{
    Lanes, MAX_SIDE_LANES,
    lane::{Lane, LaneKey},
    tiers::{RECORDER_TIER, SLOWEST_TIER, tier_for},
    watch::Queued,
};
use crate::context::{Context, RECORDER, ViewerId};

/// With this many keys for one monitor, further viewers get motion as still pictures, which all can decode, and those that
/// have fallen behind share one tier.
const MAX_KEYS_PER_MONITOR: usize = 8;
/// A lane this young is as good as a new one.
const NEW_LANE_AGE: Duration = Duration::from_secs(1);

impl Lanes {
    /// Finds a lane for a watch that has none, unless it must wait.
    pub(super) fn place(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        let Some(key) = self.wanted_key(id, monitor) else { return };
        let mut lane = self.replayable_lane(id, key, cx.now);
        // Watching again and again must not be a way around the limit on refreshes.
        if lane.is_none()
            && let Some(receiver) = self.receivers.get_mut(&id)
            && receiver.try_open_lane(cx.now)
        {
            lane = self.open_lane(key, cx);
        }
        match lane {
            Some(lane) => self.join_lane(id, lane, cx),
            None => self.schedule_sweep(cx),
        }
    }

    /// `None` for a watch that has a lane, or must wait.
    fn wanted_key(&self, id: ViewerId, monitor: u32) -> Option<LaneKey> {
        let receiver = self.receivers.get(&id)?;
        let watch = receiver.watches.get(&monitor).filter(|watch| watch.lane.is_none())?;
        let is_draining = watch.must_drain && !receiver.window.is_idle();
        if is_draining || self.is_paused || self.monitors.iter().all(|known| known.id != monitor) {
            return None;
        }
        let preset = watch.announced.map(|choice| choice.preset).unwrap_or_default();
        let tier = if watch.has_fallen_behind { tier_for(receiver.rate()).max(watch.tier) } else { watch.tier };
        // The recorder shares the viewers' lanes, and not every player decodes 4:4:4.
        let unplayable = if self.receivers.contains_key(&RECORDER) { FULL_CHROMA } else { 0 };
        let key = LaneKey { monitor, preset, codecs: watch.codecs & !unplayable, tier };
        if id == RECORDER {
            return Some(LaneKey { tier: RECORDER_TIER, ..key });
        }
        let keys = self.keys_of(monitor);
        if keys.len() >= MAX_KEYS_PER_MONITOR && !keys.contains(&key) {
            return Some(LaneKey { codecs: 0, tier: if tier == 0 { 0 } else { SLOWEST_TIER }, ..key });
        }
        Some(key)
    }

    /// A lane whose retained updates bring this viewer up to date soon enough.
    fn replayable_lane(&self, id: ViewerId, key: LaneKey, now: Duration) -> Option<u32> {
        // The recorder asks for a lane when it needs a keyframe of this moment.
        let receiver = self.receivers.get(&id).filter(|_| id != RECORDER)?;
        let needs_keyframe = receiver.watches.get(&key.monitor)?.needs_keyframe;
        let is_rate_known = receiver.window.has_rate_estimate() || receiver.cap.is_some();
        let max_replay_bytes = if is_rate_known { receiver.rate() / 2 } else { u64::MAX };
        let suits = |lane: &Lane| {
            let Some(retained) = &lane.retained else { return false };
            let is_new = now - lane.opened_at < NEW_LANE_AGE;
            lane.key == key
                && lane.merging_into.is_none()
                && (is_new || retained.bytes <= max_replay_bytes && !needs_keyframe)
        };
        self.by_id.iter().find(|(_, lane)| suits(lane)).map(|(&id, _)| id)
    }

    fn keys_of(&self, monitor: u32) -> BTreeSet<LaneKey> {
        self.by_id.values().map(|lane| lane.key).filter(|key| key.monitor == monitor).collect()
    }

    /// Opens a lane in place of the key's idle ones. `None` if a side lane must be freed first.
    fn open_lane(&mut self, key: LaneKey, cx: &mut Context) -> Option<u32> {
        let replaced = self.lane_ids(|lane| lane.key == key && lane.members.is_empty());
        let is_side_lane = self.by_id.values().any(|lane| lane.key == key && !lane.members.is_empty());
        let lane_count = self.lane_ids(|lane| lane.key.monitor == key.monitor).len() - replaced.len();
        if is_side_lane && lane_count >= self.keys_of(key.monitor).len() + MAX_SIDE_LANES {
            self.free_side_lane(key.monitor, cx);
            return None;
        }
        self.merge_side_lanes(key, cx);

        self.last_id += 1;
        let lane = self.last_id;
        let preset = self.presets[key.preset as usize].clone();
        self.by_id.insert(lane, Lane::new(key, cx.now));
        cx.send_to_node(Message::OpenLane { lane, monitor: key.monitor, preset, codecs: key.codecs });
        // After the opening, so that the node does not stop capturing in between.
        for id in replaced {
            self.close_lane(id, cx);
        }
        self.schedule_sweep(cx);
        Some(lane)
    }

    fn join_lane(&mut self, id: ViewerId, lane_id: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get_mut(&lane_id) else { return };
        let monitor = lane.key.monitor;
        let Some(watch) = self.receivers.get_mut(&id).and_then(|receiver| receiver.watches.get_mut(&monitor)) else {
            return;
        };
        lane.members.insert(id);
        lane.members_changed_at = cx.now;
        watch.lane = Some(lane_id);
        watch.tier = lane.key.tier;
        watch.placed_at = cx.now;
        watch.must_drain = false;
        watch.needs_keyframe = false;
        if watch.has_fallen_behind {
            watch.has_fallen_behind = false;
            watch.rejoined_at = Some(cx.now);
        } else if id != RECORDER {
            // The recorder keeps its time, so that a seek point does not shorten its wait to be merged again.
            watch.rejoined_at = None;
        }
        let replay = lane.retained.iter().flat_map(|retained| &retained.updates);
        watch.backlog.extend(lane.info.clone().map(Queued::Message));
        watch.backlog.extend(replay.map(|update| Queued::Update { update: update.clone(), is_replayed: true }));
        self.request_fence(id, monitor, cx);
        // The viewer's rate must reach the node even while it has no capacity.
        self.send_credit(lane_id, cx);
    }

    pub(super) fn leave_lane(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        let Some(watch) = self.watch_mut(id, monitor) else { return };
        watch.clear_queue(monitor, |discard| cx.send(id, discard));
        let Some(lane_id) = watch.lane.take() else { return };
        if let Some(lane) = self.by_id.get_mut(&lane_id) {
            lane.members.remove(&id);
            if lane.members.is_empty() {
                lane.members_changed_at = cx.now;
                self.schedule_sweep(cx);
            }
        }
        self.send_credit(lane_id, cx);
    }

    pub(super) fn close_lanes(&mut self, select: impl Fn(&Lane) -> bool, cx: &mut Context) {
        for id in self.lane_ids(select) {
            self.close_lane(id, cx);
        }
    }

    /// Its viewers are left without a lane, and with nothing queued.
    pub(super) fn close_lane(&mut self, id: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.remove(&id) else { return };
        cx.send_to_node(Message::CloseLane { lane: id });
        for other in self.by_id.values_mut().filter(|other| other.merging_into == Some(id)) {
            other.merging_into = None;
        }
        for &member in &lane.members {
            if let Some(watch) = self.watch_mut(member, lane.key.monitor) {
                watch.lane = None;
                watch.clear_queue(lane.key.monitor, |discard| cx.send(member, discard));
            }
        }
    }
}
