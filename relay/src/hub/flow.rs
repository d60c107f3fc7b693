//! Updates from the node to each viewer, and credit from the viewers back to the node.

use std::time::Duration;

use framewire_transport::{Message, Room, Update};

use super::{
    Hub, Peer, RECORDER, ViewerId,
    lane::Lane,
    viewer::{Viewer, Waiting, Watch},
};

impl Hub {
    pub(super) fn on_update(&mut self, part: Update, now: Duration) {
        // Each part is answered, because on a WebSocket the node's own heartbeats wait behind the update.
        let (id, count) = (part.lane, part.is_last_part().into());
        self.mail.push((Peer::Node, Message::Ack { monitor: part.monitor, count, held: 0, deferred: 0 }));
        // The lane may have closed while this was on its way.
        if let Some(whole) = self.lanes.get_mut(&id).and_then(|lane| lane.receive(part, now)) {
            self.fan_out(id, now, |_| Some(Waiting::Update { whole: whole.clone(), replayed: false }));
            self.grant(id, now);
            self.follow_recorded_lane(id, now);
        }
    }

    /// Queues something for each viewer of a lane, and lets go of those that have fallen behind.
    pub(super) fn fan_out(&mut self, lane: u32, now: Duration, mut item: impl FnMut(&mut Watch) -> Option<Waiting>) {
        let upstream = self.upstream();
        let Some(Lane { members, wish, .. }) = self.lanes.get(&lane) else { return };
        let (monitor, mut laggards, mut moved, mut due) = (wish.monitor, Vec::new(), Vec::new(), None);
        for &id in members {
            let Some(viewer) = self.viewers.get_mut(&id) else { continue };
            let Some(watch) = viewer.watches.get_mut(&monitor) else { continue };
            let item = item(watch);
            watch.backlog.extend(item);
            if watch.gives_up(now) {
                laggards.push(id);
                continue;
            }
            viewer.release(now, |message| self.mail.push((Peer::Viewer(id), message)));
            moved.extend(viewer.judge(upstream, now).then_some(id));
            due = due.into_iter().chain(viewer.due).min();
        }
        self.wake_at(due);
        laggards.iter().for_each(|&id| self.leave_lane(id, monitor, now));
        laggards.into_iter().chain(moved).for_each(|id| self.serve(id, now));
    }

    pub(super) fn serve_each(&mut self, now: Duration, select: impl Fn(&Viewer) -> bool) {
        let selected: Vec<_> = self.viewers.iter().filter(|(_, viewer)| select(viewer)).map(|(&id, _)| id).collect();
        selected.into_iter().for_each(|id| self.serve(id, now));
    }

    /// Gives a viewer its presets, the lanes that it lacks and what it has room for, and its lanes credit for the rest.
    pub(super) fn serve(&mut self, id: ViewerId, now: Duration) {
        let (monitors, upstream) = (self.monitors_of(id), self.upstream());
        loop {
            for &monitor in &monitors {
                self.choose_preset(id, monitor, now);
                self.place(id, monitor, now);
            }
            let Some(viewer) = self.viewers.get_mut(&id) else { return };
            viewer.release(now, |message| self.mail.push((Peer::Viewer(id), message)));
            if !viewer.judge(upstream, now) {
                break;
            }
        }
        self.wake_at(self.viewers[&id].due);
        for monitor in monitors {
            let viewer = &self.viewers[&id];
            let Some((&lane_id, lane)) = viewer.watches[&monitor].lane.and_then(|id| self.lanes.get_key_value(&id))
            else {
                continue;
            };
            // Of many viewers, only the first to ack changes the credit, and the others need not all be asked again.
            if lane.audience() <= 1 || id != RECORDER && lane.would_gain(viewer.room(monitor, upstream, now)) {
                self.grant(lane_id, now);
            }
        }
    }

    /// A lane goes at the pace of its fastest viewer. The recorder sets the pace only where it is alone.
    pub(super) fn grant(&mut self, id: u32, now: Duration) {
        let (upstream, ceiling) = (self.upstream(), self.lanes.get(&id).map_or(0, |lane| self.ceiling(lane)));
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        let (mut most, mut rate) = (Room::default(), 0);
        let pacing = lane.members.iter().filter(|&&id| id != RECORDER || lane.audience() == 0);
        for viewer in pacing.filter_map(|id| self.viewers.get(id)) {
            let room = viewer.room(lane.wish.monitor, upstream, now);
            most = Room { updates: most.updates.max(room.updates), bytes: most.bytes.max(room.bytes) };
            rate = rate.max(viewer.rate_for(lane.wish.monitor, now));
        }
        self.mail.extend(lane.grant(id, most, rate, ceiling).map(|credit| (Peer::Node, credit)));
    }
}
