//! A proxy's connections: to the relay, and to the node that is attached.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use framewire_protocol::{ChannelData, ControlState, Message};
use framewire_transport::{Connection, Failover, Sender};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, sleep_until, timeout},
};

use crate::{
    Link, Problem,
    backoff::Backoff,
    code,
    node::{
        channel::ChannelSet,
        dial::join,
        links::{LinkRenewer, Links, Renewed},
        options::NodeOptions,
        roster::Roster,
    },
};

/// Of those that wait for a connection. The oldest are dropped.
const MAX_AUDIT_ENTRIES: usize = 256;
const LEAVE_TIMEOUT: Duration = Duration::from_secs(1);

/// What a [`Proxy`](super::Proxy) reports.
#[derive(Debug)]
pub enum ProxyEvent {
    /// A connection to the relay has ended. What was known of its viewers no longer holds.
    Disconnected,
    /// Viewers now get the attached node's picture.
    Live,
    /// How many people watch, not counting agents.
    People(u32),
    /// The viewer with this id has left.
    ViewerLeft(u64),
    /// The node's own link, with a token that lasts longer.
    Renewed(Box<Link>),
    /// The relay will not have it again.
    Ended(Problem),
}

pub(super) enum Command {
    Attach(Box<Connection>),
    Detach(Problem),
    Audit(&'static str, String),
    Links(Duration, oneshot::Sender<Links>),
    AwaitRelay(oneshot::Sender<()>),
    Stop { reason: Problem, ends_links: bool },
}

/// Why a connection to the relay is given up.
enum Ending {
    /// A node was attached or detached.
    Handover,
    Lost(Problem),
    Stop {
        reason: Problem,
        ends_links: bool,
    },
}

pub(super) struct Session {
    failover: Failover,
    options: NodeOptions,
    links: LinkRenewer,
    channels: ChannelSet,
    roster: Arc<Roster>,
    absence: Problem,
    events: mpsc::UnboundedSender<ProxyEvent>,
    node: Option<Box<Connection>>,
    /// Each with its lifetime. The relay is asked for the first one's links.
    link_requests: VecDeque<(Duration, oneshot::Sender<Links>)>,
    awaiting_relay: Vec<oneshot::Sender<()>>,
    audit_entries: VecDeque<(&'static str, String)>,
    /// Whether this connection's permissions and channels are declared, which links and audit entries depend on.
    is_declared: bool,
    /// Whether the relay is to answer a heartbeat of the proxy's own.
    awaits_heartbeat: bool,
}

fn channel_of(message: &mut Message) -> Option<&mut u32> {
    match message {
        Message::ChannelData { message: ChannelData { channel, .. } }
        | Message::ChannelAck { channel, .. }
        | Message::ChannelAudit { channel, .. }
        | Message::Subscribe { channel, .. } => Some(channel),
        _ => None,
    }
}

/// Tells the relay why, after all that is queued, and waits until it has let go of the node's name.
async fn leave(mut relay: Connection, reason: Problem) {
    relay.sender().send(Message::Problem { problem: reason, fatal: true });
    _ = timeout(LEAVE_TIMEOUT, async { while relay.receive().await.is_ok() {} }).await;
}

impl Session {
    pub(super) fn new(
        options: NodeOptions,
        failover: Failover,
        links: LinkRenewer,
        channels: ChannelSet,
        roster: Arc<Roster>,
        absence: Problem,
        events: mpsc::UnboundedSender<ProxyEvent>,
    ) -> Self {
        Self {
            options,
            failover,
            links,
            channels,
            roster,
            absence,
            events,
            node: None,
            link_requests: VecDeque::new(),
            awaiting_relay: Vec::new(),
            audit_entries: VecDeque::new(),
            is_declared: false,
            awaits_heartbeat: false,
        }
    }

    fn report(&self, event: ProxyEvent) {
        _ = self.events.send(event);
    }

