//! A picture of the running relay, for `status`, the metrics and a group's page.

use std::collections::BTreeMap;

use framewire_transport::PresetName;
use serde::{Deserialize, Serialize};

use crate::{
    Problem,
    registry::{Guest, Registry},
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
    pub(crate) nodes: Vec<NodeStatus>,
}

impl Status {
    /// For two relays in one state folder. Each also lists the other's nodes, as absent.
    pub(crate) fn merge(mut self, other: Self) -> Self {
        self.rate += other.rate;
        self.sent_this_month = self.sent_this_month.max(other.sent_this_month);
        let is_idle = |node: &NodeStatus| node.connection.is_none() && node.viewers.is_empty();
        self.nodes.extend(other.nodes);
        self.nodes.sort_by_key(|node| (node.name.clone(), is_idle(node)));
        self.nodes.dedup_by(|later, earlier| later.name == earlier.name && is_idle(later));
        self
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NodeStatus {
    pub(crate) name: String,
    pub(crate) group: String,
    pub(crate) last_seen: Option<u64>,
    /// Why it cannot be watched.
    pub(crate) problem: Option<Words>,
    pub(crate) highest_preset: PresetName,
    pub(crate) bandwidth: Option<u64>,
    /// Each lane's preset.
    pub(crate) lanes: Vec<PresetName>,
    pub(crate) connection: Option<GuestStatus>,
    pub(crate) viewers: Vec<GuestStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GuestStatus {
    pub(crate) token: String,
    pub(crate) holder: String,
    pub(crate) address: Option<String>,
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

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Words {
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) hint: String,
}

impl From<Problem> for Words {
    fn from(problem: Problem) -> Self {
        Self { code: problem.code().into(), message: problem.message().into(), hint: problem.hint().into() }
    }
}

fn milliseconds(time: std::time::Duration) -> f64 {
    (time.as_micros() / 100) as f64 / 10.0
}

fn bits(limit: Limit) -> Option<u64> {
    limit.bandwidth.and_then(|rate| rate.0).map(|bytes| bytes.saturating_mul(8))
}

impl GuestStatus {
    fn of(id: u64, guest: &Guest) -> Self {
        let (mut report, node) = guest.room.with(|hub, now| (hub.report_viewer(id, now), hub.report_node()));
        if guest.is_node() {
            (report.round_trip, report.delay) = (node.round_trip, node.round_trip / 2);
            report.preset = node.presets.into_iter().max();
        }
        Self {
            token: guest.claims.id.clone(),
            holder: guest.claims.holder.clone(),
            address: guest.address.map(|address| address.to_string()),
            transport: guest.transport.name().into(),
            since: guest.since,
            preset: report.preset,
            pinned: report.is_pinned,
            rate: (8.0 * guest.rate) as u64,
            allowance: report.allowance.map(|bytes| bytes.saturating_mul(8)),
            delay_ms: milliseconds(report.delay),
            round_trip_ms: milliseconds(report.round_trip),
        }
    }
}

impl Registry {
    /// With the nodes that `select` picks by their group.
    pub(crate) fn status(&self, select: impl Fn(&str) -> bool) -> Status {
        let known = self.directory.entries().map(|(name, entry)| (name, Some(entry.seen)));
        let awaited = self.guests.values().map(|guest| (&guest.room.name, None));
        let names: BTreeMap<_, _> =
            awaited.chain(known).filter(|(name, _)| select(self.directory.group_of(name))).collect();
        let mut nodes: BTreeMap<_, _> =
            names.into_iter().map(|(name, seen)| (name, self.node_status(name, seen))).collect();
        for (&id, guest) in self.guests.iter().filter(|(_, guest)| !guest.is_node()) {
            nodes.entry(&guest.room.name).and_modify(|node| node.viewers.push(GuestStatus::of(id, guest)));
        }
        let limit = self.limit(&Target::Relay, Limit::default());
        Status {
            paused: self.rules.paused.contains(&Target::Relay),
            rate: nodes.values().flat_map(|node| &node.viewers).map(|viewer| viewer.rate).sum(),
            bandwidth: bits(limit),
            highest_preset: limit.preset.unwrap_or_default().min(self.standing.highest),
            sent_this_month: self.ledger.sent_this_month(),
            monthly_budget: self.settings.monthly_budget,
            warning: self.standing.warning(),
            nodes: nodes.into_values().collect(),
        }
    }

    fn node_status(&self, name: &str, last_seen: Option<u64>) -> NodeStatus {
        let guest = self.nodes.get(name).map(|&id| (id, &self.guests[&id]));
        let report = guest.map(|(_, guest)| guest.room.with(|hub, _| hub.report_node()));
        let (problem, lanes) = report.map_or_else(
            || (Some(self.directory.absence_of(name)), Vec::new()),
            |report| (report.problem, report.presets),
        );
        let limit = self.limit(&Target::Node(name.into()), Limit::default());
        NodeStatus {
            name: name.into(),
            group: self.directory.group_of(name).into(),
            last_seen,
            problem: problem.map(Into::into),
            highest_preset: limit
                .preset
                .unwrap_or_default()
                .min(guest.map(|(_, guest)| guest.highest).unwrap_or_default()),
            bandwidth: bits(limit),
            lanes,
            connection: guest.map(|(id, guest)| GuestStatus::of(id, guest)),
            viewers: Vec::new(),
        }
    }
}
