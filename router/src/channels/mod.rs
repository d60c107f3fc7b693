//! Channels: everything beside the picture and control. Messages are forwarded by their envelope, and their content is opaque.

mod channel;
mod requests;
mod subscriber;

use std::{collections::BTreeMap, time::Duration};

use framewire_protocol::{
    AuditEntry, Channel, ChannelData, ChannelId, Delivery, Direction, Envelope, Message, Permissions, Policy, Priority,
    Problem, Rights, Scope, TokenBucket, code, with_headers,
};

use self::{channel::ChannelState, requests::Requests, subscriber::Packet};
use crate::{
    context::{AuditEvent, Context, RECORDER, ViewerId},
    control::Control,
    lanes::Lanes,
    viewers::{Viewer, Viewers},
};

/// What an audited request counts as against a viewer's input rate.
const AUDITED_REQUEST_BYTES: usize = 1000;
/// What the viewers without control may send together, in bytes per second, so that a crowd cannot overrun the node.
const SHARED_UPSTREAM_RATE: f64 = 256e3;
/// While the node has not acked this much of the viewers' data, only the holder of control may send more. Otherwise a
/// node on a slow link would get its input late.
const MAX_UNACKED_UPSTREAM_BYTES: u64 = 64 << 10;
/// Bulk messages have these two limits in place of the input rate.
const MAX_UNACKED_BULK_BYTES: u64 = 2 * Channel::BULK_WINDOW;
const MAX_UNACKED_BULK_MESSAGES: u64 = 256;
/// How long after the first audit entry that is dropped their count is logged.
const DROPPED_AUDIT_DELAY: Duration = Duration::from_secs(1);
/// In characters.
const MAX_AUDIT_ACTION_LENGTH: usize = 64;
const MAX_AUDIT_DETAIL_LENGTH: usize = 1024;

#[derive(Debug)]
pub(crate) struct Channels {
    by_id: BTreeMap<ChannelId, ChannelState>,
    /// `None` until the node has declared its channels on this connection.
    declared: Option<Vec<Channel>>,
    pub(crate) requests: Requests,
    /// As the node last said.
    allowed: Permissions,
    is_paused: bool,
    shared_upstream_limit: TokenBucket,
    /// What viewers have not acked of the last declaration's data. They get the next declaration only after that, since
    /// it could overtake the data and change what its channel numbers mean.
    stale_bytes: BTreeMap<ViewerId, u64>,
    audit_limit: TokenBucket,
    dropped_audit: Option<DroppedAudit>,
}

/// Audit entries beyond the limit, whose count has not been logged yet.
#[derive(Debug)]
struct DroppedAudit {
    count: u64,
    /// Of the first of them.
    viewer: ViewerId,
    channel: String,
    log_at: Duration,
}

fn audit_entry(channel: &str, action: &str, detail: &str) -> AuditEvent {
    let reason = format!("{channel}:{action:.MAX_AUDIT_ACTION_LENGTH$}");
    AuditEvent::Channel(AuditEntry { event: "channel", reason, detail: format!("{detail:.MAX_AUDIT_DETAIL_LENGTH$}") })
}

fn unknown_channel() -> Problem {
    Problem::invalid("The node has no such channel.", "Use one that it has declared.")
}

impl Channels {
    pub(crate) fn new() -> Self {
        let allowed = Permissions::default();
        let state = |(id, policy): (ChannelId, Policy)| (id, ChannelState::new(id, "", policy, id.is_offered(allowed)));
        Self {
            by_id: ChannelId::PREDECLARED.map(state).into(),
            declared: None,
            requests: Requests::default(),
            allowed,
            is_paused: false,
            shared_upstream_limit: TokenBucket::new(SHARED_UPSTREAM_RATE, SHARED_UPSTREAM_RATE),
            stale_bytes: BTreeMap::new(),
            audit_limit: TokenBucket::per_period(Channel::MAX_AUDIT_ENTRIES_PER_MINUTE, Duration::from_secs(60)),
            dropped_audit: None,
        }
    }

    fn declaration(&self, index: u32) -> Option<&Channel> {
        self.declared.as_ref()?.get(index as usize)
    }

