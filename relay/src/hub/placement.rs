//! Which viewer is on which lane: joining, catching up, merging and closing.

use std::time::Duration;

use framewire_transport::{Message, Preset};

use super::{
    Hub, Peer, ViewerId,
    lane::{Lane, Wish},
    viewer::Waiting,
};

/// The bits of `codecs` that mean something today. Others would only split lanes.
pub(super) const KNOWN_CODECS: u32 = 15;
/// A lane without viewers is kept this long, for a page that is being reloaded.
pub(super) const LINGER: Duration = Duration::from_secs(15);
/// For one wish: the main lane, and those that joiners and laggards catch up on.
pub(super) const MOST_LANES: usize = 3;
/// A lane is merged once nobody has joined it for this long. Each lag of one of its viewers doubles it.
pub(super) const SETTLING: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_secs(1);

fn native() -> Preset {
    Preset { name: "native".into(), widest: 0, fps: 60, quality: 100 }
}

impl Hub {
    /// Closes lanes that have lingered, and merges those that have settled.
    pub(crate) fn tick(&mut self, now: Duration) {
        if self.tick_at.is_none_or(|due| now < due) {
            return;
        }
        let lingered = self.lane_ids(|lane| lane.members.is_empty() && now - lane.changed_at >= LINGER);
        lingered.into_iter().for_each(|id| self.close_lane(id));
        for id in self.lane_ids(|lane| lane.merging_into.is_none()) {
            if let Some(into) = self.main_lane_for(id).filter(|_| self.has_settled(&self.lanes[&id], now)) {
                self.lanes.entry(id).and_modify(|lane| lane.merging_into = Some(into));
                self.mail.push((Peer::Node, Message::Merge { lane: id, into }));
            }
        }
        let has_work = self.lanes.iter().any(|(&id, lane)| lane.members.is_empty() || self.main_lane_for(id).is_some());
        self.tick_at = has_work.then_some(now + TICK);
    }

    fn lane_ids(&self, select: impl Fn(&Lane) -> bool) -> Vec<u32> {
        self.lanes.iter().filter(|(_, lane)| select(lane)).map(|(&id, _)| id).collect()
    }

    /// The oldest watched lane with the same wish as a younger one.
    fn main_lane_for(&self, id: u32) -> Option<u32> {
        let wish = self.lanes.get(&id).filter(|lane| !lane.members.is_empty())?.wish;
        let is_main = |lane: &Lane| lane.wish == wish && !lane.members.is_empty() && lane.merging_into.is_none();
        self.lanes.range(..id).find(|(_, lane)| is_main(lane)).map(|(&main, _)| main)
    }

    fn has_settled(&self, lane: &Lane, now: Duration) -> bool {
        // Either side may hold the slower viewers.
        let alike = self.lanes.values().filter(|other| other.wish == lane.wish).flat_map(|lane| &lane.members);
        let watches = || alike.clone().filter_map(|id| self.viewers.get(id)?.watches.get(&lane.wish.monitor));
        let lags = watches().map(|watch| watch.lags).max().unwrap_or(0);
        now - lane.changed_at >= SETTLING * (1 << lags.min(6)) && watches().all(|watch| watch.backlog.is_empty())
    }

