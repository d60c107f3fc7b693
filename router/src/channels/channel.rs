//! One channel: forwards the node's messages to its subscribers, by the channel's policy.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use framewire_protocol::{
    Channel, ChannelId, Delivery, PacedQueue, Permissions, Policy, Problem, Rights, code, with_headers,
};

use super::subscriber::{Packet, Subscriber};
use crate::{
    context::{Context, RECORDER, ViewerId},
    lanes::Lanes,
};

/// The maximum history in a snapshot, such as a terminal's scrollback.
const HISTORY_BYTES: u64 = 128 << 10;
const MAX_SNAPSHOT_BYTES: u64 = 1 << 20;
/// Between snapshot requests, since every subscriber's tail waits behind a snapshot.
const SNAPSHOT_PERIOD: Duration = Duration::from_millis(250);
/// After this, a declared channel's snapshot is requested again: the embedder may have failed to send it.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(10);
/// A declared channel waits while a viewer's bandwidth cap is further in debt than this.
const MAX_CAP_DEBT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
struct Snapshots {
    /// The node was told to send.
    is_node_sending: bool,
    /// The history of the snapshot that was requested. A subscriber that wants more waits for the next.
    requested_history: Option<u64>,
    next_request_at: Duration,
    arriving_bytes: u64,
    last_part_at: Duration,
}

#[derive(Debug)]
pub(crate) struct ChannelState {
    id: ChannelId,
    /// Empty for a predeclared channel.
    name: String,
    pub(crate) policy: Policy,
    pub(crate) subscribers: BTreeMap<ViewerId, Subscriber>,
    /// The emptied queues of viewers that have unsubscribed, which keep their unacked bytes and their pace.
    former_queues: BTreeMap<ViewerId, PacedQueue<Packet>>,
    /// What the node has sent and was not acked yet, because every subscriber is behind.
    withheld_ack_bytes: u64,
    /// For `Delivery::Latest`: the newest message of each key, the oldest first.
    pub(crate) retained: VecDeque<Packet>,
    snapshots: Snapshots,
    /// While it is off, nothing is sent: the operator has paused the node, or the node does not offer the channel.
    pub(crate) is_enabled: bool,
    /// What the node has not acked of the viewers' messages.
    pub(crate) unacked_upstream_bytes: u64,
    pub(crate) unacked_upstream_messages: u64,
}

impl ChannelState {
    pub(crate) fn new(id: ChannelId, name: &str, policy: Policy, is_enabled: bool) -> Self {
        Self {
            id,
            name: name.into(),
            policy,
            subscribers: BTreeMap::new(),
            former_queues: BTreeMap::new(),
            withheld_ack_bytes: 0,
            retained: VecDeque::new(),
            snapshots: Snapshots::default(),
            is_enabled,
            unacked_upstream_bytes: 0,
            unacked_upstream_messages: 0,
        }
    }

    pub(crate) fn subscribe(
        &mut self,
        viewer: ViewerId,
        rights: Rights,
        history: u64,
        allowed: Permissions,
        cx: &mut Context,
    ) {
        // The recorder subscribes anew at each seek point, and the live tail waits behind its snapshot.
        let history = if viewer == RECORDER { 0 } else { history.min(HISTORY_BYTES) };
        let new_queue =
            || if self.policy.is_bulk { PacedQueue::with_window(Channel::BULK_WINDOW) } else { PacedQueue::default() };
        let queue = self.former_queues.remove(&viewer).unwrap_or_else(new_queue);
        let is_bulk = self.policy.is_bulk;
        let subscriber =
            self.subscribers.entry(viewer).or_insert_with(|| Subscriber::new(viewer, rights, queue, is_bulk, cx.now));
        if self.policy.delivery == Delivery::SnapshotThenTail {
            // A terminal's snapshot makes up for what a recording misses meanwhile. An embedder's may not.
            let keeps_tail = viewer == RECORDER && matches!(self.id, ChannelId::Declared(_));
            subscriber.resubscribe(history, keeps_tail);
        }
        self.replay_to(viewer, allowed, cx);
    }

    pub(crate) fn unsubscribe(&mut self, viewer: ViewerId) {
        if let Some(Subscriber { mut queue, .. }) = self.subscribers.remove(&viewer) {
            queue.clear();
            self.former_queues.insert(viewer, queue);
        }
    }

    pub(crate) fn remove_viewer(&mut self, viewer: ViewerId) {
        self.subscribers.remove(&viewer);
        self.former_queues.remove(&viewer);
    }

