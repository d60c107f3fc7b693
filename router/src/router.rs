//! Hands each event to the parts that it concerns.

use std::time::Duration;

use framewire_protocol::{
    Ack, ChannelId, ControlEnd, Envelope, Message, Monitor, Participant, Permissions, Problem, Role, Scope, capability,
    code,
};

use crate::{
    channels::Channels,
    context::{AuditEvent, Context, Peer, RECORDER, ViewerId},
    control::Control,
    lanes::{Lanes, Presets, ViewerLimits},
    lobby::{Guest, Lobby},
    node::{NodeState, Silence},
    report::{NodeReport, ViewerReport},
    viewers::{Access, Viewer, Viewers},
};

/// Of a message of the node's that is copied for each viewer, and has no limit of its own.
const MAX_BROADCAST_BYTES: usize = 64 << 10;
const MAX_LISTED_VIEWERS: usize = 64;

#[derive(Debug)]
pub struct Router {
    node: NodeState,
    pub(crate) viewers: Viewers,
    pub(crate) lanes: Lanes,
    lobby: Lobby,
    control: Control,
    pub(crate) channels: Channels,
    cx: Context,
}

fn unexpected(message: &Message) -> Problem {
    Problem::violation(format_args!("{} came out of turn", message.name()))
}

/// Output and timers.
impl Router {
    /// `absence` is why the node is not connected.
    pub fn new(name: &str, presets: Presets, absence: Problem) -> Self {
        Self {
            node: NodeState::new(name, absence),
            viewers: Viewers::default(),
            lanes: Lanes::new(presets),
            lobby: Lobby::default(),
            control: Control::default(),
            channels: Channels::new(),
            cx: Context::default(),
        }
    }

    pub fn drain_messages(&mut self) -> impl Iterator<Item = (Peer, Message)> {
        self.cx.messages.drain(..)
    }

    pub fn drain_audit_events(&mut self) -> impl Iterator<Item = (ViewerId, AuditEvent)> {
        self.cx.audit_events.drain(..)
    }

    /// When [`Router::tick`] is next needed.
    pub fn next_tick(&self) -> Option<Duration> {
        self.cx.next_tick
    }

    /// Does what has become due. An error ends the node's connection.
    pub fn tick(&mut self, now: Duration) -> Result<(), Problem> {
        if self.cx.next_tick.is_none_or(|next| next > now) {
            return Ok(());
        }
        self.cx.now = now;
        self.cx.next_tick = None;
        while let Some(silence) = self.node.poll_silence(now)? {
            match silence {
                Silence::Stalled => self.broadcast_status(),
                Silence::NeedsRefresh => self.lanes.refresh_all(&mut self.cx),
            }
        }
        if self.control.reserved_until().is_some_and(|until| until <= now) {
            self.control.end_reservation(ControlEnd::Disconnected, self.node.is_connected(), &mut self.cx);
        }
        self.poll_lobby();
        self.lanes.tick(&mut self.cx);
        self.channels.poll(&mut self.lanes, &mut self.cx);
        self.cx.tick_at(self.control.reserved_until());
        self.cx.tick_at(self.node.next_timeout());
        Ok(())
    }

    fn poll_lobby(&mut self) {
        if self.node.is_connected() {
            self.lobby.poll(&mut self.cx);
        }
    }

    fn broadcast_status(&mut self) {
        let status = self.node.shown_status();
        for viewer in self.viewers.iter() {
            self.cx.send(viewer.who.id, viewer.status_message(&status, self.control.allowed()));
        }
    }

    /// The viewers that take a picture or a channel. The recorder does not count.
    fn audience(&self) -> impl Iterator<Item = ViewerId> {
        let is_watching = |id| self.lanes.is_watching(id) || self.channels.has_subscription(id);
        self.viewers.ids().filter(move |&id| !self.node.is_paused && id != RECORDER && is_watching(id))
    }

