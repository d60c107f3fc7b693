//! One lane at the relay: what has come from the node, and what a joiner would need of it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use framewire_transport::{Message, Update};

use super::{ViewerId, window::Room};

/// A longer replay would take more time than a keyframe of the joiner's own.
const MOST_RETAINED_UPDATES: usize = 96;
const MOST_RETAINED_BYTES: u64 = 4 << 20;

/// Viewers with the same wish can share a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wish {
    pub(super) monitor: u32,
    pub(super) codecs: u32,
}

/// All the parts of an update. Every viewer of the lane holds the same one.
#[derive(Debug, Default)]
pub(super) struct Whole {
    pub(super) parts: Vec<Update>,
    pub(super) bytes: u64,
    pub(super) received_at: Duration,
}

/// The last keyframe and all that followed it.
#[derive(Debug, Default)]
pub(super) struct Retained {
    pub(super) updates: Vec<Arc<Whole>>,
    bytes: u64,
}

#[derive(Debug)]
pub(super) struct Lane {
    pub(super) wish: Wish,
    pub(super) members: BTreeSet<ViewerId>,
    /// `None` once it has grown too long.
    pub(super) retained: Option<Retained>,
    pub(super) info: Option<Message>,
    pub(super) last_fence: u32,
    /// When its last viewer came or went.
    pub(super) changed_at: Duration,
    pub(super) merging_into: Option<u32>,
    arriving: Whole,
    received: Room,
    granted: Option<Message>,
}

impl Lane {
    pub(super) fn new(wish: Wish, now: Duration) -> Self {
        Self {
            wish,
            members: BTreeSet::new(),
            retained: Some(Retained::default()),
            info: None,
            last_fence: 0,
            changed_at: now,
            merging_into: None,
            arriving: Whole::default(),
            received: Room::default(),
            granted: None,
        }
    }

    /// The length so far of an update that is still arriving.
    pub(super) fn arriving(&self) -> (usize, u64) {
        (self.arriving.parts.len(), self.arriving.bytes)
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

    /// The credit that lets the node send `room` more, unless it has that already.
    pub(super) fn grant(&mut self, lane: u32, room: Room, rate: u64) -> Option<Message> {
        let (updates, bytes) = (self.received.updates + room.updates, self.received.bytes + room.bytes);
        let credit = Message::Credit { lane, updates, bytes, rate };
        (self.granted.replace(credit.clone()).as_ref() != Some(&credit)).then_some(credit)
    }
}