    /// The viewers that have not acked all that they were sent, and how much. The recorder gets everything in order.
    pub(crate) fn unacked_bytes(&self) -> impl Iterator<Item = (ViewerId, u64)> {
        let queues = self.subscribers.iter().map(|(viewer, subscriber)| (viewer, &subscriber.queue));
        queues
            .chain(&self.former_queues)
            .map(|(&viewer, queue)| (viewer, queue.unacked_bytes()))
            .filter(|&(viewer, bytes)| bytes > 0 && viewer != RECORDER)
    }

    /// Gives a subscriber the retained messages.
    pub(crate) fn replay_to(&mut self, viewer: ViewerId, allowed: Permissions, cx: &mut Context) {
        let Some(subscriber) = self.subscribers.get_mut(&viewer).filter(|_| self.is_enabled) else { return };
        for packet in &self.retained {
            if !subscriber.may_see(&packet.envelope, allowed) {
                continue;
            }
            if self.policy.is_acked {
                subscriber.queue.clear();
                subscriber.queue.push(packet.clone());
            } else {
                cx.send(viewer, packet.message.clone());
            }
        }
    }

    /// An error ends the node's connection.
    pub(crate) fn publish(
        &mut self,
        packet: Packet,
        allowed: Permissions,
        lanes: &Lanes,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let envelope = packet.envelope;
        let Policy { delivery, retained_keys, is_acked, .. } = self.policy;
        if is_acked && !envelope.is_datagram() {
            self.withheld_ack_bytes += envelope.weight;
            self.ack_node(cx);
        }
        let history = self.snapshots.requested_history.unwrap_or(HISTORY_BYTES);
        if delivery == Delivery::SnapshotThenTail {
            self.count_snapshot(&packet, cx.now)?;
        }
        let mut overflowed = Vec::new();
        for (&viewer, subscriber) in &mut self.subscribers {
            let is_addressed = delivery != Delivery::Unicast || viewer == envelope.recipient;
            if !self.is_enabled || !is_addressed || !subscriber.may_see(&envelope, allowed) {
                continue;
            }
            if !is_acked {
                cx.send(viewer, packet.message.clone());
            } else if subscriber
                .enqueue(&packet, delivery, history, PacedQueue::share_of(lanes.link_rate(viewer)))
                .is_err()
            {
                overflowed.push(viewer);
            }
        }
        for viewer in overflowed {
            self.unsubscribe(viewer);
            let message =
                format!("This viewer fell too far behind on the channel {}, and no longer gets it.", self.name);
            cx.refuse(viewer, Problem::new(code::TOO_SLOW, message, "Unsubscribe, and subscribe again."));
        }
        if delivery == Delivery::Latest {
            self.retained.retain(|older| older.envelope.key != envelope.key);
            self.retained.push_back(packet);
            if self.retained.len() > retained_keys {
                self.retained.pop_front();
            }
        }
        Ok(())
    }

    /// A channel that drops nothing delays the node's acks while its receivers are behind.
    fn ack_node(&mut self, cx: &mut Context) {
        if self.withheld_ack_bytes == 0 {
            return;
        }
        let now = cx.now;
        let is_active = |subscriber: &&Subscriber| subscriber.stalls_at().is_none_or(|at| at > now);
        let active = || self.subscribers.values().filter(is_active);
        let is_behind = match self.policy.delivery {
            Delivery::Unicast => active().any(Subscriber::is_behind),
            // The fastest viewer sets the pace, and the recorder misses nothing.
            Delivery::Broadcast => {
                let mut viewers = active().filter(|subscriber| !subscriber.is_recorder).peekable();
                viewers.peek().is_some() && viewers.all(Subscriber::is_behind)
                    || active().any(|subscriber| subscriber.is_recorder && subscriber.is_behind())
            }
            _ => false,
        };
        if is_behind {
            cx.tick_at(active().filter_map(Subscriber::stalls_at).min());
        } else {
            cx.send_to_node(self.id.ack_message(std::mem::take(&mut self.withheld_ack_bytes)));
        }
    }

    fn count_snapshot(&mut self, Packet { envelope, .. }: &Packet, now: Duration) -> Result<(), Problem> {
        let snapshots = &mut self.snapshots;
        if envelope.ends_snapshot() {
            snapshots.requested_history = None;
        }
        if envelope.starts_snapshot() {
            snapshots.arriving_bytes = 0;
        }
        if envelope.is_snapshot() {
            snapshots.arriving_bytes += envelope.weight;
            snapshots.last_part_at = now;
        }
        if snapshots.arriving_bytes > MAX_SNAPSHOT_BYTES {
            return Err(Problem::violation("a channel's snapshot is too long"));
        }
        Ok(())
    }