    fn update_audience(&mut self) {
        if self.node.is_connected() {
            self.viewers.set_audience(self.audience().collect(), &mut self.cx);
        }
    }
}

/// The node.
impl Router {
    pub fn node_joined(&mut self, now: Duration) {
        self.cx.now = now;
        self.node.connect(&mut self.cx);
        if self.is_recorded() {
            self.cx.send_to_node(Message::Recording { is_on: true });
        }
        for viewer in self.viewers.iter() {
            viewer.announce(&mut self.cx);
        }
        self.lobby.ask_again(now);
        self.poll_lobby();
        self.update_audience();
    }

    /// Returns the reason as viewers get it.
    pub fn node_left(&mut self, reason: &Problem, now: Duration) -> Problem {
        self.cx.now = now;
        let problem = self.node.disconnect(reason);
        self.viewers.forget_audience();
        self.lanes.on_node_left(&mut self.cx);
        for (viewer, request) in self.channels.requests.pending() {
            self.on_outcome(viewer, request, Some(problem.clone()), true);
        }
        self.channels.on_node_left(&self.viewers, &mut self.lanes, &mut self.cx);
        let has_ended = reason.code() == code::SHARE_ENDED;
        self.control.on_node_left(has_ended, &self.viewers, &mut self.cx);
        if has_ended {
            self.lobby.on_share_ended();
        }
        self.broadcast_status();
        self.lobby.broadcast(&self.node.shown_status(), &mut self.cx);
        self.cx.messages.retain(|(peer, _)| *peer != Peer::Node);
        problem
    }

    /// An error ends the node's connection.
    pub fn on_node_message(&mut self, message: Message, now: Duration) -> Result<(), Problem> {
        self.cx.now = now;
        let has_own_limit =
            matches!(message, Message::Update { .. } | Message::PointerShape { .. } | Message::Terminal { .. });
        if !has_own_limit && message.heap_bytes() > MAX_BROADCAST_BYTES {
            return Err(Problem::violation(format_args!(
                "{} is longer than {MAX_BROADCAST_BYTES} bytes",
                message.name()
            )));
        }
        match message {
            Message::Update { update } => {
                self.lanes.check_update(&update)?;
                self.mark_node_alive();
                self.lanes.on_update(update, &mut self.cx);
            }
            Message::LaneInfo { lane, .. } => self.lanes.on_lane_info(lane, message, &mut self.cx),
            Message::LaneFenceReached { lane, id, exact } => self.lanes.on_fence_reached(lane, id, exact, &mut self.cx),
            Message::Merged { lane, into } => self.lanes.on_merged(lane, into, &mut self.cx),
            Message::Heartbeat { round_trip } => {
                self.lanes.set_node_round_trip(Duration::from_micros(round_trip));
                self.cx.send_to_node(Message::Heartbeat { round_trip: 0 });
                self.mark_node_alive();
            }
            Message::Monitors { ref monitors, .. } => {
                monitors.iter().try_for_each(Monitor::check_size).map_err(Problem::violation)?;
                let monitors = monitors.clone();
                self.node.set_status(message, &mut self.cx);
                self.broadcast_status();
                self.lanes.set_monitors(monitors, &mut self.cx);
            }
            Message::Problem { .. } => {
                self.node.set_status(message, &mut self.cx);
                self.broadcast_status();
            }
            Message::Capabilities { .. } => {
                self.viewers.broadcast(&message, &mut self.cx);
                self.node.capabilities = Some(message);
            }
            Message::Control { state } => {
                self.channels.set_allowed(state.allowed);
                self.control.on_state(state, &self.viewers, &mut self.cx);
                self.channels.poll(&mut self.lanes, &mut self.cx);
            }
            Message::Outcome { id, problem, is_partial, to } => self.on_outcome(to, id, problem, is_partial),
            Message::Admit { viewer } => self.admit(viewer),
            Message::Reservation { .. } if self.node.is_paused => {}
            Message::Reservation { holder, link, session_key } => {
                self.control.restore_reservation(holder, link, session_key, &self.viewers, &mut self.cx);
            }
            other => self.on_node_channel_message(other)?,
        }
        Ok(())
    }

