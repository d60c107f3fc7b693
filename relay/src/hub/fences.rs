//! Fences: a viewer's question goes to its lane, and the node's answer back to those who asked.

use std::time::Duration;

use framewire_transport::Message;

use super::{Hub, Peer, ViewerId, viewer::Waiting};

#[derive(Debug)]
pub(super) struct Fence {
    /// The viewer's number for it.
    pub(super) id: u32,
    /// The lane's number for it, while the node's answer is awaited.
    asked: Option<u32>,
    is_current: bool,
}

impl Hub {
    pub(super) fn on_fence(&mut self, id: ViewerId, monitor: u32, fence: u32) {
        let Some(terms) = self.viewers.get(&id).map(|viewer| viewer.terms) else { return };
        let width = self.monitors.iter().find(|known| known.id == monitor).map_or(0, |known| known.width);
        if !self.presets[terms.highest as usize].is_exact(width) {
            self.mail.push((Peer::Viewer(id), Message::Refused { problem: terms.limit() }));
        }
        if let Some(watch) = self.watch_mut(id, monitor) {
            watch.fence = Some(Fence { id: fence, asked: None, is_current: false });
        }
        self.ask_fence(id, monitor);
    }

    /// Asks the watch's lane, if it has one and a fence.
    pub(super) fn ask_fence(&mut self, id: ViewerId, monitor: u32) {
        let Some(watch) = self.viewers.get_mut(&id).and_then(|viewer| viewer.watches.get_mut(&monitor)) else { return };
        if let (Some(fence), Some(lane_id)) = (&mut watch.fence, watch.lane)
            && let Some(lane) = self.lanes.get_mut(&lane_id)
        {
            lane.last_fence = lane.last_fence.saturating_add(1);
            fence.asked = Some(lane.last_fence);
            self.mail.push((Peer::Node, Message::LaneFence { lane: lane_id, id: lane.last_fence }));
        }
    }

    pub(super) fn on_fence_reached(&mut self, lane: u32, reached: u32, exact: bool, now: Duration) {
        let Some(monitor) = self.lanes.get(&lane).map(|lane| lane.wish.monitor) else { return };
        self.fan_out(lane, now, |watch| {
            let fence = watch.fence.as_mut().filter(|fence| fence.asked.is_some_and(|asked| asked <= reached))?;
            let is_news = exact || !fence.is_current;
            (fence.is_current, fence.asked) = (true, fence.asked.filter(|_| !exact));
            is_news.then_some(Waiting::Note(Message::FenceReached { monitor, id: fence.id, exact }))
        });
    }
}
