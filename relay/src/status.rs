//! A snapshot of the running relay, for `status`, the metrics and a group's page.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed};

use framewire_command::ProblemJson;
use framewire_protocol::PresetName;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::Cluster,
    registry::{Client, Registry},
    rules::Target,
    settings::Limit,
};

/// Rates are in bits a second, times of day in seconds since 1970, and delays in milliseconds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) paused: bool,
    /// To all viewers.
    pub(crate) rate: u64,
    pub(crate) bandwidth: Option<u64>,
    pub(crate) highest_preset: PresetName,
    pub(crate) sent_this_month: u64,
    pub(crate) monthly_budget: Option<u64>,
    pub(crate) warning: Option<String>,
    /// Empty unless the relay is in a cluster.
    #[serde(default)]
    pub(crate) relays: Vec<RelayStatus>,
    pub(crate) nodes: Vec<NodeStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RelayStatus {
    pub(crate) url: String,
    pub(crate) peer_url: String,
    pub(crate) nodes: usize,
    /// Those that are connected to this relay, wherever their node is.
    pub(crate) viewers: usize,
    /// How many other relays it hears from.
    pub(crate) peers: usize,
    pub(crate) has_database: bool,
    pub(crate) is_draining: bool,
}

impl Status {
    pub(crate) fn in_cluster(mut self, cluster: &Cluster) -> Self {
        let mut nodes = 0;
        for node in self.nodes.iter_mut().filter(|node| node.connection.is_some()) {
            node.relay = Some(cluster.own.url.clone());
            nodes += 1;
        }
        let mut viewers = cluster.tunnels.viewers();
        for viewer in self.nodes.iter_mut().flat_map(|node| &mut node.viewers).filter(|viewer| viewer.relay.is_none()) {
            viewer.relay = Some(cluster.own.url.clone());
            viewers += 1;
        }
        self.relays.push(RelayStatus {
            url: cluster.own.url.clone(),
            peer_url: cluster.own.peer_url.clone(),
            nodes,
            viewers,
            peers: cluster.peers().len(),
            has_database: cluster.has_database.load(Relaxed),
            is_draining: cluster.is_draining(),
        });
        self
    }