    fn on_node_channel_message(&mut self, message: Message) -> Result<(), Problem> {
        match message {
            Message::Channels { channels } => {
                self.channels.declare(channels, &self.viewers, &mut self.cx)?;
                // The node waits for this, since its data could overtake the declaration on the other stream.
                self.cx.send_to_node(Message::Capabilities { names: vec![capability::CHANNELS.into()] });
                self.channels.poll(&mut self.lanes, &mut self.cx);
                Ok(())
            }
            Message::ChannelData { message } => self.channels.on_node_data(message, &mut self.lanes, &mut self.cx),
            Message::ChannelAck { channel, bytes } => {
                self.channels.on_node_ack(channel, bytes);
                Ok(())
            }
            Message::ChannelAudit { channel, viewer, action, detail } => {
                self.channels.on_audit(channel, viewer, &action, &detail, &mut self.cx)
            }
            other => {
                let envelope = Envelope::predeclared(&other).ok_or_else(|| unexpected(&other))?;
                if envelope.channel == ChannelId::Activity {
                    self.control.on_task_stage(envelope.key, other.approval(), envelope.scope);
                }
                self.channels.publish(envelope, other, &mut self.lanes, &mut self.cx)
            }
        }
    }

    fn mark_node_alive(&mut self) {
        if self.node.mark_alive(&mut self.cx) {
            self.broadcast_status();
        }
    }

    fn on_outcome(&mut self, to: ViewerId, id: u32, problem: Option<Problem>, is_partial: bool) {
        if let Some(problem) = &problem {
            self.channels.requests.end(to, Some(id), problem.code().into(), &mut self.cx);
        }
        self.control.send_outcome(to, id, problem, is_partial, &mut self.cx);
    }

    /// When the node last showed that it works. `None` while it is away.
    pub fn node_heard_at(&self) -> Option<Duration> {
        self.node.heard_at()
    }

    /// Has a node that sends no heartbeats of its own send one. Returns whether it is such a node.
    pub fn ping_dormant_node(&mut self) -> bool {
        let is_dormant = self.node.is_connected() && self.node.is_dormant();
        if is_dormant {
            self.cx.send_to_node(Message::Heartbeat { round_trip: 0 });
        }
        is_dormant
    }

    /// Why there is no current picture.
    pub fn problem(&self) -> Option<Problem> {
        self.node.problem()
    }

    /// As the node last said.
    pub fn allowed(&self) -> Permissions {
        self.control.allowed()
    }

    pub fn report_node(&self) -> NodeReport {
        NodeReport {
            problem: self.problem(),
            round_trip: self.lanes.node_round_trip(),
            presets: self.lanes.lane_presets(),
        }
    }

    pub fn set_paused(&mut self, is_paused: bool, now: Duration) {
        if self.node.is_paused == is_paused {
            return;
        }
        self.cx.now = now;
        self.node.is_paused = is_paused;
        self.lanes.set_paused(is_paused, &mut self.cx);
        self.channels.set_paused(is_paused);
        if is_paused {
            self.control.end_reservation(ControlEnd::Revoked, self.node.is_connected(), &mut self.cx);
            for id in self.viewers.ids() {
                self.control.dismiss(id, ControlEnd::Revoked, &mut self.cx);
            }
        }
        self.broadcast_status();
        self.update_audience();
        self.channels.replay_all(&mut self.cx);
        self.channels.poll(&mut self.lanes, &mut self.cx);
        self.lanes.serve_all(&mut self.cx);
    }
}

/// Viewers.
impl Router {
    pub fn viewer_joined(&mut self, who: Participant, access: Access, limits: ViewerLimits, now: Duration) {
        self.cx.now = now;
        let viewer = Viewer { who, access };
        if !viewer.access.details.is_waiting {
            return self.add_viewer(viewer, limits);
        }
        if !self.node.is_connected() {
            self.cx.send(viewer.who.id, self.node.shown_status());
        }
        self.lobby.add(viewer, limits, &mut self.cx);
    }

