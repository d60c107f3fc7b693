//! Keeping the lanes few: side lanes are merged, and unwatched ones closed.
//!
//! A merge costs the lane that stays its cache and a video key frame. So joiners are gathered on a side lane, which is
//! merged into the main one only when they have stopped coming.

use std::time::Duration;

use framewire_transport::Message;

use super::{
    Hub, Peer,
    lane::{Lane, Wish},
};

/// A lane without viewers is kept this long, for a page that is being reloaded.
pub(super) const LINGER: Duration = Duration::from_secs(15);
/// A side lane is merged once nobody has joined for this long. For a move to a faster lane, each lag doubles it.
pub(super) const SETTLING: Duration = Duration::from_secs(10);
const TIDY_PERIOD: Duration = Duration::from_secs(1);

pub(super) fn settling(lags: u32) -> Duration {
    SETTLING * (1 << lags.min(6))
}

impl Hub {
    pub(super) fn tidy_soon(&mut self, now: Duration) {
        let at = self.tidy_at.map_or(now + TIDY_PERIOD, |at| at.min(now + TIDY_PERIOD));
        self.tidy_at = Some(at);
        self.wake_at(Some(at));
    }

    /// Closes lanes that have lingered, merges those that have settled, and places viewers that had to wait.
    pub(super) fn tidy_lanes(&mut self, now: Duration) {
        self.close_lanes(|lane| lane.members.is_empty() && now - lane.changed_at >= LINGER);
        self.lanes.values_mut().for_each(|lane| lane.measure(now));
        self.promote(now);
        for id in self.lane_ids(Lane::is_in_use) {
            if let Some(main) = self
                .main_lane_for(id)
                .or_else(|| self.faster_lane_for(id))
                .filter(|&main| self.has_settled(id, main, now))
            {
                self.merge(id, main);
            }
        }
        let next = self.lanes.iter().filter_map(|(&id, lane)| match lane.members.is_empty() {
            true => Some(lane.changed_at + LINGER),
            false => (lane.wish.is_for_laggards() || self.main_lane_for(id).is_some()).then_some(now + TIDY_PERIOD),
        });
        self.tidy_at = next.min();
        self.serve_waiting(now);
    }

    fn serve_waiting(&mut self, now: Duration) {
        self.serve_each(now, |viewer| viewer.watches.values().any(|watch| watch.lane.is_none()));
    }

    fn oldest_lane(&self, wish: Wish) -> Option<(u32, &Lane)> {
        self.lanes.iter().find(|(_, lane)| lane.wish == wish && lane.is_in_use()).map(|(&id, lane)| (id, lane))
    }

    /// For a side lane, the oldest of its wish.
    fn main_lane_for(&self, id: u32) -> Option<u32> {
        self.oldest_lane(self.lanes.get(&id)?.wish).map(|(main, _)| main).filter(|&main| main != id)
    }

    /// For a tier's lane, the one that its viewers fell behind on, if they could now keep up there.
    fn faster_lane_for(&self, id: u32) -> Option<u32> {
        let lane = self.lanes.get(&id).filter(|lane| lane.wish.is_for_laggards())?;
        let (id, faster) = self.oldest_lane(Wish { tier: 0, ..lane.wish })?;
        (faster.peak + faster.peak / 4 <= self.slowest_rate(lane)).then_some(id)
    }

    fn has_settled(&self, side: u32, main: u32, now: Duration) -> bool {
        let (lane, is_promotion) = (&self.lanes[&side], self.lanes[&side].wish != self.lanes[&main].wish);
        let watches = lane.members.iter().filter_map(|id| self.viewers.get(id)?.watches.get(&lane.wish.monitor));
        let wait = settling(watches.clone().map(|watch| watch.lags).max().filter(|_| is_promotion).unwrap_or(0));
        let mut batch = self.lanes.iter().filter(|&(&id, other)| id != main && other.wish == lane.wish);
        batch.all(|(_, other)| other.members.is_empty() || now - other.changed_at >= wait)
            && watches.into_iter().all(|watch| watch.backlog.is_empty())
    }

    /// Before another side lane is opened for joiners, merges those that there are into one.
    pub(super) fn gather_joiners(&mut self, wish: Wish) {
        if let [_main, gathering, younger @ ..] = &self.lane_ids(|lane| lane.wish == wish && lane.is_in_use())[..] {
            younger.iter().for_each(|&id| self.merge(id, *gathering));
        }
    }

    /// Frees one of a monitor's side lanes, soon.
    pub(super) fn make_room(&mut self, monitor: u32) {
        self.close_lanes(|lane| lane.wish.monitor == monitor && lane.members.is_empty());
        if self.lanes.values().all(|lane| lane.wish.monitor != monitor || lane.merging_into.is_none()) {
            let ids = self.lane_ids(|lane| lane.wish.monitor == monitor);
            let side = ids.into_iter().find_map(|id| Some((id, self.main_lane_for(id)?)));
            side.into_iter().for_each(|(id, main)| self.merge(id, main));
        }
    }

    pub(super) fn merge(&mut self, lane: u32, into: u32) {
        // One that is taking over another must stay until that is done.
        if self.lanes.values().all(|other| other.merging_into != Some(lane)) {
            self.lanes.entry(lane).and_modify(|lane| lane.merging_into = Some(into));
            self.mail.push((Peer::Node, Message::Merge { lane, into }));
        }
    }

    pub(super) fn on_merged(&mut self, from: u32, into: u32, now: Duration) {
        let Some(lane) = self.lanes.get_mut(&from) else { return };
        // If the other lane closed while the node was merging, these viewers start again.
        if lane.merging_into == Some(into) {
            let (members, retained, monitor) =
                (std::mem::take(&mut lane.members), lane.retained.take(), lane.wish.monitor);
            let (changed_at, codecs) = (lane.changed_at, lane.wish.codecs);
            let Some(main) = self.lanes.get_mut(&into) else { return };
            let (tier, retained) = (main.wish.tier, retained.filter(|_| codecs == main.wish.codecs));
            main.members.extend(&members);
            (main.retained, main.changed_at) = (main.retained.take().or(retained), main.changed_at.max(changed_at));
            for id in members {
                self.watch_mut(id, monitor).into_iter().for_each(|watch| (watch.lane, watch.tier) = (Some(into), tier));
                self.ask_fence(id, monitor, now);
            }
            self.grant(into, now);
        }
        self.close_lane(from);
        self.serve_waiting(now);
    }
}