    /// For two relays with one state. Each may also list the other's nodes, as absent.
    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.rate += other.rate;
        self.sent_this_month = self.sent_this_month.max(other.sent_this_month);
        self.relays.extend(other.relays);
        self.nodes.extend(other.nodes);
        self.nodes.sort_by_key(|node| (node.name.clone(), node.connection.is_none()));
        self.nodes.dedup_by(|later, earlier| {
            let is_same = later.name == earlier.name && later.connection.is_none();
            if is_same {
                earlier.viewers.append(&mut later.viewers);
            }
            is_same
        });
        self
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NodeStatus {
    pub(crate) name: String,
    pub(crate) group: String,
    /// In a cluster, the URL of the relay that it is connected to.
    pub(crate) relay: Option<String>,
    #[serde(default)]
    pub(crate) paused: bool,
    pub(crate) last_seen: Option<u64>,
    /// Why the node cannot be watched.
    pub(crate) problem: Option<ProblemJson>,
    pub(crate) highest_preset: PresetName,
    pub(crate) bandwidth: Option<u64>,
    /// Each lane's preset.
    pub(crate) lanes: Vec<PresetName>,
    pub(crate) connection: Option<ClientStatus>,
    pub(crate) viewers: Vec<ClientStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ClientStatus {
    pub(crate) token: String,
    pub(crate) holder: String,
    pub(crate) address: Option<String>,
    /// In a cluster, the URL of the relay that a viewer is connected to.
    pub(crate) relay: Option<String>,
    pub(crate) transport: String,
    pub(crate) since: u64,
    pub(crate) preset: Option<PresetName>,
    pub(crate) pinned: bool,
    /// To a viewer, or from a node.
    pub(crate) rate: u64,
    /// A viewer's share of a cap.
    pub(crate) allowance: Option<u64>,
    /// From capture to a viewer's paint, or from a node to the relay.
    pub(crate) delay_ms: f64,
    pub(crate) round_trip_ms: f64,
}

fn milliseconds(time: std::time::Duration) -> f64 {
    (time.as_micros() / 100) as f64 / 10.0
}

fn bits(limit: Limit) -> Option<u64> {
    limit.bandwidth.and_then(|rate| rate.0).map(|bytes| bytes.saturating_mul(8))
}

impl ClientStatus {
    fn of(id: u64, client: &Client) -> Self {
        let mut report = client.session.with(|router, now| router.report_viewer(id, now));
        if client.is_node() {
            let node = client.session.with(|router, _| router.report_node());
            report.round_trip = node.round_trip;
            report.delay = node.round_trip / 2;
            report.preset = node.presets.into_iter().max();
        }
        Self {
            token: client.claims.id.clone(),
            holder: client.claims.holder.clone(),
            address: client.address.map(|address| address.to_string()),
            relay: client.via.clone(),
            transport: client.transport.name().into(),
            since: client.since,
            preset: report.preset,
            pinned: report.is_pinned,
            rate: (8.0 * client.rate) as u64,
            allowance: report.allowance.map(|bytes| bytes.saturating_mul(8)),
            delay_ms: milliseconds(report.delay),
            round_trip_ms: milliseconds(report.round_trip),
        }
    }
}

impl Registry {
    /// With the nodes that `select` picks by their group, except those that are connected to another relay.
    pub(crate) fn status(&self, select: impl Fn(&str) -> bool) -> Status {
        let known = self.directory.entries().map(|(name, entry)| (name, Some(entry.seen)));
        let awaited = self.clients.values().map(|client| (&client.session.name, None));
        let is_listed = |name| select(self.directory.group_of(name)) && self.homes.relay_of(name).is_none();
        let names: BTreeMap<_, _> = awaited.chain(known).filter(|&(name, _)| is_listed(name)).collect();
        let mut nodes: BTreeMap<_, _> =
            names.into_iter().map(|(name, seen)| (name, self.node_status(name, seen))).collect();
        for (&id, client) in self.clients.iter().filter(|(_, client)| !client.is_node()) {
            if let Some(node) = nodes.get_mut(&client.session.name) {
                node.viewers.push(ClientStatus::of(id, client));
            }
        }
        let limit = self.limit(&Target::Relay, Limit::default());
        Status {
            paused: self.rules.paused.contains(&Target::Relay),
            rate: nodes.values().flat_map(|node| &node.viewers).map(|viewer| viewer.rate).sum(),
            bandwidth: bits(limit),
            highest_preset: limit.preset.unwrap_or_default().min(self.budget_status.highest),
            sent_this_month: self.meter.sent_this_month(),
            monthly_budget: self.settings.monthly_budget,
            warning: self.budget_status.warning(),
            relays: Vec::new(),
            nodes: nodes.into_values().collect(),
        }
    }

    fn node_status(&self, name: &str, last_seen: Option<u64>) -> NodeStatus {
        let client = self.nodes.get(name).map(|&id| (id, &self.clients[&id]));
        let report = client.map(|(_, client)| client.session.with(|router, _| router.report_node()));
        let (problem, lanes) = match report {
            Some(report) => (report.problem, report.presets),
            None => (Some(self.directory.absence_of(name)), Vec::new()),
        };
        let paused = self.rules.is_paused(name);
        let limit = self.limit(&Target::Node(name.into()), Limit::default());
        NodeStatus {
            name: name.into(),
            group: self.directory.group_of(name).into(),
            relay: None,
            paused,
            last_seen,
            problem: problem.map(Into::into),
            highest_preset: limit
                .preset
                .unwrap_or_default()
                .min(client.map(|(_, client)| client.highest).unwrap_or_default()),
            bandwidth: bits(limit),
            lanes,
            connection: client.map(|(id, client)| ClientStatus::of(id, client)),
            viewers: Vec::new(),
        }
    }
}
