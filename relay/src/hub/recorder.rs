//! The recorder: a viewer that saves the node an encoding where it can, and costs the others nothing.
//!
//! It starts on a lane of its own, for a keyframe. Where people watch the same preset on a good link, it is merged into
//! their lane, and leaves the pace to them. If they slow down or freeze, it goes back to its own.

use std::time::Duration;

use framewire_transport::{ControlEnd, Message, Participant, Role};

use super::{Access, Hub, Peer, Terms, ViewerId, lane::Lane, merging::settling, tiers::LAST_TIER};

/// No connection has this number.
pub(crate) const RECORDER: ViewerId = u64::MAX;
/// That of its own lanes, which nobody else is given.
pub(super) const TIER: usize = LAST_TIER + 1;
/// A lane is good enough to join while one viewer carries so many bytes a second, and to stay on at half of that.
const GOOD_RATE: u64 = 500_000;
/// A viewer that has owed an ack for this long no longer counts. The lanes are looked at as often.
const STALL: Duration = Duration::from_millis(600);
/// A younger lane may be a passing viewer's.
const SETTLED: Duration = Duration::from_secs(2);
/// H.264, VP8 and VP9. Without video, a film takes many times the bytes.
pub(crate) const ANY_VIDEO: u32 = 7;

impl Hub {
    pub(crate) fn recorder_joined(&mut self, now: Duration) {
        self.tell_all_of_recorder(true);
        let who = Participant::new(RECORDER, String::new(), Role::Viewer);
        self.viewer_joined(who, Access::unlimited(), Terms::default(), now);
    }

    pub(crate) fn recorder_left(&mut self, now: Duration) {
        self.viewer_left(RECORDER, ControlEnd::Disconnected, now);
        self.tell_all_of_recorder(false);
    }

    fn tell_all_of_recorder(&mut self, is_on: bool) {
        let peers = self.viewers.keys().map(|&id| Peer::Viewer(id)).chain(self.node.as_ref().map(|_| Peer::Node));
        self.mail.extend(peers.map(|peer| (peer, Message::Recording { is_on })));
    }

    pub(super) fn tell_of_recorder(&mut self, peer: Peer) {
        self.mail.extend(self.viewers.contains_key(&RECORDER).then_some((peer, Message::Recording { is_on: true })));
    }

    /// Call it when a lane has had an update.
    pub(super) fn follow_recorded_lane(&mut self, id: u32, now: Duration) {
        let Some(lane) = self.lanes.get(&id).filter(|_| self.viewers.contains_key(&RECORDER)) else { return };
        // Until it is merged, its keyframe's lane is a second encoding.
        let due = if lane.wish.tier == TIER && lane.received.updates == 1 { self.tend_recorder(now) } else { None };
        self.wake_at(due.or((self.lanes.get(&id).is_some_and(|lane| lane.audience() > 0)).then_some(now + STALL)));
    }

    /// Returns when to look again.
    pub(super) fn tend_recorder(&mut self, now: Duration) -> Option<Duration> {
        self.monitors_of(RECORDER).into_iter().filter_map(|monitor| self.steer_recorder(monitor, now)).min()
    }

    fn steer_recorder(&mut self, monitor: u32, now: Duration) -> Option<Duration> {
        let watch = self.viewers.get(&RECORDER)?.watches.get(&monitor)?;
        let (id, wary_until) = (watch.lane?, watch.rejoined_at.map(|at| at + settling(watch.lags - 1)));
        let lane = self.lanes.get(&id).filter(|lane| lane.is_in_use() && lane.received.updates > 0)?;
        if lane.audience() > 0 && self.carries(lane, GOOD_RATE / 2, now) {
            let mut viewers = lane.members.iter().filter_map(|id| self.viewers.get(id));
            return viewers.any(|viewer| !viewer.window.is_idle()).then_some(now + STALL);
        } else if lane.audience() > 0 {
            let watch = self.watch_mut(RECORDER, monitor)?;
            (watch.has_fallen_behind, watch.lags) = (true, watch.lags + 1);
            self.leave_lane(RECORDER, monitor, now);
            self.serve(RECORDER, now);
            return None;
        }
        let mut hosts = self.lanes.iter().filter(|(_, host)| {
            let is_alike = (host.wish.monitor, host.wish.preset, host.wish.tier) == (monitor, lane.wish.preset, 0);
            is_alike && host.wish.codecs & ANY_VIDEO != 0 && host.is_in_use() && host.audience() > 0
        });
        hosts.clone().next()?;
        let is_good = |host: &Lane| {
            host.received.updates > 0 && now - host.opened_at >= SETTLED && self.carries(host, GOOD_RATE, now)
        };
        if let Some((&into, _)) = hosts.find(|(_, host)| is_good(host) && wary_until.is_none_or(|at| at <= now)) {
            self.merge(id, into);
        }
        Some(now + STALL)
    }

    /// Whether one of a lane's viewers keeps up, on a link of at least this rate.
    fn carries(&self, lane: &Lane, rate: u64, now: Duration) -> bool {
        lane.members.iter().filter(|&&id| id != RECORDER).filter_map(|id| self.viewers.get(id)).any(|viewer| {
            let owed_since = viewer.window.unacked_since(Duration::ZERO);
            viewer.rate() >= rate && owed_since.is_none_or(|since| now - since < STALL + viewer.window.round_trip())
        })
    }
}