    /// An error ends the node's connection.
    pub(crate) fn declare(
        &mut self,
        channels: Vec<Channel>,
        viewers: &Viewers,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        if self.declared.is_some() {
            return Err(Problem::violation("it declared its channels twice"));
        }
        Channel::check_list(&channels)
            .map_err(|problem| Problem::violation(problem.message().trim_end_matches('.')))?;
        for (channel, index) in channels.iter().zip(0..) {
            let id = ChannelId::Declared(index);
            self.by_id.insert(id, ChannelState::new(id, &channel.name, Policy::declared(channel), !self.is_paused));
        }
        self.declared = Some(channels);
        for viewer in viewers.ids() {
            self.send_declaration(viewer, cx);
        }
        Ok(())
    }

    /// The recorder is also subscribed to the recorded channels.
    pub(crate) fn send_declaration(&mut self, viewer: ViewerId, cx: &mut Context) {
        if self.stale_bytes.contains_key(&viewer) {
            return;
        }
        let Some(channels) = self.declared.clone().filter(|channels| !channels.is_empty()) else { return };
        let is_recorded = |channel: &Channel| channel.is_recorded && channel.scope.is_some();
        let recorded: Vec<u32> =
            (0..).zip(&channels).filter_map(|(index, channel)| is_recorded(channel).then_some(index)).collect();
        cx.send(viewer, Message::Channels { channels });
        if viewer == RECORDER {
            for index in recorded {
                self.subscribe(ChannelId::Declared(index), RECORDER, Rights::ALL, cx);
            }
        }
    }

    /// Without a check: each message is still held to its own scope.
    pub(crate) fn subscribe(&mut self, id: ChannelId, viewer: ViewerId, rights: Rights, cx: &mut Context) {
        if let Some(channel) = self.by_id.get_mut(&id) {
            channel.subscribe(viewer, rights, 0, self.allowed, cx);
        }
    }

    pub(crate) fn unsubscribe(&mut self, id: ChannelId, viewer: ViewerId) {
        if let Some(channel) = self.by_id.get_mut(&id) {
            channel.unsubscribe(viewer);
        }
    }

    /// Takes a viewer's own request to subscribe.
    pub(crate) fn on_subscribe(
        &mut self,
        id: ChannelId,
        viewer: &Viewer,
        history: u64,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let scope = match id {
            // The subscription was meant for the last declaration, and the viewer renews it with the next.
            ChannelId::Declared(_) if self.stale_bytes.contains_key(&viewer.who.id) => return Ok(()),
            ChannelId::Declared(index) => self.declaration(index).ok_or_else(unknown_channel)?.scope,
            _ => Some(Scope::Terminal),
        };
        self.check_scope(scope, viewer)?;
        if let Some(channel) = self.by_id.get_mut(&id) {
            channel.subscribe(viewer.who.id, viewer.access.rights, history, self.allowed, cx);
        }
        Ok(())
    }

    fn check_scope(&self, scope: Option<Scope>, viewer: &Viewer) -> Result<(), Problem> {
        match scope {
            Some(scope) if viewer.who.id == RECORDER || viewer.access.rights.covers(scope, self.allowed) => Ok(()),
            Some(scope) => Err(scope.missing()),
            None => Err(Problem::new(
                code::NOT_ALLOWED,
                "The relay does not know this channel's scope.",
                "Update the relay.",
            )),
        }
    }

    /// Whether a viewer has asked for a stream of messages, which counts as watching. A hidden page still follows the
    /// `Latest` channels, for their prompts.
    pub(crate) fn has_subscription(&self, viewer: ViewerId) -> bool {
        let is_stream = |policy: Policy| policy.is_acked && policy.delivery != Delivery::Latest;
        self.by_id.values().any(|channel| is_stream(channel.policy) && channel.subscribers.contains_key(&viewer))
    }

    /// The command of a viewer that `is_expected_back` may go on.
    pub(crate) fn remove_viewer(&mut self, viewer: ViewerId, is_expected_back: bool, cx: &mut Context) {
        self.requests.end(viewer, None, if is_expected_back { code::MOVED } else { "stopped" }.into(), cx);
        self.stale_bytes.remove(&viewer);
        for channel in self.by_id.values_mut() {
            channel.remove_viewer(viewer);
        }
    }

    /// Takes a ChannelData of the node's. An error ends the node's connection.
    pub(crate) fn on_node_data(
        &mut self,
        mut data: ChannelData,
        lanes: &mut Lanes,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let channel =
            self.declaration(data.channel).ok_or_else(|| Problem::violation("it sent on an undeclared channel"))?;
        let is_forwarded = matches!(channel.direction, Direction::ToViewers | Direction::Both)
            && channel.delivery != Delivery::Unknown;
        let snapshot_flags = ChannelData::SNAPSHOT_START | ChannelData::SNAPSHOT | ChannelData::SNAPSHOT_END;
        // A message that was superseded in the outbox would never be acked.
        data.flags =
            data.flags & snapshot_flags | ChannelData::flags_for(channel, data.data.len()) & !ChannelData::SUPERSEDES;
        let envelope = Envelope::declared(&data, channel.scope.filter(|_| is_forwarded));
        data.viewer = 0;
        self.publish(envelope, Message::ChannelData { message: data }, lanes, cx)
    }

