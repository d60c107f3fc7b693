//! Which viewer is on which lane: joining, catching up, leaving and closing.

use std::{collections::BTreeSet, time::Duration};

use framewire_transport::Message;

use super::{
    Hub, Peer, RECORDER, ViewerId,
    lane::{Lane, Wish},
    tiers::{LAST_TIER, tier_for},
    viewer::Waiting,
};

/// The bits of `codecs` that mean something today. Others would only split lanes.
pub(super) const KNOWN_CODECS: u32 = 15;
/// With this many wishes for one monitor, further viewers get motion as still pictures, which all can decode, and
/// those who have fallen behind share one tier.
const MOST_WISHES: usize = 8;
/// For one monitor, besides each wish's main lane.
pub(super) const MOST_SIDE_LANES: usize = 5;
/// A lane this young is as good as a new one.
const FRESH: Duration = Duration::from_secs(1);

impl Hub {
    pub(super) fn lane_ids(&self, select: impl Fn(&Lane) -> bool) -> Vec<u32> {
        self.lanes.iter().filter(|(_, lane)| select(lane)).map(|(&id, _)| id).collect()
    }

    /// Closes the lanes of monitors that have gone, and places the viewers of those that have come.
    pub(super) fn follow_monitors(&mut self, now: Duration) {
        let known: Vec<_> = self.monitors.iter().map(|monitor| monitor.id).collect();
        self.close_lanes(|lane| !known.contains(&lane.wish.monitor));
        self.serve_each(now, |_| true);
    }

    /// Finds a lane for a watch that has none, unless it must wait.
    pub(super) fn place(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(viewer) = self.viewers.get(&id) else { return };
        let Some(watch) = viewer.watches.get(&monitor).filter(|watch| watch.lane.is_none()) else { return };
        let is_draining = watch.must_drain && !viewer.window.is_idle();
        if is_draining || self.is_paused || self.monitors.iter().all(|known| known.id != monitor) {
            return;
        }
        let preset = watch.told.map(|choice| choice.preset).unwrap_or_default();
        let tier = if watch.has_fallen_behind { tier_for(viewer.rate()).max(watch.tier) } else { watch.tier };
        let mut wish = Wish { monitor, preset, codecs: watch.codecs, tier };
        let wishes = self.wishes(monitor);
        if id == RECORDER {
            wish.tier = super::recorder::TIER;
        } else if wishes.len() >= MOST_WISHES && !wishes.contains(&wish) {
            (wish.codecs, wish.tier) = (0, if tier == 0 { 0 } else { LAST_TIER });
        }
        let is_measured = viewer.window.knows_rate() || viewer.allowance.rate.is_some();
        let longest_replay = if is_measured { viewer.rate() / 2 } else { u64::MAX };
        let suits = |&(_, lane): &(&u32, &Lane)| {
            let is_fresh = now - lane.opened_at < FRESH;
            (lane.wish, lane.merging_into) == (wish, None)
                && lane
                    .retained
                    .as_ref()
                    .is_some_and(|retained| is_fresh || retained.bytes <= longest_replay && !watch.needs_keyframe)
        };
        // The recorder asks for a lane when it needs a keyframe of this moment.
        let replayable = self.lanes.iter().find(suits).filter(|_| id != RECORDER).map(|(&lane_id, _)| lane_id);
        // Asking to watch again and again must not be a way round the limit on refreshes.
        let may_open =
            replayable.is_none() && self.viewers.get_mut(&id).is_some_and(|viewer| viewer.may_open_lane(now));
        match replayable.or_else(|| may_open.then(|| self.open_lane(wish, now))?) {
            Some(lane) => self.enter_lane(id, lane, now),
            None => self.tidy_soon(now),
        }
    }

    fn wishes(&self, monitor: u32) -> BTreeSet<Wish> {
        self.lanes.values().map(|lane| lane.wish).filter(|wish| wish.monitor == monitor).collect()
    }

    /// Opens a lane in place of the wish's unwatched ones. `None` if room must be made first.
    fn open_lane(&mut self, wish: Wish, now: Duration) -> Option<u32> {
        let replaced = self.lane_ids(|lane| lane.wish == wish && lane.members.is_empty());
        let is_side = self.lanes.values().any(|lane| lane.wish == wish && !lane.members.is_empty());
        let lanes = self.lane_ids(|lane| lane.wish.monitor == wish.monitor).len() - replaced.len();
        if is_side && lanes >= self.wishes(wish.monitor).len() + MOST_SIDE_LANES {
            self.make_room(wish.monitor);
            return None;
        }
        self.gather_joiners(wish);

        self.last_lane += 1;
        let (lane, preset) = (self.last_lane, self.presets[wish.preset as usize].clone());
        self.lanes.insert(lane, Lane::new(wish, now));
        self.mail.push((Peer::Node, Message::OpenLane { lane, monitor: wish.monitor, preset, codecs: wish.codecs }));
        // After the opening, so that the node does not stop capturing in between.
        replaced.into_iter().for_each(|id| self.close_lane(id));
        self.tidy_soon(now);
        Some(lane)
    }

    fn enter_lane(&mut self, id: ViewerId, lane_id: u32, now: Duration) {
        let (Some(viewer), Some(lane)) = (self.viewers.get_mut(&id), self.lanes.get_mut(&lane_id)) else { return };
        let monitor = lane.wish.monitor;
        let Some(watch) = viewer.watches.get_mut(&monitor) else { return };
        lane.members.insert(id);
        (lane.changed_at, watch.lane, watch.must_drain, watch.needs_keyframe) = (now, Some(lane_id), false, false);
        (watch.tier, watch.placed_at) = (lane.wish.tier, now);
        // A seek point does not shorten the recorder's wait to be merged again.
        let earlier = watch.rejoined_at.filter(|_| id == RECORDER);
        watch.rejoined_at = std::mem::take(&mut watch.has_fallen_behind).then_some(now).or(earlier);
        let replay = lane.retained.iter().flat_map(|retained| &retained.updates);
        watch.backlog.extend(lane.info.clone().map(Waiting::Note));
        watch.backlog.extend(replay.map(|whole| Waiting::Update { whole: whole.clone(), replayed: true }));
        self.ask_fence(id, monitor, now);
        // Its rate must reach the node even while it has no room.
        self.grant(lane_id, now);
    }

    pub(super) fn leave_lane(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(watch) = self.watch_mut(id, monitor) else { return };
        watch.backlog.clear();
        let Some(lane_id) = watch.lane.take() else { return };
        if let Some(lane) = self.lanes.get_mut(&lane_id) {
            lane.members.remove(&id);
            if lane.members.is_empty() {
                lane.changed_at = now;
                self.tidy_soon(now);
            }
        }
        self.grant(lane_id, now);
    }

    pub(super) fn close_lanes(&mut self, select: impl Fn(&Lane) -> bool) {
        self.lane_ids(select).into_iter().for_each(|id| self.close_lane(id));
    }

    /// Its viewers are left without a lane and with nothing waiting.
    pub(super) fn close_lane(&mut self, id: u32) {
        let Some(lane) = self.lanes.remove(&id) else { return };
        self.mail.push((Peer::Node, Message::CloseLane { lane: id }));
        self.lanes.values_mut().for_each(|other| _ = other.merging_into.take_if(|into| *into == id));
        for &member in &lane.members {
            if let Some(watch) = self.watch_mut(member, lane.wish.monitor) {
                watch.lane = None;
                watch.backlog.clear();
            }
        }
    }
}
