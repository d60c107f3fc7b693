//! Routes one node's messages to its viewers and back. It has no socket and no clock: the caller passes each event with
//! the time, and delivers the mail.

mod lane;
mod placement;
#[cfg(test)]
mod tests;
mod viewer;
mod window;

use std::{collections::BTreeMap, time::Duration};

use framewire_transport::{LONGEST_MESSAGE, Message, Monitor, Update};

use self::{
    lane::Lane,
    viewer::{Fence, Viewer, Waiting},
};
use crate::{Problem, code};

pub(crate) type ViewerId = u64;

/// The limit on an update is never below this, since news of a larger monitor may come after its keyframe.
const LONGEST_UPDATE: u64 = 64 << 20;
const LARGEST_AREA: u64 = 1 << 26;
const MOST_WATCHES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Peer {
    Node,
    Viewer(ViewerId),
}

#[derive(Debug)]
pub(crate) struct Hub {
    name: String,
    /// Empty while the node is away.
    monitors: Vec<Monitor>,
    /// The latest Monitors or Problem.
    status: Message,
    /// The latest PointerShape and PointerMove.
    pointer: [Option<Message>; 2],
    lanes: BTreeMap<u32, Lane>,
    last_lane: u32,
    viewers: BTreeMap<ViewerId, Viewer>,
    /// How many viewers the node last heard of; `None` while it is away.
    audience: Option<usize>,
    tick_at: Option<Duration>,
    mail: Vec<(Peer, Message)>,
}

fn offline(name: &str) -> Problem {
    let hint = "The picture appears when `framewire share` runs there and reaches the relay.";
    Problem::new(code::NODE_OFFLINE, format!("{name} is not connected."), hint)
}