    fn admit(&mut self, id: ViewerId) {
        let Some(Guest { viewer, limits, session_key, attach_terminal, .. }) = self.lobby.admit(id) else { return };
        self.add_viewer(viewer, limits);
        if let Some(viewer) = self.viewers.get(id) {
            self.control.on_session_key(viewer, session_key, &self.viewers, &mut self.cx);
        }
        if let Some(message) = attach_terminal {
            // Only a kind that is not for viewers is an error.
            _ = self.on_viewer_message(id, message, self.cx.now);
        }
    }

    /// Everything else that a waiting viewer sends is dropped.
    fn on_guest_message(&mut self, id: ViewerId, message: Message) {
        match message {
            Message::Heartbeat { .. } => self.cx.send(id, Message::Heartbeat { round_trip: 0 }),
            Message::Session { key } => {
                if self.lobby.on_session_key(id, key, self.cx.now) {
                    self.admit(id);
                }
                self.poll_lobby();
            }
            Message::AttachTerminal { .. } => {
                if let Some(guest) = self.lobby.get_mut(id) {
                    guest.attach_terminal = Some(message);
                }
            }
            _ => {}
        }
    }

    fn add_viewer(&mut self, viewer: Viewer, limits: ViewerLimits) {
        let id = viewer.who.id;
        self.lanes.add_viewer(id, limits, self.cx.now);
        // Before the status, so that a viewer knows of a terminal when it hears that there is no monitor.
        self.control.add_viewer(&viewer, &mut self.cx);
        if let Some(capabilities) = &self.node.capabilities {
            self.cx.send(id, capabilities.clone());
        }
        if id != RECORDER {
            self.cx.send(id, Message::OwnName { name: viewer.who.name.clone() });
        }
        self.channels.send_declaration(id, &mut self.cx);
        if id == RECORDER || self.is_recorded() {
            self.cx.send(id, Message::Recording { is_on: true });
        }
        self.cx.send(id, viewer.status_message(&self.node.shown_status(), self.control.allowed()));
        self.channels.subscribe(ChannelId::Activity, id, viewer.access.rights, &mut self.cx);
        if self.node.is_connected() {
            viewer.announce(&mut self.cx);
        }
        self.viewers.insert(viewer);
    }

    /// `ControlEnd::SessionEnded` is for a viewer that has left through no doing of its own, and is expected back.
    pub fn viewer_left(&mut self, id: ViewerId, reason: ControlEnd, now: Duration) {
        self.cx.now = now;
        if self.lobby.remove(id, reason == ControlEnd::Revoked) && self.node.is_connected() {
            self.cx.send_to_node(Message::ViewerLeft { viewer: id });
        }
        let Some(viewer) = self.viewers.get(id) else { return };
        // A running command must end with its connection, and only the end of control stops it.
        let is_idle_person = viewer.who.role == Role::Controller && !self.channels.requests.is_pending(id);
        let may_reserve = reason == ControlEnd::SessionEnded || reason == ControlEnd::Disconnected && is_idle_person;
        self.channels.remove_viewer(id, reason == ControlEnd::SessionEnded, &mut self.cx);
        self.control.remove_viewer(viewer, reason, may_reserve, &mut self.cx);
        if id != RECORDER && self.node.is_connected() {
            self.cx.send_to_node(Message::ViewerLeft { viewer: id });
        }
        self.lanes.remove_viewer(id, &mut self.cx);
        self.viewers.remove(id);
        self.channels.poll(&mut self.lanes, &mut self.cx);
        self.update_audience();
    }