    pub(super) async fn run(mut self, mut first: Option<Connection>, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut backoff = Backoff::default();
        loop {
            let joined = match first.take() {
                Some(relay) => Ok(relay),
                None => join(&self.links.own, &self.options, &self.failover).await,
            };
            let ending = match joined {
                Ok(mut relay) => {
                    backoff.reset();
                    let ending = self.serve(&mut relay, &mut commands).await;
                    self.disconnect(relay, &ending).await;
                    ending
                }
                Err(problem) => Ending::Lost(problem),
            };
            let problem = match ending {
                Ending::Handover => continue,
                Ending::Stop { .. } => return,
                Ending::Lost(problem) if problem.is_permanent() => return self.report(ProxyEvent::Ended(problem)),
                Ending::Lost(problem) => problem,
            };
            tracing::info!("{} has no connection to the relay: {problem}", self.links.own.node());
            // The node connects again, and starts afresh.
            self.node = None;
            if problem.code() == code::MOVED {
                continue;
            }
            let mut pause = std::pin::pin!(sleep(backoff.next()));
            loop {
                tokio::select! {
                    () = &mut pause => break,
                    command = commands.recv() => if let Some(Ending::Stop { .. }) = self.on_command(command, None) { return },
                }
            }
        }
    }

    async fn disconnect(&mut self, relay: Connection, ending: &Ending) {
        self.is_declared = false;
        self.channels.disconnected();
        self.roster.clear();
        self.report(ProxyEvent::Disconnected);
        match ending {
            Ending::Lost(_) => {}
            Ending::Handover => leave(relay, self.absence.clone()).await,
            Ending::Stop { reason, ends_links } => {
                leave(relay, reason.clone()).await;
                // Series are declared only at the start of a connection.
                if *ends_links && let Ok(relay) = join(&self.links.own, &self.options, &self.failover).await {
                    relay.sender().send(Message::DeclareLinks { series: Vec::new(), are_kept: false });
                    leave(relay, reason.clone()).await;
                }
            }
        }
    }

    async fn serve(&mut self, relay: &mut Connection, commands: &mut mpsc::UnboundedReceiver<Command>) -> Ending {
        let sender = relay.sender().clone();
        sender.send(self.links.series.declaration());
        self.links.connected();
        self.awaits_heartbeat = false;
        if let Some(node) = &self.node {
            let name = self.links.own.node().into();
            node.sender().send(Message::Welcome { node: name, expires: 0, presets: Vec::new(), id: relay.id() });
        } else {
            let mut state = ControlState::default();
            state.allowed = self.options.allow;
            sender.send(Message::Control { state });
            self.channels.connected(&sender);
            sender.send(Message::Problem { problem: self.absence.clone(), fatal: false });
            self.is_declared = true;
        }
        loop {
            if self.is_declared {
                for reply in self.awaiting_relay.drain(..) {
                    _ = reply.send(());
                }
                for (action, detail) in self.audit_entries.drain(..) {
                    sender.send(Message::ChannelAudit { channel: 0, viewer: 0, action: action.into(), detail });
                }
            }
            let request_at = self.links.next_request_at().filter(|_| self.is_declared);
            let ending = tokio::select! {
                message = relay.receive() => match message {
                    Ok(message) => {
                        self.on_relay_message(message, &sender);
                        None
                    }
                    // What the node sent is not the proxy's fault, and no reason to give up.
                    Err(problem) if self.node.is_some() && problem.code() == code::PROTOCOL_VIOLATION => {
                        Some(Ending::Lost(Problem::lost(problem)))
                    }
                    Err(problem) => Some(Ending::Lost(problem)),
                },
                Some(message) = async { Some(self.node.as_mut()?.receive().await) } => match message {
                    Ok(message) => {
                        self.on_node_message(message, &sender);
                        None
                    }
                    Err(_) => self.node.take().map(|_| Ending::Handover),
                },
                command = commands.recv() => self.on_command(command, Some(&sender)),
                Some(()) = async { sleep_until(request_at?).await; Some(()) } => {
                    for request in self.links.take_requests() {
                        sender.send(request);
                    }
                    None
                }
            };
            if let Some(ending) = ending {
                return ending;
            }
        }
    }

