//! Fences: a viewer's fence goes to its lane, and the node's answer back to the viewers that asked.

use std::time::Duration;

use framewire_protocol::Message;

use super::{
    Lanes,
    watch::{Fence, Queued},
};
use crate::context::{Context, ViewerId};

/// Fences that come closer together than this go to the node as one.
const MIN_FENCE_INTERVAL: Duration = Duration::from_millis(5);
/// The same on a lane with other viewers, each of whom is sent the exact frame that a fence may force.
const SHARED_FENCE_INTERVAL: Duration = Duration::from_secs(2);
/// A fence that was answered within this many bytes forced no such frame.
const MAX_CHEAP_FENCE_BYTES: u64 = 32 << 10;

impl Lanes {
    pub(crate) fn on_fence(&mut self, id: ViewerId, monitor: u32, fence: u32, cx: &mut Context) {
        let Some(limits) = self.receivers.get(&id).map(|receiver| receiver.limits) else { return };
        let width = self.monitors.iter().find(|known| known.id == monitor).map_or(0, |known| known.width);
        if !self.presets[limits.highest as usize].is_exact(width) {
            cx.refuse(id, limits.explanation());
        }
        if let Some(watch) = self.watch_mut(id, monitor) {
            watch.fence = Some(Fence { id: fence, lane_fence: None, is_current: false });
        }
        self.request_fence(id, monitor, cx);
    }

    /// Passes a watch's fence to its lane, if it has both.
    pub(super) fn request_fence(&mut self, id: ViewerId, monitor: u32, cx: &mut Context) {
        if let Some(watch) = self.receivers.get_mut(&id).and_then(|receiver| receiver.watches.get_mut(&monitor))
            && let Some(fence) = &mut watch.fence
            && let Some(lane_id) = watch.lane
            && let Some(lane) = self.by_id.get_mut(&lane_id)
        {
            fence.lane_fence = Some(lane.fences.last_id.saturating_add(1));
            lane.fences.is_pending = true;
            self.send_fence_if_due(lane_id, cx);
        }
    }

    pub(super) fn send_due_fences(&mut self, cx: &mut Context) {
        for id in self.lane_ids(|lane| lane.fences.is_pending) {
            self.send_fence_if_due(id, cx);
        }
    }

    fn send_fence_if_due(&mut self, id: u32, cx: &mut Context) {
        let Some(lane) = self.by_id.get_mut(&id) else { return };
        let is_costly = lane.audience() > 1 && lane.fences.bytes_at_last.is_some();
        let interval = if is_costly { SHARED_FENCE_INTERVAL } else { MIN_FENCE_INTERVAL };
        let fences = &mut lane.fences;
        if let Some(due) = fences.last_sent_at.map(|sent_at| sent_at + interval).filter(|&due| due > cx.now) {
            cx.tick_at(due);
            return;
        }
        fences.last_id = fences.last_id.saturating_add(1);
        fences.last_sent_at = Some(cx.now);
        fences.bytes_at_last = Some(lane.received.bytes);
        fences.is_pending = false;
        cx.send_to_node(Message::LaneFence { lane: id, id: fences.last_id });
    }

    pub(crate) fn on_fence_reached(&mut self, id: u32, reached: u32, exact: bool, cx: &mut Context) {
        let Some(lane) = self.by_id.get_mut(&id) else { return };
        let monitor = lane.key.monitor;
        let was_cheap =
            lane.fences.bytes_at_last.is_some_and(|bytes| lane.received.bytes - bytes < MAX_CHEAP_FENCE_BYTES);
        if exact && reached == lane.fences.last_id && was_cheap {
            lane.fences.bytes_at_last = None;
            if lane.fences.is_pending {
                self.send_fence_if_due(id, cx);
            }
        }
        self.fan_out(id, cx, |watch| {
            let fence = watch.fence.as_mut().filter(|fence| fence.lane_fence.is_some_and(|asked| asked <= reached))?;
            if exact {
                fence.lane_fence = None;
            } else if fence.is_current {
                return None;
            }
            fence.is_current = true;
            Some(Queued::Message(Message::FenceReached { monitor, id: fence.id, exact }))
        });
    }
}