    pub(crate) fn on_ack(&mut self, viewer: ViewerId, bytes: u64, lanes: &mut Lanes, cx: &mut Context) {
        if let Some(queue) = self.former_queues.get_mut(&viewer) {
            queue.acked(bytes);
        }
        let Some(subscriber) = self.subscribers.get_mut(&viewer) else { return };
        subscriber.acked(bytes, cx.now);
        send_queued(self.id, viewer, subscriber, lanes, cx);
        if subscriber.is_ready_for_snapshot() {
            self.request_snapshot(cx);
        }
        self.ack_node(cx);
    }

    /// Every subscriber has missed something, and starts again.
    pub(crate) fn restart_subscribers(&mut self) {
        for subscriber in self.subscribers.values_mut() {
            subscriber.restart();
        }
    }

    pub(crate) fn on_node_left(&mut self) {
        self.restart_subscribers();
        self.retained.clear();
        self.snapshots = Snapshots::default();
    }

    /// Sends each subscriber what it has room for, and tells the node what is wanted.
    pub(crate) fn poll(&mut self, lanes: &mut Lanes, cx: &mut Context) {
        if !self.policy.is_acked {
            return;
        }
        let has_subscribers = self.is_enabled && !self.subscribers.is_empty();
        // A snapshot that is on its way may find a new subscriber, for whom the tail must go on.
        if !has_subscribers && self.snapshots.is_node_sending && self.snapshots.requested_history.is_none() {
            self.snapshots.is_node_sending = false;
            cx.send_to_node(self.id.subscribe_message(false, 0));
        }
        // What nobody takes is lost, so the node need not produce it.
        if has_subscribers && !self.snapshots.is_node_sending && self.policy.delivery == Delivery::Unreliable {
            self.snapshots.is_node_sending = true;
            cx.send_to_node(self.id.subscribe_message(true, 0));
        }
        if has_subscribers {
            for (&viewer, subscriber) in &mut self.subscribers {
                send_queued(self.id, viewer, subscriber, lanes, cx);
            }
            self.request_snapshot(cx);
        }
        self.ack_node(cx);
    }

    fn request_snapshot(&mut self, cx: &mut Context) {
        let snapshots = &mut self.snapshots;
        let is_pending = snapshots.requested_history.is_some();
        let may_repeat = matches!(self.id, ChannelId::Declared(_));
        if self.policy.delivery != Delivery::SnapshotThenTail || !self.is_enabled || is_pending && !may_repeat {
            return;
        }
        let ready = self.subscribers.values().filter(|subscriber| subscriber.is_ready_for_snapshot());
        let Some(history) = ready.map(|subscriber| subscriber.wanted_history).max() else { return };
        let request_at = if is_pending {
            snapshots.next_request_at.max(snapshots.last_part_at) + SNAPSHOT_TIMEOUT
        } else {
            snapshots.next_request_at
        };
        if cx.now < request_at {
            cx.tick_at(request_at);
            return;
        }
        snapshots.is_node_sending = true;
        snapshots.requested_history = Some(history);
        snapshots.next_request_at = cx.now + SNAPSHOT_PERIOD;
        cx.send_to_node(self.id.subscribe_message(true, history));
        if may_repeat {
            cx.tick_at(snapshots.next_request_at + SNAPSHOT_TIMEOUT);
        }
    }
}

/// A channel counts against a viewer's bandwidth cap, and is paced at a quarter of it.
fn send_queued(channel: ChannelId, viewer: ViewerId, subscriber: &mut Subscriber, lanes: &mut Lanes, cx: &mut Context) {
    let is_declared = matches!(channel, ChannelId::Declared(_));
    let is_paced = !is_declared || !(subscriber.is_recorder || subscriber.is_bulk);
    loop {
        // A node may declare many channels, whose quarters would add up to more than the cap.
        let resume_at = lanes.cap_debt_paid_at(viewer, cx.now).map(|paid_at| paid_at.saturating_sub(MAX_CAP_DEBT));
        if is_declared && subscriber.queue.due().is_some() && resume_at.is_some_and(|time| time > cx.now) {
            cx.tick_at(resume_at);
            return;
        }
        let Some(Packet { envelope, message }) = subscriber.pop(is_paced.then(|| lanes.link_rate(viewer)), cx.now)
        else {
            break;
        };
        if envelope.is_datagram() {
            subscriber.queue.acked(envelope.weight);
        }
        lanes.charge(viewer, with_headers(envelope.weight), cx.now);
        cx.send(viewer, message);
    }
    cx.tick_at(subscriber.queue.due());
}