    /// Closes the lanes of monitors that have gone, and places the viewers of those that have come.
    pub(super) fn follow_monitors(&mut self, now: Duration) {
        let orphans = self.lane_ids(|lane| self.monitors.iter().all(|monitor| monitor.id != lane.wish.monitor));
        orphans.into_iter().for_each(|id| self.close_lane(id));
        self.viewers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.serve(id, now));
    }

    /// Finds a lane for a watch that has none.
    pub(super) fn place(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(viewer) = self.viewers.get(&id) else { return };
        let Some(watch) = viewer.watches.get(&monitor).filter(|watch| watch.lane.is_none()) else { return };
        // A frozen viewer costs nothing until it has acked all that it has.
        let is_stuck = watch.fell_behind_on.is_some() && !viewer.window.is_idle();
        if is_stuck || self.monitors.iter().all(|known| known.id != monitor) {
            return;
        }
        let (wish, left) = (Wish { monitor, codecs: watch.codecs }, watch.fell_behind_on);
        let alike = self.lane_ids(|lane| lane.wish == wish);
        let replayable = alike.iter().copied().find(|&lane| self.lanes[&lane].retained.is_some() && Some(lane) != left);
        let lane = replayable.unwrap_or_else(|| self.open_lane(wish, &alike, now));
        self.enter_lane(id, lane, now);
    }

    /// Opens a lane in place of the unwatched ones among `alike`, or of the youngest if they are too many.
    fn open_lane(&mut self, wish: Wish, alike: &[u32], now: Duration) -> u32 {
        let (unwatched, watched): (Vec<u32>, Vec<u32>) = alike.iter().partition(|id| self.lanes[id].members.is_empty());
        let replaced = watched.get(MOST_LANES - 1).copied();
        let displaced = replaced.map(|id| self.lanes[&id].members.clone()).unwrap_or_default();

        self.last_lane += 1;
        let lane = self.last_lane;
        self.lanes.insert(lane, Lane::new(wish, now));
        self.mail.push((
            Peer::Node,
            Message::OpenLane { lane, monitor: wish.monitor, preset: native(), codecs: wish.codecs },
        ));
        // After the opening, so that the node does not stop capturing in between.
        unwatched.into_iter().chain(replaced).for_each(|id| self.close_lane(id));
        displaced.into_iter().for_each(|id| self.enter_lane(id, lane, now));
        self.tick_at.get_or_insert(now + TICK);
        lane
    }

    fn enter_lane(&mut self, id: ViewerId, lane_id: u32, now: Duration) {
        let (Some(viewer), Some(lane)) = (self.viewers.get_mut(&id), self.lanes.get_mut(&lane_id)) else { return };
        let monitor = lane.wish.monitor;
        let Some(watch) = viewer.watches.get_mut(&monitor) else { return };
        lane.members.insert(id);
        (lane.changed_at, watch.lane, watch.fell_behind_on) = (now, Some(lane_id), None);
        let replay = lane.retained.iter().flat_map(|retained| &retained.updates);
        watch.backlog.extend(lane.info.clone().map(Waiting::Note));
        watch.backlog.extend(replay.map(|whole| Waiting::Update { whole: whole.clone(), replayed: true }));
        self.ask_fence(id, monitor);
    }

    pub(super) fn leave_lane(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(watch) = self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.get_mut(&monitor)) else { return };
        watch.backlog.clear();
        let Some(lane_id) = watch.lane.take() else { return };
        if let Some(lane) = self.lanes.get_mut(&lane_id) {
            lane.members.remove(&id);
            if lane.members.is_empty() {
                lane.changed_at = now;
                self.tick_at.get_or_insert(now + TICK);
            }
        }
        self.grant(lane_id);
    }

    /// Its viewers are left without a lane, and with nothing waiting.
    pub(super) fn close_lane(&mut self, id: u32) {
        let Some(lane) = self.lanes.remove(&id) else { return };
        self.mail.push((Peer::Node, Message::CloseLane { lane: id }));
        self.lanes.values_mut().for_each(|other| _ = other.merging_into.take_if(|into| *into == id));
        for member in &lane.members {
            if let Some(watch) =
                self.viewers.get_mut(member).and_then(|viewer| viewer.watches.get_mut(&lane.wish.monitor))
            {
                watch.lane = None;
                watch.backlog.clear();
            }
        }
    }

    pub(super) fn on_merged(&mut self, from: u32, into: u32, now: Duration) {
        let Some(lane) = self.lanes.get_mut(&from) else { return };
        let (members, monitor) = (lane.members.clone(), lane.wish.monitor);
        // If the main lane closed while the node was merging, these viewers start again.
        if lane.merging_into == Some(into) {
            lane.members.clear();
            let retained = lane.retained.take();
            let Some(main) = self.lanes.get_mut(&into) else { return };
            main.members.extend(&members);
            main.retained = main.retained.take().or(retained);
            for &id in &members {
                if let Some(watch) = self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.get_mut(&monitor)) {
                    watch.lane = Some(into);
                }
                self.ask_fence(id, monitor);
            }
        }
        self.close_lane(from);
        members.into_iter().for_each(|id| self.serve(id, now));
    }
}