    fn on_command(&mut self, command: Option<Command>, relay: Option<&Sender>) -> Option<Ending> {
        match command {
            None => return Some(Ending::Stop { reason: self.absence.clone(), ends_links: false }),
            Some(Command::Stop { reason, ends_links }) => return Some(Ending::Stop { reason, ends_links }),
            Some(Command::Attach(node)) => {
                self.node = Some(node);
                return Some(Ending::Handover);
            }
            Some(Command::Detach(absence)) => {
                self.absence = absence.clone();
                if self.node.take().is_some() {
                    return Some(Ending::Handover);
                }
                relay?.send(Message::Problem { problem: absence, fatal: false });
            }
            Some(Command::Audit(action, detail)) => {
                if self.audit_entries.len() == MAX_AUDIT_ENTRIES {
                    self.audit_entries.pop_front();
                }
                self.audit_entries.push_back((action, detail));
            }
            Some(Command::Links(lifetime, reply)) => {
                self.link_requests.push_back((lifetime, reply));
                if self.link_requests.len() == 1 {
                    self.links.schedule_links(Some(lifetime));
                }
            }
            Some(Command::AwaitRelay(reply)) => {
                self.awaiting_relay.retain(|earlier| !earlier.is_closed());
                self.awaiting_relay.push(reply);
            }
        }
        None
    }

    fn on_node_message(&mut self, mut message: Message, relay: &Sender) {
        if let Some(channel) = channel_of(&mut message) {
            *channel = channel.saturating_add(self.options.channels.len() as u32);
        }
        match message {
            Message::DeclareLinks { .. } | Message::LinkRequest { .. } | Message::RemoveViewer { .. } => {}
            Message::Channels { channels } => {
                self.channels.connected_with(relay, channels);
                self.is_declared = true;
            }
            Message::Monitors { .. } => {
                relay.send(message);
                self.report(ProxyEvent::Live);
            }
            // Entries about the node itself are the proxy's alone.
            Message::ChannelAudit { viewer: 0, .. } => {}
            other => relay.send(other),
        }
    }

    fn on_relay_message(&mut self, mut message: Message, relay: &Sender) {
        let own_channels = self.options.channels.len() as u32;
        match channel_of(&mut message) {
            Some(channel) if *channel < own_channels => return self.on_channel_message(message, relay),
            Some(channel) => *channel -= own_channels,
            None => {}
        }
        match &message {
            Message::LinkGrant { role, token, expires, seconds } => {
                let renewed = self.links.granted(*role, token.clone(), *expires, *seconds);
                return self.on_renewal(renewed);
            }
            Message::Capabilities { names } => self.channels.on_capabilities(names),
            Message::Audience { people, .. } => self.report(ProxyEvent::People(*people)),
            Message::ViewerJoined { viewer, details } => self.roster.add(viewer.clone(), details.clone()),
            Message::ViewerLeft { viewer } => {
                self.roster.remove(*viewer);
                self.report(ProxyEvent::ViewerLeft(*viewer));
            }
            _ => {}
        }
        match &self.node {
            Some(node) => node.sender().send(message),
            None => self.answer_in_absence(&message, relay),
        }
    }

    fn answer_in_absence(&mut self, message: &Message, relay: &Sender) {
        let refusal = |id, to| Message::Outcome { id, problem: Some(self.absence.clone()), is_partial: false, to };
        match message {
            Message::ControlRequest { from: Some(from), .. } => relay.send(refusal(0, from.id)),
            Message::Input { id, from, .. } | Message::Task { id, from, .. } => relay.send(refusal(*id, *from)),
            // The relay asks whether this node is alive when another claims its name, and answers the answer.
            Message::Heartbeat { .. } => {
                self.awaits_heartbeat = !self.awaits_heartbeat;
                if self.awaits_heartbeat {
                    relay.send(Message::Heartbeat { round_trip: 0 });
                }
            }
            _ => {}
        }
    }

    fn on_channel_message(&self, message: Message, relay: &Sender) {
        match message {
            Message::ChannelAck { channel, bytes } => self.channels.on_ack(channel, bytes),
            Message::ChannelData { message } => {
                let to = message.viewer;
                relay.send(Message::ChannelAck { channel: message.channel, bytes: message.weight() });
                if let Err(problem) = self.channels.on_data(message, |_| Ok(())) {
                    relay.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to });
                }
            }
            _ => {}
        }
    }

    fn on_renewal(&mut self, renewed: Option<Renewed>) {
        match renewed {
            Some(Renewed::Own(link)) => self.report(ProxyEvent::Renewed(Box::new(link))),
            Some(Renewed::Links(links)) => {
                if let Some((_, reply)) = self.link_requests.pop_front() {
                    _ = reply.send(Links::clone(&links));
                }
                self.link_requests.retain(|(_, reply)| !reply.is_closed());
                self.links.schedule_links(self.link_requests.front().map(|&(lifetime, _)| lifetime));
            }
            None => {}
        }
    }
}