    /// An error ends the viewer's connection.
    pub fn on_viewer_message(&mut self, id: ViewerId, message: Message, now: Duration) -> Result<(), Problem> {
        self.cx.now = now;
        if self.lobby.get_mut(id).is_some() {
            self.on_guest_message(id, message);
            return Ok(());
        }
        self.lanes.observe_first_reply(id, now);
        let is_input = matches!(message, Message::Input { .. });
        match message {
            Message::Ack { monitor, count, held, deferred } => {
                let [held, deferred] = [held, deferred].map(Duration::from_micros);
                self.lanes.on_ack(id, Ack { monitor, count, held, deferred }, now)?;
            }
            Message::Watch { monitor, preset, codecs } => self.on_watch(id, monitor, &preset, codecs)?,
            Message::Unwatch { monitor } => {
                self.lanes.on_unwatch(id, monitor, &mut self.cx);
                if !self.lanes.is_watching(id) {
                    self.channels.unsubscribe(ChannelId::Cursor, id);
                }
                self.update_audience();
            }
            Message::Fence { monitor, id: fence } => self.lanes.on_fence(id, monitor, fence, &mut self.cx),
            Message::Refresh { monitor } => self.lanes.on_refresh(id, monitor, &mut self.cx),
            Message::Heartbeat { .. } => self.cx.send(id, Message::Heartbeat { round_trip: 0 }),
            Message::StatsRequest { monitor } => self.send_stats(id, monitor),
            Message::Subscribe { channel, is_on, history } => {
                self.on_subscribe(id, ChannelId::Declared(channel), is_on, history)
            }
            Message::AttachTerminal { is_on, .. } => self.on_subscribe(id, ChannelId::Terminal, is_on, u64::MAX),
            Message::ChannelAck { channel, bytes } => {
                self.channels.on_ack(ChannelId::Declared(channel), id, bytes, &mut self.lanes, &mut self.cx);
            }
            Message::TerminalAck { bytes } => {
                self.channels.on_ack(ChannelId::Terminal, id, bytes, &mut self.lanes, &mut self.cx)
            }
            other => self.on_message_for_node(id, other)?,
        }
        // Input is frequent, and changes nothing about a viewer's picture.
        if !is_input {
            self.lanes.serve(id, &mut self.cx);
        }
        Ok(())
    }

    fn on_watch(&mut self, id: ViewerId, monitor: u32, preset: &str, codecs: u32) -> Result<(), Problem> {
        let Some(rights) = self.viewers.get(id).map(|viewer| viewer.access.rights) else { return Ok(()) };
        if !rights.has(Scope::Picture) {
            self.cx.refuse(id, Scope::Picture.missing());
            return Ok(());
        }
        self.lanes.on_watch(id, monitor, preset, codecs, &mut self.cx)?;
        self.channels.subscribe(ChannelId::Cursor, id, rights, &mut self.cx);
        self.update_audience();
        Ok(())
    }

    fn on_subscribe(&mut self, id: ViewerId, channel: ChannelId, is_on: bool, history: u64) {
        let Some(viewer) = self.viewers.get(id) else { return };
        if !is_on {
            self.channels.unsubscribe(channel, id);
        } else if let Err(problem) = self.channels.on_subscribe(channel, viewer, history, &mut self.cx) {
            self.cx.refuse(id, problem);
        }
        self.update_audience();
        self.channels.poll(&mut self.lanes, &mut self.cx);
    }

    fn on_message_for_node(&mut self, id: ViewerId, message: Message) -> Result<(), Problem> {
        let Self { node, viewers, control, channels, cx, .. } = self;
        let Some(viewer) = viewers.get(id) else { return Ok(()) };
        let eligibility = control.check_eligible(viewer, node.check_reachable());
        match message {
            Message::Input { id: input, inputs, .. } => control.on_input(viewer, eligibility, input, inputs, cx),
            Message::ControlRequest { request, .. } => {
                if let Err(problem) = eligibility.and_then(|()| control.on_request(viewer, request, viewers, cx)) {
                    control.send_outcome(id, 0, Some(problem), false, cx);
                }
            }
            Message::Session { key } => control.on_session_key(viewer, key, viewers, cx),
            Message::Leave {} => control.dismiss(id, ControlEnd::Disconnected, cx),
            Message::ChannelData { message } => {
                if let Err(problem) =
                    node.check_reachable().and_then(|()| channels.on_viewer_data(viewer, message, control, cx))
                {
                    control.send_outcome(id, 0, Some(problem), false, cx);
                }
            }
            other => {
                let request = other.request().ok_or_else(|| unexpected(&other))?.id;
                if let Err(problem) = eligibility.and_then(|()| channels.on_request(viewer, other, control, cx)) {
                    control.send_outcome(id, request, Some(problem), false, cx);
                }
            }
        }
        Ok(())
    }

