//! In a cluster, the relay that each node is connected to: its home.
//!
//! Each connection of a node has an epoch, which is higher than that of any before it. Wherever two meet, the higher
//! one counts.

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use framewire_command::ProblemJson;
use framewire_protocol::{Message, RelayAddress, unix_now};
use serde::{Deserialize, Serialize};

use super::{Client, Registry};
use crate::{Problem, directory::NodeRecord, node_links::SeriesIds};

/// What a relay tells the others of a node that is connected to it, or last was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NodeReport {
    pub(crate) name: String,
    pub(crate) epoch: u64,
    /// Seconds since 1970; `None` while it is connected.
    pub(crate) left_at: Option<u64>,
    pub(crate) group: String,
    pub(crate) absence: ProblemJson,
    pub(crate) links: Option<SeriesIds>,
    pub(crate) viewers: usize,
    /// Why it cannot be watched, although it is connected.
    pub(crate) problem: Option<ProblemJson>,
}

/// A node's row in the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Lease {
    pub(crate) node: String,
    pub(crate) epoch: u64,
    pub(crate) is_held: bool,
}

#[derive(Default)]
pub(crate) struct Homes {
    /// The highest that is known of each node.
    epochs: HashMap<String, u64>,
    /// The highest that another relay has reported as ended.
    ended: HashMap<String, u64>,
    /// The last of each node that has been connected to this relay.
    own: HashMap<String, u64>,
    /// The nodes that are connected to another relay, each with that relay's id.
    elsewhere: HashMap<String, (String, NodeReport)>,
}

impl Homes {
    /// The id of the other relay that the node is connected to.
    pub(crate) fn relay_of(&self, node: &str) -> Option<&str> {
        self.elsewhere.get(node).map(|(relay, _)| relay.as_str())
    }

    pub(crate) fn elsewhere(&self) -> impl Iterator<Item = &NodeReport> {
        self.elsewhere.values().map(|(_, report)| report)
    }

    pub(crate) fn ended_epoch(&self, node: &str) -> u64 {
        self.ended.get(node).copied().unwrap_or(0)
    }

    fn epoch_of(&self, node: &str) -> u64 {
        self.epochs.get(node).copied().unwrap_or(0)
    }

    /// The time in microseconds, unless a clock is behind.
    pub(crate) fn next_epoch(&self, node: &str) -> u64 {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        now.max(self.epoch_of(node).saturating_add(1))
    }

    /// Returns `false` if another relay has a later connection by now.
    pub(crate) fn take(&mut self, node: &str, epoch: u64) -> bool {
        if epoch < self.epoch_of(node) && self.own.get(node) != self.epochs.get(node) {
            return false;
        }
        let epoch = epoch.max(self.epoch_of(node));
        self.epochs.insert(node.into(), epoch);
        self.own.insert(node.into(), epoch);
        self.elsewhere.remove(node);
        true
    }
}

impl Registry {
    pub(crate) fn leases(&self) -> Vec<Lease> {
        let lease = |(node, &epoch): (&String, &u64)| Lease {
            node: node.clone(),
            epoch,
            is_held: self.nodes.contains_key(node),
        };
        self.homes.own.iter().filter(|&(node, &epoch)| epoch == self.homes.epoch_of(node)).map(lease).collect()
    }

    pub(crate) fn node_reports(&self) -> Vec<NodeReport> {
        let mut viewers = HashMap::<&str, usize>::new();
        for client in self.clients.values().filter(|client| !client.is_node()) {
            *viewers.entry(&client.session.name).or_default() += 1;
        }
        let report = |(name, &epoch): (&String, &u64)| {
            let record = self.directory.get(name)?;
            let node = self.nodes.get(name).map(|id| &self.clients[id]);
            Some(NodeReport {
                name: name.clone(),
                epoch,
                left_at: node.is_none().then_some(record.seen),
                group: record.group.clone(),
                absence: record.absence.clone().into(),
                links: self.directory.declared_links(name).map(|links| links.ids()),
                viewers: viewers.get(name.as_str()).copied().unwrap_or(0),
                problem: node.and_then(|node| node.session.with(|router, _| router.problem())).map(Into::into),
            })
        };
        self.homes.own.iter().filter_map(report).collect()
    }

    /// Returns whether the node has a new home.
    pub(crate) fn on_node_report(&mut self, relay: &str, report: NodeReport) -> bool {
        let name = report.name.clone();
        if report.epoch < self.homes.epoch_of(&name) {
            return false;
        }
        self.give_up_node(&name, report.epoch);
        let seen = report.left_at.unwrap_or_else(unix_now);
        let record = NodeRecord { group: report.group.clone(), seen, absence: report.absence.clone().into() };
        self.directory.learn(&name, record, report.links.clone().map(Into::into));
        if report.left_at.is_some() {
            self.homes.elsewhere.remove(&name);
            self.homes.ended.insert(name, report.epoch);
            return false;
        }
        let before = self.homes.elsewhere.insert(name.clone(), (relay.into(), report));
        let has_moved = before.is_none_or(|(before, _)| before != relay);
        if has_moved {
            for viewer in self.clients.values().filter(|client| client.session.name == name) {
                viewer.sender.close(Problem::moved());
            }
        }
        has_moved
    }

    /// For a node that has connected to another relay with this epoch.
    pub(crate) fn give_up_node(&mut self, node: &str, epoch: u64) {
        if epoch <= self.homes.epoch_of(node) {
            return;
        }
        self.homes.epochs.insert(node.into(), epoch);
        if let Some(id) = self.nodes.get(node) {
            self.clients[id].sender.close(Problem::lost("another relay has taken this node over"));
        }
    }

    /// Asks the viewers of these nodes to move to the relay that has them, which this one cannot reach.
    pub(crate) fn redirect_viewers(&self, nodes: &HashSet<String>, url: &str) {
        let is_waiting =
            |client: &&Client| !client.is_node() && client.via.is_none() && nodes.contains(&client.session.name);
        for viewer in self.clients.values().filter(is_waiting) {
            let relays = vec![RelayAddress { url: url.into(), ..RelayAddress::default() }];
            viewer.sender.send(Message::Relays { relays, is_draining: true });
        }
    }

    pub(crate) fn on_relay_lost(&mut self, relay: &str) {
        self.cap_shares.forget(relay);
        for (name, _) in self.homes.elsewhere.extract_if(|_, (home, _)| home == relay) {
            // The node may replace its links unnoticed.
            self.directory.forget_links(&name);
        }
    }
}