    /// An error ends the node's connection.
    pub(crate) fn publish(
        &mut self,
        envelope: Envelope,
        mut message: Message,
        lanes: &mut Lanes,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        if let Some(request) = envelope.request {
            if self.requests.end(envelope.recipient, Some(request), message.reply_reason(), cx) {
                lanes.charge(envelope.recipient, with_headers(envelope.weight), cx.now);
                message.set_viewer(0);
                cx.send(envelope.recipient, message);
            }
        } else if let Some(channel) = self.by_id.get_mut(&envelope.channel) {
            channel.publish(Packet { envelope, message }, self.allowed, lanes, cx)?;
            channel.poll(lanes, cx);
        }
        Ok(())
    }

    pub(crate) fn on_ack(&mut self, id: ChannelId, viewer: ViewerId, bytes: u64, lanes: &mut Lanes, cx: &mut Context) {
        if let (ChannelId::Declared(_), Some(stale_bytes)) = (id, self.stale_bytes.get_mut(&viewer)) {
            *stale_bytes = stale_bytes.saturating_sub(bytes);
            if *stale_bytes == 0 {
                self.stale_bytes.remove(&viewer);
                self.send_declaration(viewer, cx);
            }
        } else if let Some(channel) = self.by_id.get_mut(&id) {
            channel.on_ack(viewer, bytes, lanes, cx);
        }
    }

    pub(crate) fn on_node_ack(&mut self, index: u32, bytes: u64) {
        if let Some(channel) = self.by_id.get_mut(&ChannelId::Declared(index)) {
            channel.unacked_upstream_bytes = channel.unacked_upstream_bytes.saturating_sub(bytes);
            channel.unacked_upstream_messages = channel.unacked_upstream_messages.saturating_sub(1);
        }
    }

    /// Takes a ChannelData of a viewer's.
    pub(crate) fn on_viewer_data(
        &mut self,
        viewer: &Viewer,
        data: ChannelData,
        control: &mut Control,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let id = viewer.who.id;
        if self.stale_bytes.contains_key(&id) {
            return Err(unknown_channel());
        }
        let channel = self.declaration(data.channel).ok_or_else(unknown_channel)?;
        if !matches!(channel.direction, Direction::ToNode | Direction::Both) {
            let message = format!("Only the node sends on the channel {}.", channel.name);
            return Err(Problem::new(code::NOT_ALLOWED, message, "Use another channel."));
        }
        self.check_scope(channel.scope, viewer)?;
        if channel.needs_control {
            control.check_holder(id)?;
        }
        let is_bulk = channel.priority == Priority::Bulk;
        let alike = self.by_id.values().filter(|channel| channel.policy.is_bulk == is_bulk);
        let unacked_bytes: u64 = alike.clone().map(|channel| channel.unacked_upstream_bytes).sum();
        let unacked_messages: u64 = alike.map(|channel| channel.unacked_upstream_messages).sum();
        let is_behind = if is_bulk {
            unacked_bytes >= MAX_UNACKED_BULK_BYTES || unacked_messages >= MAX_UNACKED_BULK_MESSAGES
        } else {
            control.charge_input(id, data.data.len(), cx.now)?;
            !control.is_held_by(id) && unacked_bytes >= MAX_UNACKED_UPSTREAM_BYTES
        };
        if is_behind {
            let message = "The node's link is behind with the viewers' messages.";
            return Err(Problem::new(code::INPUT_BUSY, message, "Send it again later."));
        }
        if !control.is_held_by(id) && !self.shared_upstream_limit.try_take(with_headers(data.weight()) as f64, cx.now) {
            let message = "The viewers together send too much to the node.";
            return Err(Problem::new(code::RATE_LIMITED, message, "Send it again later."));
        }
        if let Some(channel) = self.by_id.get_mut(&ChannelId::Declared(data.channel)) {
            // A Subscribe travels on another stream. If it came later, the node's answer would be lost.
            if is_bulk && !channel.subscribers.contains_key(&id) {
                channel.subscribe(id, viewer.access.rights, 0, self.allowed, cx);
            }
            channel.unacked_upstream_bytes += data.weight();
            channel.unacked_upstream_messages += 1;
        }
        let flags = if is_bulk { ChannelData::LOW_PRIORITY } else { 0 };
        cx.send_to_node(Message::ChannelData { message: ChannelData { viewer: id, flags, ..data } });
        Ok(())
    }

