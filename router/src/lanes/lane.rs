//! One lane: what has come from the node, and what a joining viewer needs of that.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use framewire_protocol::{Capacity, Message, PresetName, Update};

use super::tiers::SLOWEST_TIER;
use crate::context::{RECORDER, ViewerId};

/// A longer replay would take more time than a keyframe of the joiner's own.
const MAX_RETAINED_UPDATES: usize = 96;
const MAX_RETAINED_BYTES: u64 = 4 << 20;

/// Viewers with the same key can share a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneKey {
    pub(crate) monitor: u32,
    pub(crate) preset: PresetName,
    pub(crate) codecs: u32,
    pub(crate) tier: usize,
}

impl LaneKey {
    pub(crate) fn is_slow_tier(self) -> bool {
        (1..=SLOWEST_TIER).contains(&self.tier)
    }
}

/// All the parts of an update, shared by every viewer of the lane.
#[derive(Debug, Default)]
pub(crate) struct WholeUpdate {
    pub(crate) parts: Vec<Update>,
    pub(crate) bytes: u64,
    pub(crate) received_at: Duration,
}

impl WholeUpdate {
    /// From capture until encoded.
    pub(crate) fn age(&self) -> Duration {
        Duration::from_micros(self.parts.first().map_or(0, |part| u64::from(part.age) * 100))
    }
}

/// The last keyframe and all that followed it.
#[derive(Debug, Default)]
pub(crate) struct Retained {
    pub(crate) updates: Vec<Arc<WholeUpdate>>,
    pub(crate) bytes: u64,
}

/// The lane's fences, as the node numbers them.
#[derive(Debug, Default)]
pub(crate) struct LaneFences {
    pub(crate) last_id: u32,
    pub(crate) last_sent_at: Option<Duration>,
    /// The bytes that the lane had received when the last fence was sent. `None` once that fence has turned out cheap.
    pub(crate) bytes_at_last: Option<u64>,
    /// Another waits to be sent.
    pub(crate) is_pending: bool,
}

/// The last Credit that was sent.
#[derive(Debug, Default)]
struct Credit {
    total: Capacity,
    rate: u64,
    ceiling: u64,
    is_unwatched: bool,
}

#[derive(Debug)]
pub(crate) struct Lane {
    pub(crate) key: LaneKey,
    pub(crate) members: BTreeSet<ViewerId>,
    /// `None` once it has grown too long.
    pub(crate) retained: Option<Retained>,
    /// The node's LaneInfo.
    pub(crate) info: Option<Message>,
    pub(crate) fences: LaneFences,
    pub(crate) opened_at: Duration,
    /// The recent maximum, in bytes per second.
    pub(crate) peak_rate: u64,
    measured_at: Duration,
    measured_bytes: u64,
    /// When a viewer last joined, or the last one left.
    pub(crate) members_changed_at: Duration,
    pub(crate) merging_into: Option<u32>,
    arriving: WholeUpdate,
    pub(crate) received: Capacity,
    credit: Credit,
}

impl Lane {
    pub(crate) fn new(key: LaneKey, now: Duration) -> Self {
        Self {
            key,
            members: BTreeSet::new(),
            retained: Some(Retained::default()),
            info: None,
            fences: LaneFences::default(),
            opened_at: now,
            peak_rate: 0,
            measured_at: now,
            measured_bytes: 0,
            members_changed_at: now,
            merging_into: None,
            arriving: WholeUpdate::default(),
            received: Capacity::default(),
            credit: Credit::default(),
        }
    }

    pub(crate) fn is_in_use(&self) -> bool {
        !self.members.is_empty() && self.merging_into.is_none()
    }

    /// The number of members other than the recorder.
    pub(crate) fn audience(&self) -> usize {
        self.members.len() - usize::from(self.members.contains(&RECORDER))
    }

    /// Call it about once a second.
    pub(crate) fn measure_rate(&mut self, now: Duration) {
        let rate = (self.received.bytes - self.measured_bytes) as f64 / (now - self.measured_at).as_secs_f64().max(1.0);
        self.peak_rate = (self.peak_rate - self.peak_rate / 32).max(rate as u64);
        self.measured_at = now;
        self.measured_bytes = self.received.bytes;
    }

    /// The length so far of an update that is still arriving, with each short part counted as a full one.
    pub(crate) fn arriving_bytes(&self) -> u64 {
        self.arriving.bytes.max((self.arriving.parts.len() * Update::MAX_PART_LENGTH) as u64)
    }

    pub(crate) fn has_unfinished_update(&self) -> bool {
        !self.arriving.parts.is_empty()
    }

    /// Takes a part, and returns the update if that was its last.
    pub(crate) fn receive(&mut self, part: Update, now: Duration) -> Option<Arc<WholeUpdate>> {
        let is_key = part.is_key();
        let is_last = part.is_last_part();
        self.arriving.bytes += part.data.len() as u64;
        self.arriving.parts.push(part);
        if !is_last {
            return None;
        }
        let update = Arc::new(WholeUpdate { received_at: now, ..std::mem::take(&mut self.arriving) });
        self.received.updates += 1;
        self.received.bytes += update.bytes;
        if is_key {
            self.retained = Some(Retained::default());
        }
        if let Some(retained) = &mut self.retained {
            retained.updates.push(update.clone());
            retained.bytes += update.bytes;
            if retained.updates.len() > MAX_RETAINED_UPDATES || retained.bytes > MAX_RETAINED_BYTES {
                self.retained = None;
            }
        }
        Some(update)
    }

    /// What the node may still send, as far as it has been told.
    fn unspent_credit(&self) -> Capacity {
        self.credit.total.saturating_sub(self.received.updates as usize, self.received.bytes)
    }

    /// Whether `capacity` is notably more than the node knows of.
    pub(crate) fn would_gain(&self, capacity: Capacity) -> bool {
        let unspent = self.unspent_credit();
        capacity.updates > unspent.updates || capacity.bytes > unspent.bytes + capacity.bytes / 4
    }

    /// The Credit that lets the node send `capacity` more, unless it has about that already.
    pub(crate) fn grant(&mut self, lane: u32, capacity: Capacity, rate: u64, ceiling: u64) -> Option<Message> {
        let differs = |new: u64, old: u64, divisor: u64| new.abs_diff(old) > new / divisor;
        let unspent = self.unspent_credit();
        let is_unwatched = self.audience() == 0 && !self.members.is_empty();
        let has_changed = capacity.updates != unspent.updates
            || differs(capacity.bytes, unspent.bytes, 4)
            || differs(rate, self.credit.rate, 16)
            || differs(ceiling, self.credit.ceiling, 16)
            || is_unwatched != self.credit.is_unwatched;
        if !has_changed {
            return None;
        }
        let updates = self.received.updates + capacity.updates;
        let bytes = self.received.bytes + capacity.bytes;
        self.credit = Credit { total: Capacity { updates, bytes }, rate, ceiling, is_unwatched };
        Some(Message::Credit { lane, updates, bytes, rate, ceiling, is_unwatched })
    }
}
