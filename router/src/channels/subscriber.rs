//! One viewer's subscription to one channel: which of the node's messages it gets, and which still wait.

use std::time::Duration;

use framewire_protocol::{Chunk, Delivery, Envelope, Message, PacedQueue, Permissions, Rights};

use crate::context::{RECORDER, ViewerId};

/// A subscriber may fall behind by a second of its share of the link, and at least by this many bytes.
const MIN_BACKLOG_BYTES: u64 = 16 << 10;
/// On a reliable channel without snapshots, a subscriber that is further behind is unsubscribed.
const MAX_BACKLOG_BYTES: u64 = 1 << 20;
/// Short messages take more memory than their weight.
const MAX_BACKLOG_MESSAGES: usize = 8192;
/// With this fraction of the maximum backlog, a subscriber is behind.
const BEHIND_DIVISOR: u64 = 16;
/// A subscriber that acks nothing for this long no longer holds back the node.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// A message of the node's.
#[derive(Clone, Debug)]
pub(crate) struct Packet {
    pub(crate) envelope: Envelope,
    pub(crate) message: Message,
}

impl Chunk for Packet {
    fn weight(&self) -> u64 {
        self.envelope.weight
    }

    fn is_snapshot(&self) -> bool {
        self.envelope.is_snapshot()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// The subscriber gets the next snapshot once it has acked all that it has.
    AwaitingSnapshot,
    ReceivingSnapshot,
    Live,
    /// Live until the next snapshot starts, which it gets too.
    LiveUntilSnapshot,
}

/// The subscriber is too far behind on a channel that drops nothing.
pub(crate) struct Overflow;

#[derive(Debug)]
pub(crate) struct Subscriber {
    rights: Rights,
    pub(crate) is_recorder: bool,
    pub(crate) is_bulk: bool,
    /// Since when it has owed an ack.
    awaited_since: Duration,
    stage: Stage,
    pub(crate) queue: PacedQueue<Packet>,
    /// The history that it subscribed for, in bytes.
    max_history: u64,
    /// The history that it needs in its next snapshot, which is less once it has fallen behind.
    pub(crate) wanted_history: u64,
    /// Of its last snapshot, which does not count as falling behind.
    snapshot_bytes: u64,
}

impl Subscriber {
    pub(crate) fn new(
        viewer: ViewerId,
        rights: Rights,
        queue: PacedQueue<Packet>,
        is_bulk: bool,
        now: Duration,
    ) -> Self {
        Self {
            rights,
            is_recorder: viewer == RECORDER,
            is_bulk,
            awaited_since: now,
            stage: Stage::AwaitingSnapshot,
            queue,
            max_history: 0,
            wanted_history: 0,
            snapshot_bytes: 0,
        }
    }

    pub(crate) fn may_see(&self, envelope: &Envelope, allowed: Permissions) -> bool {
        envelope.scope.is_some_and(|scope| self.is_recorder || self.rights.covers(scope, allowed))
    }

    /// Without a `link_rate`, only the acks limit it.
    pub(crate) fn pop(&mut self, link_rate: Option<u64>, now: Duration) -> Option<Packet> {
        if self.queue.unacked_bytes() == 0 {
            self.awaited_since = now;
        }
        match link_rate {
            Some(link_rate) => self.queue.pop(link_rate, now),
            None => self.queue.pop_unpaced(),
        }
    }

    pub(crate) fn acked(&mut self, bytes: u64, now: Duration) {
        self.queue.acked(bytes);
        if bytes > 0 {
            self.awaited_since = now;
        }
    }

    /// When it counts as stalled, unless it acks.
    pub(crate) fn stalls_at(&self) -> Option<Duration> {
        (self.queue.unacked_bytes() > 0).then_some(self.awaited_since + STALL_TIMEOUT)
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.queue.waiting_bytes() > MAX_BACKLOG_BYTES / BEHIND_DIVISOR
            || self.queue.waiting_count() > MAX_BACKLOG_MESSAGES / BEHIND_DIVISOR as usize
    }

    /// Drops what waits, and starts again from a snapshot.
    pub(crate) fn restart(&mut self) {
        self.queue.clear();
        self.stage = Stage::AwaitingSnapshot;
    }

    pub(crate) fn resubscribe(&mut self, history: u64, keeps_tail: bool) {
        if keeps_tail && matches!(self.stage, Stage::Live | Stage::LiveUntilSnapshot) {
            self.stage = Stage::LiveUntilSnapshot;
        } else {
            self.restart();
        }
        self.max_history = history;
        self.wanted_history = history;
    }

    pub(crate) fn is_ready_for_snapshot(&self) -> bool {
        self.stage == Stage::LiveUntilSnapshot || self.stage == Stage::AwaitingSnapshot && self.queue.is_drained()
    }

    /// `share` is the channel's share of this viewer's link. If the packet is part of a snapshot, `history` is that snapshot's.
    pub(crate) fn enqueue(
        &mut self,
        packet: &Packet,
        delivery: Delivery,
        history: u64,
        share: u64,
    ) -> Result<(), Overflow> {
        match delivery {
            Delivery::SnapshotThenTail => self.enqueue_stream(packet, history, share),
            Delivery::Latest => {
                self.queue.clear();
                self.queue.push(packet.clone());
            }
            Delivery::Unreliable if self.queue.waiting_bytes() > share / 10 => {}
            _ if self.queue.waiting_bytes() > MAX_BACKLOG_BYTES
                || self.queue.waiting_count() >= MAX_BACKLOG_MESSAGES =>
            {
                return Err(Overflow);
            }
            _ => self.queue.push(packet.clone()),
        }
        Ok(())
    }

    /// The node sends one stream. Live subscribers skip the snapshots that others have asked for.
    fn enqueue_stream(&mut self, packet: &Packet, history: u64, share: u64) {
        let envelope = &packet.envelope;
        let wants_snapshot = self.is_ready_for_snapshot() && self.wanted_history <= history;
        if envelope.starts_snapshot() && (wants_snapshot || self.stage == Stage::ReceivingSnapshot) {
            if self.stage != Stage::LiveUntilSnapshot {
                self.queue.clear();
            }
            self.stage = Stage::ReceivingSnapshot;
            self.snapshot_bytes = 0;
        }
        match self.stage {
            Stage::ReceivingSnapshot if envelope.is_snapshot() => {
                self.snapshot_bytes += envelope.weight;
                if envelope.ends_snapshot() {
                    self.stage = Stage::Live;
                }
            }
            Stage::Live | Stage::LiveUntilSnapshot if !envelope.is_snapshot() => {}
            _ => return,
        }
        self.queue.push(packet.clone());
        // One message alone is no backlog, however long.
        let max_bytes = self.snapshot_bytes + share.max(MIN_BACKLOG_BYTES).max(envelope.weight);
        if self.queue.waiting_bytes() > max_bytes || self.queue.waiting_count() > MAX_BACKLOG_MESSAGES {
            self.queue.skip();
            // Only a node that cuts a snapshot into tiny parts gets here.
            if self.queue.waiting_count() > MAX_BACKLOG_MESSAGES {
                self.queue.clear();
            }
            self.stage = Stage::AwaitingSnapshot;
            self.wanted_history = self.max_history.min(share / 2);
        }
    }
}