    fn send_stats(&mut self, id: ViewerId, monitor: u32) {
        let report = self.report_viewer(id, self.cx.now);
        let [delay, round_trip] = [report.delay, report.round_trip].map(|time| time.as_micros() as u64);
        let viewers = self.audience().count() as u32;
        if self.viewers.get(id).is_some_and(|viewer| viewer.access.rights.has(Scope::Viewers)) {
            let listed = self.audience().take(MAX_LISTED_VIEWERS).filter_map(|id| self.viewers.get(id));
            let names = listed.map(|viewer| viewer.who.name.clone()).collect();
            self.cx.send(id, Message::ViewerNames { names });
        }
        self.cx.send(id, Message::Stats { monitor, delay, round_trip, viewers });
    }

    /// Tells a viewer what came of its input or request with this `id`.
    pub fn send_outcome(&mut self, to: ViewerId, id: u32, problem: Option<Problem>, is_partial: bool, now: Duration) {
        self.cx.now = now;
        self.control.send_outcome(to, id, problem, is_partial, &mut self.cx);
    }

    /// The viewer's link was replaced by one of this series.
    pub fn set_link(&mut self, id: ViewerId, link: &str) {
        self.viewers.set_link(id, link);
        self.lobby.set_link(id, link);
    }

    pub fn set_limits(&mut self, id: ViewerId, limits: ViewerLimits, now: Duration) {
        self.cx.now = now;
        match self.lobby.get_mut(id) {
            Some(guest) => guest.limits = limits,
            None => self.lanes.set_limits(id, limits, &mut self.cx),
        }
    }

    /// Fails for an ack of updates that are still `unsent`. That would get a viewer ever more, which the relay would have to keep.
    pub fn check_ack(&self, id: ViewerId, count: u32, unsent: usize) -> Result<(), Problem> {
        self.lanes.check_ack(id, count, unsent)
    }

    /// Fails for a viewer that has stopped acking its updates, unless it has control. Returns how soon to check again.
    pub fn check_reading(&self, id: ViewerId, now: Duration) -> Result<Duration, Problem> {
        self.lanes.check_ack_timeout(id, self.control.is_held_by(id), now)
    }

    pub fn report_viewer(&self, id: ViewerId, now: Duration) -> ViewerReport {
        self.lanes.report(id, now)
    }
}

/// The recorder, which is one more viewer.
impl Router {
    fn is_recorded(&self) -> bool {
        self.viewers.get(RECORDER).is_some()
    }

    pub fn recorder_joined(&mut self, now: Duration) {
        self.announce_recording(true);
        let who = Participant::new(RECORDER, String::new(), Role::Viewer);
        self.viewer_joined(who, Access::unlimited(), ViewerLimits::default(), now);
        self.channels.poll(&mut self.lanes, &mut self.cx);
    }

    pub fn recorder_left(&mut self, now: Duration) {
        self.viewer_left(RECORDER, ControlEnd::Disconnected, now);
        self.announce_recording(false);
    }

    fn announce_recording(&mut self, is_on: bool) {
        self.viewers.broadcast(&Message::Recording { is_on }, &mut self.cx);
        if self.node.is_connected() {
            self.cx.send_to_node(Message::Recording { is_on });
        }
    }
}
