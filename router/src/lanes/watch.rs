//! One viewer's watch of one monitor: its lane, and what waits for room in the viewer's ack window.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use framewire_protocol::{Message, PresetName, Update};

use super::{lane::WholeUpdate, presets::PresetChoice};

/// A viewer whose updates have waited this long, or are this many, leaves its lane.
const MAX_QUEUE_DELAY: Duration = Duration::from_secs(1);
const MAX_BACKLOG: usize = 512;
/// A monitor's use of the link is averaged over about this long.
const USAGE_TIME_CONSTANT: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(crate) enum Queued {
    Update {
        update: Arc<WholeUpdate>,
        /// The update is from before the viewer joined, so its wait is no lag.
        is_replayed: bool,
    },
    /// A message that must follow the updates before it.
    Message(Message),
}

#[derive(Debug)]
pub(crate) struct Fence {
    /// The viewer's number for it.
    pub(crate) id: u32,
    /// The lane's number for it, while the node's answer is awaited.
    pub(crate) lane_fence: Option<u32>,
    /// The first answer, that the picture is current, has been queued.
    pub(crate) is_current: bool,
}

/// What a viewer has been sent of an update that is still arriving from the node.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Forwarded {
    pub(crate) parts: usize,
    pub(crate) bytes: u64,
    pub(crate) since: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Watch {
    pub(crate) codecs: u32,
    pub(crate) takes_unfinished_updates: bool,
    pub(crate) forwarded: Option<Forwarded>,
    /// `None` for `auto`.
    pub(crate) pinned: Option<PresetName>,
    /// What the viewer was last told.
    pub(crate) announced: Option<PresetChoice>,
    pub(crate) lane: Option<u32>,
    pub(crate) backlog: VecDeque<Queued>,
    pub(crate) fence: Option<Fence>,
    /// The watch gets no lane until the viewer has acked all that it has, so a frozen viewer costs nothing.
    pub(crate) must_drain: bool,
    /// A replay will not do.
    pub(crate) needs_keyframe: bool,
    has_failed_replay: bool,
    /// The watch fell behind on its last lane, and has no other yet.
    pub(crate) has_fallen_behind: bool,
    pub(crate) tier: usize,
    pub(crate) placed_at: Duration,
    /// When it last got a lane after falling behind.
    pub(crate) rejoined_at: Option<Duration>,
    /// How often it has fallen behind.
    pub(crate) lag_count: u32,
    /// The bytes per second that it was recently sent, as of `usage_at`.
    usage: f64,
    usage_at: Duration,
}

impl Watch {
    /// Each with whether it is replayed.
    pub(crate) fn queued_updates(&self) -> impl Iterator<Item = (&WholeUpdate, bool)> + Clone {
        self.backlog.iter().filter_map(|queued| match queued {
            Queued::Update { update, is_replayed } => Some((&**update, *is_replayed)),
            Queued::Message(_) => None,
        })
    }

    /// Drops what waits, and has the viewer discard an update that it has only a part of.
    pub(crate) fn clear_queue(&mut self, monitor: u32, send: impl FnOnce(Message)) {
        self.backlog.clear();
        if self.forwarded.take().is_some() {
            let update = Update { lane: 0, monitor, flags: Update::DISCARD, age: 0, data: Default::default() };
            send(Message::Update { update });
        }
    }

    pub(crate) fn usage(&self, now: Duration) -> f64 {
        self.usage * (-now.saturating_sub(self.usage_at).div_duration_f64(USAGE_TIME_CONSTANT)).exp()
    }

    pub(crate) fn count_sent(&mut self, bytes: u64, now: Duration) {
        self.usage = self.usage(now) + bytes as f64 / USAGE_TIME_CONSTANT.as_secs_f64();
        self.usage_at = now;
    }

    pub(crate) fn is_too_far_behind(&self, now: Duration) -> bool {
        let oldest = self.queued_updates().find(|(_, is_replayed)| !is_replayed);
        self.backlog.len() > MAX_BACKLOG || oldest.is_some_and(|(update, _)| now - update.received_at > MAX_QUEUE_DELAY)
    }

    /// For a watch that is about to leave its lane because it is too far behind.
    pub(crate) fn mark_behind(&mut self) {
        let is_replaying = self.queued_updates().next().is_some_and(|(_, is_replayed)| is_replayed);
        // A first replay that takes too long does not show that the viewer is too slow for the lane.
        if is_replaying && self.lag_count == 0 && !self.has_failed_replay {
            self.has_failed_replay = true;
        } else {
            self.has_fallen_behind = true;
            self.lag_count += 1;
        }
        self.must_drain = true;
        self.needs_keyframe = true;
    }
}
