//! Fences: a viewer's question goes to its lane, and the node's answer back to those who asked.

use std::time::Duration;

use framewire_transport::Message;

use super::{Hub, Peer, ViewerId, viewer::Waiting};

/// Fences that come closer together than this go to the node as one.
const LEAST_GAP: Duration = Duration::from_millis(5);
/// The same on a lane with other viewers, each of whom is sent the exact frame that a fence may force.
const SHARED_GAP: Duration = Duration::from_secs(2);
/// A fence that was answered within so many bytes forced none.
const CHEAP: u64 = 32 << 10;

#[derive(Debug)]
pub(super) struct Fence {
    /// The viewer's number for it.
    pub(super) id: u32,
    /// The lane's number for it, while the node's answer is awaited.
    asked: Option<u32>,
    is_current: bool,
}

impl Hub {
    pub(super) fn on_fence(&mut self, id: ViewerId, monitor: u32, fence: u32, now: Duration) {
        let Some(terms) = self.viewers.get(&id).map(|viewer| viewer.terms) else { return };
        let width = self.monitors.iter().find(|known| known.id == monitor).map_or(0, |known| known.width);
        if !self.presets[terms.highest as usize].is_exact(width) {
            self.mail.push((Peer::Viewer(id), Message::Refused { problem: terms.limit() }));
        }
        if let Some(watch) = self.watch_mut(id, monitor) {
            watch.fence = Some(Fence { id: fence, asked: None, is_current: false });
        }
        self.ask_fence(id, monitor, now);
    }

    /// Asks the watch's lane, if it has one and a fence.
    pub(super) fn ask_fence(&mut self, id: ViewerId, monitor: u32, now: Duration) {
        let Some(watch) = self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.get_mut(&monitor)) else { return };
        if let (Some(fence), Some(lane_id)) = (&mut watch.fence, watch.lane)
            && let Some(lane) = self.lanes.get_mut(&lane_id)
        {
            (fence.asked, lane.wants_fence) = (Some(lane.last_fence.0.saturating_add(1)), true);
            let due = self.send_fence(lane_id, now);
            self.wake_at(due);
        }
    }

    /// Sends each lane's waiting fence that is due. Returns when the next will be.
    pub(super) fn send_fences(&mut self, now: Duration) -> Option<Duration> {
        self.lane_ids(|lane| lane.wants_fence).into_iter().filter_map(|id| self.send_fence(id, now)).min()
    }

    /// If it must wait, returns until when.
    fn send_fence(&mut self, id: u32, now: Duration) -> Option<Duration> {
        let lane = self.lanes.get_mut(&id)?;
        let gap = if lane.audience() > 1 && lane.costly_since.is_some() { SHARED_GAP } else { LEAST_GAP };
        let due = lane.last_fence.1.map(|at| at + gap).filter(|&due| due > now);
        if due.is_none() {
            (lane.last_fence, lane.wants_fence) = ((lane.last_fence.0.saturating_add(1), Some(now)), false);
            lane.costly_since = Some(lane.received.bytes);
            self.mail.push((Peer::Node, Message::LaneFence { lane: id, id: lane.last_fence.0 }));
        }
        due
    }

    pub(super) fn on_fence_reached(&mut self, lane: u32, reached: u32, exact: bool, now: Duration) {
        let Some(state) = self.lanes.get_mut(&lane) else { return };
        let (monitor, is_answered) = (state.wish.monitor, exact && reached == state.last_fence.0);
        if state.costly_since.take_if(|since| is_answered && state.received.bytes - *since < CHEAP).is_some()
            && state.wants_fence
        {
            let due = self.send_fence(lane, now);
            self.wake_at(due);
        }
        self.fan_out(lane, now, |watch| {
            let fence = watch.fence.as_mut().filter(|fence| fence.asked.is_some_and(|asked| asked <= reached))?;
            let is_news = exact || !fence.is_current;
            (fence.is_current, fence.asked) = (true, fence.asked.filter(|_| !exact));
            is_news.then_some(Waiting::Note(Message::FenceReached { monitor, id: fence.id, exact }))
        });
    }
}