impl Hub {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            monitors: Vec::new(),
            status: Message::Problem { problem: offline(name), fatal: false },
            pointer: Default::default(),
            lanes: BTreeMap::new(),
            last_lane: 0,
            viewers: BTreeMap::new(),
            audience: None,
            tick_at: None,
            mail: Vec::new(),
        }
    }

    pub(crate) fn take_mail(&mut self) -> impl Iterator<Item = (Peer, Message)> {
        self.mail.drain(..)
    }

    /// When `tick` is next needed.
    pub(crate) fn next_tick(&self) -> Option<Duration> {
        self.tick_at
    }

    pub(crate) fn node_joined(&mut self) {
        self.audience = Some(0);
        self.count_audience();
    }

    pub(crate) fn node_left(&mut self, reason: Option<Problem>) {
        (self.audience, self.tick_at, self.pointer) = (None, None, Default::default());
        self.monitors.clear();
        while let Some((&id, _)) = self.lanes.first_key_value() {
            self.close_lane(id);
        }
        self.mail.retain(|(peer, _)| *peer != Peer::Node);
        let problem = reason.filter(|reason| reason.code() == code::SHARE_ENDED).unwrap_or_else(|| offline(&self.name));
        self.announce(Message::Problem { problem, fatal: false });
    }

    pub(crate) fn viewer_joined(&mut self, id: ViewerId, now: Duration) {
        self.viewers.insert(id, Viewer::new(now));
        self.mail.push((Peer::Viewer(id), self.status.clone()));
    }

    pub(crate) fn viewer_left(&mut self, id: ViewerId, now: Duration) {
        self.monitors_of(id).into_iter().for_each(|monitor| self.leave_lane(id, monitor, now));
        self.viewers.remove(&id);
        self.count_audience();
    }

    /// An error ends the node's connection.
    pub(crate) fn on_node_message(&mut self, message: Message, now: Duration) -> Result<(), Problem> {
        match message {
            Message::Monitors { ref monitors, .. } => {
                self.monitors = monitors.clone();
                self.announce(message);
                self.follow_monitors(now);
            }
            Message::Problem { .. } => self.announce(message),
            Message::PointerShape { .. } | Message::PointerMove { .. } => {
                let watching = self.viewers.iter().filter(|(_, viewer)| !viewer.watches.is_empty());
                self.mail.extend(watching.map(|(&id, _)| (Peer::Viewer(id), message.clone())));
                let kind = usize::from(matches!(message, Message::PointerMove { .. }));
                self.pointer[kind] = Some(message);
            }
            Message::Update { update } => self.on_update(update, now)?,
            Message::LaneInfo { lane, .. } => {
                self.lanes.get_mut(&lane).into_iter().for_each(|lane| lane.info = Some(message.clone()));
                self.fan_out(lane, now, |_| Some(Waiting::Note(message.clone())));
            }
            Message::LaneFenceReached { lane, id, exact } => self.on_fence_reached(lane, id, exact, now),
            Message::Merged { lane, into } => self.on_merged(lane, into, now),
            other => return Err(Problem::violation(format_args!("{} came out of turn", other.name()))),
        }
        Ok(())
    }

    /// An error ends the viewer's connection.
    pub(crate) fn on_viewer_message(&mut self, id: ViewerId, message: Message, now: Duration) -> Result<(), Problem> {
        let Some(viewer) = self.viewers.get_mut(&id) else { return Ok(()) };
        if let Some(greeted_at) = viewer.greeted_at.take() {
            viewer.window.observe_round_trip(now - greeted_at, now);
        }
        match message {
            Message::Watch { monitor, codecs, .. } => {
                if viewer.watches.len() >= MOST_WATCHES {
                    return Err(Problem::violation("it watches too many monitors"));
                }
                viewer.watches.entry(monitor).or_default().codecs = codecs & placement::KNOWN_CODECS;
                self.mail.extend(self.pointer.iter().flatten().map(|message| (Peer::Viewer(id), message.clone())));
                self.leave_lane(id, monitor, now);
                self.count_audience();
            }
            Message::Unwatch { monitor } => {
                self.leave_lane(id, monitor, now);
                self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.remove(&monitor));
                self.count_audience();
            }
            Message::Ack { count: 0, .. } => {}
            Message::Ack { monitor, count, held, deferred } => {
                let acked = viewer.window.acked(
                    monitor,
                    count,
                    Duration::from_micros(held),
                    Duration::from_micros(deferred),
                    now,
                );
                acked.ok_or_else(|| Problem::violation("it acked what was never sent"))?;
            }
            Message::Fence { monitor, id: fence } => {
                let fence = Fence { id: fence, asked: None, is_current: false };
                viewer
                    .watches
                    .get_mut(&monitor)
                    .into_iter()
                    .zip([fence])
                    .for_each(|(watch, fence)| watch.fence = Some(fence));
                self.ask_fence(id, monitor);
            }
            Message::StatsRequest { monitor } => {
                let [delay, round_trip] =
                    [viewer.window.delay(), viewer.window.round_trip()].map(|time| time.as_micros() as u64);
                self.mail.push((
                    Peer::Viewer(id),
                    Message::Stats { monitor, delay, round_trip, viewers: self.watching() as u32 },
                ));
            }
            other => return Err(Problem::violation(format_args!("{} came out of turn", other.name()))),
        }
        self.serve(id, now);
        Ok(())
    }

    fn announce(&mut self, status: Message) {
        self.mail.extend(self.viewers.keys().map(|&id| (Peer::Viewer(id), status.clone())));
        self.status = status;
    }

    fn watching(&self) -> usize {
        self.viewers.values().filter(|viewer| !viewer.watches.is_empty()).count()
    }

    fn count_audience(&mut self) {
        let viewers = self.watching();
        if self.audience.is_some_and(|told| told != viewers) {
            self.audience = Some(viewers);
            self.mail.push((Peer::Node, Message::Audience { viewers: viewers as u32 }));
        }
    }

    fn monitors_of(&self, id: ViewerId) -> Vec<u32> {
        self.viewers.get(&id).into_iter().flat_map(|viewer| viewer.watches.keys().copied()).collect()
    }

    fn on_update(&mut self, part: Update, now: Duration) -> Result<(), Problem> {
        // The lane may have closed while this was on its way.
        let (id, areas) =
            (part.lane, self.monitors.iter().map(|monitor| u64::from(monitor.width) * u64::from(monitor.height)));
        let Some(lane) = self.lanes.get_mut(&id) else { return Ok(()) };
        let longest = LONGEST_UPDATE.max(4 * areas.max().unwrap_or(0).min(LARGEST_AREA) + (1 << 20));
        let (parts, bytes) = lane.arriving();
        if part.monitor != lane.wish.monitor || bytes > longest || parts as u64 > 2 * longest / LONGEST_MESSAGE as u64 {
            return Err(Problem::violation("an update is too long, or for another monitor than its lane"));
        }
        if let Some(whole) = lane.receive(part, now) {
            self.fan_out(id, now, |_| Some(Waiting::Update { whole: whole.clone(), replayed: false }));
            // An update whose ack may be deferred takes up no room.
            self.grant(id);
        }
        Ok(())
    }

    /// Queues something for each viewer of a lane, and lets go of those that have fallen behind.
    fn fan_out(&mut self, lane: u32, now: Duration, mut item: impl FnMut(&mut viewer::Watch) -> Option<Waiting>) {
        let Some(Lane { members, wish, .. }) = self.lanes.get(&lane) else { return };
        let (monitor, mut laggards) = (wish.monitor, Vec::new());
        for &id in members {
            let Some(viewer) = self.viewers.get_mut(&id) else { continue };
            if let Some(watch) = viewer.watches.get_mut(&monitor) {
                let item = item(watch);
                watch.backlog.extend(item);
                if watch.is_lagging(now) {
                    (watch.fell_behind_on, watch.lags) = (Some(lane), watch.lags + 1);
                    laggards.push(id);
                    continue;
                }
            }
            viewer.release(now, |message| self.mail.push((Peer::Viewer(id), message)));
        }
        laggards.into_iter().for_each(|id| self.leave_lane(id, monitor, now));
    }

    /// Gives a viewer the lanes that it lacks, and what it has room for; and gives its lanes the credit for the rest.
    fn serve(&mut self, id: ViewerId, now: Duration) {
        let monitors = self.monitors_of(id);
        monitors.iter().for_each(|&monitor| self.place(id, monitor, now));
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        viewer.release(now, |message| self.mail.push((Peer::Viewer(id), message)));
        for monitor in monitors {
            if let Some(lane) = self.viewers[&id].watches[&monitor].lane {
                self.grant(lane);
            }
        }
    }

    /// A lane goes at the pace of its fastest viewer.
    fn grant(&mut self, id: u32) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        let members = || lane.members.iter().filter_map(|id| self.viewers.get(id));
        let room =
            members().map(|viewer| viewer.room(lane.wish.monitor)).max_by_key(|room| room.bytes).unwrap_or_default();
        let rate = members().map(|viewer| viewer.window.rate()).max().unwrap_or_default();
        self.mail.extend(lane.grant(id, room, rate).map(|credit| (Peer::Node, credit)));
    }

    fn ask_fence(&mut self, id: ViewerId, monitor: u32) {
        let Some(watch) = self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.get_mut(&monitor)) else { return };
        if let (Some(fence), Some(lane_id)) = (&mut watch.fence, watch.lane)
            && let Some(lane) = self.lanes.get_mut(&lane_id)
        {
            lane.last_fence = lane.last_fence.saturating_add(1);
            fence.asked = Some(lane.last_fence);
            self.mail.push((Peer::Node, Message::LaneFence { lane: lane_id, id: lane.last_fence }));
        }
    }

    fn on_fence_reached(&mut self, lane: u32, reached: u32, exact: bool, now: Duration) {
        let Some(monitor) = self.lanes.get(&lane).map(|lane| lane.wish.monitor) else { return };
        self.fan_out(lane, now, |watch| {
            let fence = watch.fence.as_mut().filter(|fence| fence.asked.is_some_and(|asked| asked <= reached))?;
            let is_news = exact || !fence.is_current;
            (fence.is_current, fence.asked) = (true, fence.asked.filter(|_| !exact));
            is_news.then_some(Waiting::Note(Message::FenceReached { monitor, id: fence.id, exact }))
        });
    }
}
