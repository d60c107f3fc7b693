//! One lane at the relay: what has come from the node, and what a joiner would need of it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use framewire_transport::{Message, PresetName, Room, Update};

use super::{RECORDER, ViewerId};

/// A longer replay would take more time than a keyframe of the joiner's own.
const MOST_RETAINED_UPDATES: usize = 96;
const MOST_RETAINED_BYTES: u64 = 4 << 20;

/// Viewers with the same wish can share a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wish {
    pub(super) monitor: u32,
    pub(super) preset: PresetName,
    pub(super) codecs: u32,
    pub(super) tier: usize,
}

impl Wish {
    pub(super) fn is_for_laggards(self) -> bool {
        (1..=super::tiers::LAST_TIER).contains(&self.tier)
    }
}

/// All the parts of an update. Every viewer of the lane holds the same one.
#[derive(Debug, Default)]
pub(super) struct Whole {
    pub(super) parts: Vec<Update>,
    pub(super) bytes: u64,
    pub(super) received_at: Duration,
}

impl Whole {
    /// From capture until encoded.
    pub(super) fn age(&self) -> Duration {
        Duration::from_micros(self.parts.first().map_or(0, |part| u64::from(part.age) * 100))
    }
}

/// The last keyframe and all that followed it.
#[derive(Debug, Default)]
pub(super) struct Retained {
    pub(super) updates: Vec<Arc<Whole>>,
    pub(super) bytes: u64,
}

#[derive(Debug)]
pub(super) struct Lane {
    pub(super) wish: Wish,
    pub(super) members: BTreeSet<ViewerId>,
    /// `None` once it has grown too long.
    pub(super) retained: Option<Retained>,
    pub(super) info: Option<Message>,
    /// The node's number for the last fence, and when it was sent.
    pub(super) last_fence: (u32, Option<Duration>),
    /// What the lane had received by then, unless that fence turned out cheap.
    pub(super) costly_since: Option<u64>,
    /// Another waits to be sent.
    pub(super) wants_fence: bool,
    pub(super) opened_at: Duration,
    /// Its bytes a second at their recent highest; and when that was last worked out, at how many bytes.
    pub(super) peak: u64,
    measured: (Duration, u64),
    /// When its last viewer came or went.
    pub(super) changed_at: Duration,
    pub(super) merging_into: Option<u32>,
    arriving: Whole,
    pub(super) received: Room,
    /// The last credit, with its rate, its ceiling, and whether the lane was unwatched.
    granted: (Room, u64, u64, bool),
}

impl Lane {
    pub(super) fn new(wish: Wish, now: Duration) -> Self {
        Self {
            wish,
            opened_at: now,
            peak: 0,
            measured: (now, 0),
            members: BTreeSet::new(),
            retained: Some(Retained::default()),
            info: None,
            last_fence: (0, None),
            costly_since: None,
            wants_fence: false,
            changed_at: now,
            merging_into: None,
            arriving: Whole::default(),
            received: Room::default(),
            granted: Default::default(),
        }
    }

    pub(super) fn is_in_use(&self) -> bool {
        !self.members.is_empty() && self.merging_into.is_none()
    }

    /// Its members but the recorder.
    pub(super) fn audience(&self) -> usize {
        self.members.len() - usize::from(self.members.contains(&RECORDER))
    }

    pub(super) fn is_only_recorded(&self) -> bool {
        self.audience() == 0 && !self.members.is_empty()
    }

    /// Call it about once a second.
    pub(super) fn measure(&mut self, now: Duration) {
        let (at, bytes) = std::mem::replace(&mut self.measured, (now, self.received.bytes));
        let rate = (self.received.bytes - bytes) as f64 / (now - at).as_secs_f64().max(1.0);
        self.peak = (self.peak - self.peak / 32).max(rate as u64);
    }

    /// The length so far of an update that is still arriving, with each short part counted as a full one.
    pub(super) fn arriving_bytes(&self) -> u64 {
        self.arriving.bytes.max((self.arriving.parts.len() * Update::LONGEST_PART) as u64)
    }

    /// Takes a part, and returns the update if that was its last.
    pub(super) fn receive(&mut self, part: Update, now: Duration) -> Option<Arc<Whole>> {
        let (is_key, is_last) = (part.is_key(), part.is_last_part());
        self.arriving.bytes += part.data.len() as u64;
        self.arriving.parts.push(part);
        if !is_last {
            return None;
        }
        let whole = Arc::new(Whole { received_at: now, ..std::mem::take(&mut self.arriving) });
        self.received = Room { updates: self.received.updates + 1, bytes: self.received.bytes + whole.bytes };
        if is_key {
            self.retained = Some(Retained::default());
        }
        if let Some(retained) = &mut self.retained {
            retained.updates.push(whole.clone());
            retained.bytes += whole.bytes;
        }
        self.retained
            .take_if(|retained| retained.updates.len() > MOST_RETAINED_UPDATES || retained.bytes > MOST_RETAINED_BYTES);
        Some(whole)
    }

    /// What the node may still send, as far as it has been told.
    fn unspent(&self) -> Room {
        self.granted.0.less(self.received.updates as usize, self.received.bytes)
    }

    /// Whether `room` is notably more than the node knows of.
    pub(super) fn would_gain(&self, room: Room) -> bool {
        room.updates > self.unspent().updates || room.bytes > self.unspent().bytes + room.bytes / 4
    }

    /// The credit that lets the node send `room` more, unless it has about that already.
    pub(super) fn grant(&mut self, lane: u32, room: Room, rate: u64, ceiling: u64) -> Option<Message> {
        let (unspent, differs) = (self.unspent(), |a: u64, b: u64, part: u64| a.abs_diff(b) > a / part);
        let ((_, told_rate, told_ceiling, was_unwatched), is_unwatched) = (self.granted, self.is_only_recorded());
        let is_news =
            differs(room.bytes, unspent.bytes, 4) || differs(rate, told_rate, 16) || differs(ceiling, told_ceiling, 16);
        if room.updates == unspent.updates && !is_news && is_unwatched == was_unwatched {
            return None;
        }
        let (updates, bytes) = (self.received.updates + room.updates, self.received.bytes + room.bytes);
        self.granted = (Room { updates, bytes }, rate, ceiling, is_unwatched);
        Some(Message::Credit { lane, updates, bytes, rate, ceiling, is_unwatched })
    }
}
