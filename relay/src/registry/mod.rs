//! All connected clients and their sessions.

mod client;
mod homes;
mod limits;
mod links;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use framewire_command::{MAX_LABEL_LENGTH, printable};
use framewire_protocol::{ControlEnd, Message, unix_now};
use framewire_recording::RecordingParams;
use framewire_router::{Peer, Router};
use framewire_transport::Transport;

use self::homes::Homes;
pub(crate) use self::{
    client::Client,
    homes::{Lease, NodeReport},
};
use crate::{
    Problem,
    audit::{AuditLog, Subject},
    bandwidth::BandwidthAllocator,
    cap_shares::CapShares,
    code,
    directory::NodeDirectory,
    recording::Recorders,
    rules::{Rules, VersionedRules},
    session::NodeSession,
    settings::Settings,
    usage::{BudgetStatus, UsageMeter},
};

pub(crate) struct Registry {
    pub(crate) settings: Arc<Settings>,
    pub(crate) audit: Arc<AuditLog>,
    pub(crate) recorders: Option<Arc<Recorders>>,
    pub(crate) rules: Rules,
    pub(crate) rules_version: u64,
    /// How many connections the last change of the rules closed, until a command has been told.
    pub(crate) closed_by_rules: usize,
    pub(crate) homes: Homes,
    pub(crate) cap_shares: CapShares,
    pub(crate) meter: UsageMeter,
    pub(crate) directory: NodeDirectory,
    pub(crate) clients: BTreeMap<u64, Client>,
    /// The client id of each connected node, by name.
    pub(crate) nodes: HashMap<String, u64>,
    /// How many connections were refused, by code.
    pub(crate) refusals: BTreeMap<String, u64>,
    pub(crate) budget_status: BudgetStatus,
    /// Weak, so that a session ends with its last client.
    sessions: HashMap<String, Weak<NodeSession>>,
    allocator: BandwidthAllocator,
    last_id: u64,
    sampled_at: Instant,
}

fn full(message: String, setting: &str) -> Problem {
    Problem::new(code::RELAY_FULL, message, format!("Try again later. The relay's operator can raise {setting}."))
}

impl Registry {
    pub(crate) fn new(
        settings: Arc<Settings>,
        VersionedRules { version, rules }: VersionedRules,
        meter: UsageMeter,
        directory: NodeDirectory,
        audit: AuditLog,
    ) -> Self {
        let mut registry = Self {
            settings,
            audit: audit.into(),
            recorders: None,
            rules,
            rules_version: version,
            closed_by_rules: 0,
            homes: Homes::default(),
            cap_shares: CapShares::default(),
            meter,
            directory,
            clients: BTreeMap::new(),
            nodes: HashMap::new(),
            refusals: BTreeMap::new(),
            budget_status: BudgetStatus::default(),
            sessions: HashMap::new(),
            allocator: BandwidthAllocator::default(),
            last_id: 0,
            sampled_at: Instant::now(),
        };
        registry.sample_traffic();
        registry
    }

    pub(crate) fn session(&mut self, node: &str) -> Arc<NodeSession> {
        if let Some(session) = self.sessions.get(node).and_then(Weak::upgrade) {
            return session;
        }
        let router = Router::new(node, self.settings.presets.clone(), self.directory.absence_of(node));
        let session = Arc::new(NodeSession::new(node, router, self.audit.clone()));
        session.with(|router, now| router.set_paused(self.rules.is_paused(node), now));
        self.sessions.retain(|_, session| session.strong_count() > 0);
        self.sessions.insert(node.into(), Arc::downgrade(&session));
        session
    }

    /// Adds a client to its session, sends it Welcome, and returns its id.
    pub(crate) fn add_client(&mut self, client: Client) -> Result<u64, Problem> {
        if self.homes.relay_of(&client.session.name).is_some() {
            return Err(Problem::moved());
        }
        self.check(&client.claims, &client.session.name)?;
        let session = client.session.clone();
        let Settings { max_nodes, max_viewers, .. } = *self.settings;
        let viewers = self.clients.values().filter(|other| !other.is_node() && Arc::ptr_eq(&other.session, &session));
        if client.is_node() && self.nodes.contains_key(&session.name) {
            return Err(session.name_in_use());
        } else if client.is_node() && self.nodes.len() >= max_nodes {
            return Err(full(format!("The relay has as many nodes as it allows, {max_nodes}."), "max_nodes"));
        } else if !client.is_node() && viewers.count() >= max_viewers {
            return Err(full(
                format!("{} has as many viewers as are allowed, {max_viewers}.", session.name),
                "max_viewers",
            ));
        }
        self.last_id += 1;
        let id = self.last_id;
        let presets = self.settings.presets.iter().rev().cloned().collect();
        let welcome = Message::Welcome { node: session.name.clone(), expires: client.claims.expires, presets, id };
        client.sender.send(welcome);
        session.connect(if client.is_node() { Peer::Node } else { Peer::Viewer(id) }, &client.sender);
        if client.is_node() {
            session.audit_node_as(Subject::new(&session.name, &client.claims, client.role, client.address));
            session.with(Router::node_joined);
            if let Some(recorders) = &self.recorders
                && let Some(preset) = self.settings.recorded_preset(&session.name)
            {
                let label = printable(&client.nickname).trim().chars().take(MAX_LABEL_LENGTH).collect();
                recorders.record(&session, RecordingParams { label, preset: preset.min(client.highest) });
            }
            self.directory.on_connected(&session.name, &client.claims.group);
            self.nodes.insert(session.name.clone(), id);
            self.clients.insert(id, client);
            self.apply_limits_where(|other| Arc::ptr_eq(&other.session, &session));
        } else {
            let who = client.participant(id);
            let subject = Subject::new(&session.name, &client.claims, client.role, client.address);
            session.start_auditing(Subject { connection: id, name: who.name.clone(), ..subject });
            session.with(|router, now| router.viewer_joined(who, client.access(), self.viewer_limits(&client), now));
            self.clients.insert(id, client);
        }
        Ok(id)
    }

    /// Whether anyone is connected from outside this process.
    pub(crate) fn has_network_client(&self) -> bool {
        self.clients.values().any(|client| client.transport != Transport::Memory)
    }

    pub(crate) fn leave(&mut self, id: u64, reason: &Problem) {
        let Some(mut client) = self.clients.remove(&id) else { return };
        client.count(&mut self.meter);
        client.session.disconnect(if client.is_node() { Peer::Node } else { Peer::Viewer(id) });
        if client.is_node() {
            let seen = client.session.with(last_seen);
            let absence = client.session.with(|router, now| router.node_left(reason, now));
            if self.homes.relay_of(&client.session.name).is_none() {
                self.directory.on_seen(&client.session.name, seen, Some(absence));
            }
            self.nodes.remove(&client.session.name);
            if reason.code() == code::SHARE_ENDED {
                self.end_run(&client.session.name);
            }
        } else {
            let end = match reason.code() {
                code::TOKEN_REVOKED | code::TOKEN_INVALID | code::TOKEN_EXPIRED => ControlEnd::Revoked,
                code::RELAY_STOPPING | code::MOVED => ControlEnd::SessionEnded,
                _ => ControlEnd::Disconnected,
            };
            client.session.with(|router, now| router.viewer_left(id, end, now));
            client.session.stop_auditing(id, reason);
        }
    }
}

/// In seconds since 1970.
fn last_seen(router: &mut Router, now: Duration) -> u64 {
    unix_now().saturating_sub(router.node_heard_at().map_or(0, |heard_at| (now - heard_at).as_secs()))
}