    /// Takes a viewer's message that the node is to answer. The viewer has passed [`Control::check_eligible`].
    pub(crate) fn on_request(
        &mut self,
        viewer: &Viewer,
        mut message: Message,
        control: &mut Control,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let id = viewer.who.id;
        let Some(request) = message.request() else { return Ok(()) };
        message.check_request(control.permissions_of(viewer))?;
        if request.needs_control {
            control.check_holder(id)?;
        }
        self.requests.check_idle(id)?;
        if request.audit.is_some() {
            control.charge_input(id, AUDITED_REQUEST_BYTES, cx.now)?;
        }
        self.requests.begin(id, request, cx);
        message.set_viewer(id);
        cx.send_to_node(message);
        Ok(())
    }

    /// Takes a ChannelAudit of the node's. An error ends the node's connection.
    pub(crate) fn on_audit(
        &mut self,
        index: u32,
        viewer: ViewerId,
        action: &str,
        detail: &str,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let channel = self.declaration(index).ok_or_else(|| Problem::violation("it audited an undeclared channel"))?;
        let channel = channel.name.clone();
        if self.audit_limit.try_take(1.0, cx.now) {
            cx.audit(viewer, audit_entry(&channel, action, detail));
            return Ok(());
        }
        let log_at = cx.now + DROPPED_AUDIT_DELAY;
        let dropped = self.dropped_audit.get_or_insert(DroppedAudit { count: 0, viewer, channel, log_at });
        dropped.count += 1;
        cx.tick_at(dropped.log_at);
        Ok(())
    }

    pub(crate) fn set_allowed(&mut self, allowed: Permissions) {
        self.allowed = allowed;
        for (id, channel) in &mut self.by_id {
            channel.is_enabled = !self.is_paused && id.is_offered(allowed);
        }
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.set_allowed(self.allowed);
        if is_paused {
            for channel in self.by_id.values_mut() {
                channel.restart_subscribers();
            }
        }
    }

    /// Gives every subscriber the retained messages, as after a pause.
    pub(crate) fn replay_all(&mut self, cx: &mut Context) {
        for channel in self.by_id.values_mut() {
            for viewer in channel.subscribers.keys().copied().collect::<Vec<_>>() {
                channel.replay_to(viewer, self.allowed, cx);
            }
        }
    }

    /// Subscriptions to predeclared channels outlast the node.
    pub(crate) fn on_node_left(&mut self, viewers: &Viewers, lanes: &mut Lanes, cx: &mut Context) {
        for (_, channel) in self.by_id.extract_if(.., |id, _| matches!(id, ChannelId::Declared(_))) {
            for (viewer, bytes) in channel.unacked_bytes() {
                *self.stale_bytes.entry(viewer).or_default() += bytes;
            }
        }
        if self.declared.take().is_some_and(|channels| !channels.is_empty()) {
            viewers.broadcast(&Message::Channels { channels: Vec::new() }, cx);
        }
        for channel in self.by_id.values_mut() {
            for Packet { envelope, message } in channel.retained.clone() {
                if let Some(message) = message.after_node_left() {
                    // Only a snapshot can fail, and a retained message is none.
                    _ = channel.publish(Packet { envelope, message }, self.allowed, lanes, cx);
                }
            }
            channel.on_node_left();
        }
        self.set_allowed(Permissions::default());
    }

    /// Sends what has become due.
    pub(crate) fn poll(&mut self, lanes: &mut Lanes, cx: &mut Context) {
        for channel in self.by_id.values_mut() {
            channel.poll(lanes, cx);
        }
        if let Some(dropped) = self.dropped_audit.take_if(|dropped| dropped.log_at <= cx.now) {
            cx.audit(dropped.viewer, audit_entry(&dropped.channel, "dropped", &dropped.count.to_string()));
        }
        cx.tick_at(self.dropped_audit.as_ref().map(|dropped| dropped.log_at));
    }

    #[cfg(test)]
    pub(crate) fn waiting_bytes(&self, id: ChannelId, viewer: ViewerId) -> u64 {
        self.by_id[&id].subscribers[&viewer].queue.waiting_bytes()
    }
}
