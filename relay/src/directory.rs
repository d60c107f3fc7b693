//! The nodes that the relay has seen: each node's group, when it was last connected, and why it left.

use std::collections::{HashMap, HashSet};

use framewire_protocol::unix_now;
use framewire_router::offline;

use crate::{Problem, node_links::DeclaredLinks};

/// Seconds after which an absent node is forgotten.
pub(crate) const NODE_RETENTION_SECONDS: u64 = 90 * 24 * 3600;

#[derive(Clone, Debug)]
pub(crate) struct NodeRecord {
    pub(crate) group: String,
    /// Seconds since 1970.
    pub(crate) seen: u64,
    /// What viewers are told while the node is absent.
    pub(crate) absence: Problem,
}

#[derive(Debug, Default)]
pub(crate) struct NodeDirectory {
    entries: HashMap<String, NodeRecord>,
    unsaved: HashSet<String>,
    /// As each node last declared them. They are not saved: a node declares them again when it connects.
    links: HashMap<String, DeclaredLinks>,
}

impl NodeDirectory {
    pub(crate) fn new(entries: HashMap<String, NodeRecord>) -> Self {
        Self { entries, ..Self::default() }
    }

    /// `None` if the node has not connected since the relay started.
    pub(crate) fn declared_links(&self, node: &str) -> Option<&DeclaredLinks> {
        self.links.get(node)
    }

    pub(crate) fn declared_links_mut(&mut self, node: &str) -> &mut DeclaredLinks {
        self.links.entry(node.into()).or_default()
    }

    pub(crate) fn forget_links(&mut self, node: &str) {
        self.links.remove(node);
    }

    pub(crate) fn get(&self, node: &str) -> Option<&NodeRecord> {
        self.entries.get(node)
    }

    /// For a node that was last connected to another relay, which is the one that saves its record.
    pub(crate) fn learn(&mut self, node: &str, record: NodeRecord, links: Option<DeclaredLinks>) {
        self.entries.insert(node.into(), record);
        self.unsaved.remove(node);
        match links {
            Some(links) => self.links.insert(node.into(), links),
            None => self.links.remove(node),
        };
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &NodeRecord)> {
        self.entries.iter()
    }

    pub(crate) fn group_of(&self, node: &str) -> &str {
        self.entries.get(node).map_or("", |entry| &entry.group)
    }

    pub(crate) fn absence_of(&self, node: &str) -> Problem {
        self.entries.get(node).map_or_else(|| offline(node, "is not connected"), |entry| entry.absence.clone())
    }

    pub(crate) fn on_connected(&mut self, node: &str, group: &str) {
        let now = unix_now();
        // Age is counted from the latest sighting, so that a clock jump does not expire every node at once.
        let latest = self.entries.values().map(|entry| entry.seen).max().unwrap_or(now).min(now);
        self.entries.retain(|_, entry| entry.seen + NODE_RETENTION_SECONDS > latest);
        self.links.retain(|name, _| self.entries.contains_key(name));
        // Viewers see this only if the relay crashes before the node leaves.
        let absence = offline(node, "has not come back since the relay was restarted");
        self.entries.insert(node.into(), NodeRecord { group: group.into(), seen: now, absence });
        self.unsaved.insert(node.into());
    }

    pub(crate) fn on_seen(&mut self, node: &str, seen: u64, absence: Option<Problem>) {
        let Some(entry) = self.entries.get_mut(node) else { return };
        // Saving the time once a minute is enough.
        if absence.is_some() || seen / 60 != entry.seen / 60 {
            self.unsaved.insert(node.into());
        }
        entry.seen = seen;
        if let Some(absence) = absence {
            entry.absence = absence;
        }
    }

    pub(crate) fn take_unsaved(&mut self) -> Vec<(String, NodeRecord)> {
        let names = self.unsaved.drain();
        names.filter_map(|name| self.entries.get(&name).map(|entry| (name, entry.clone()))).collect()
    }

    pub(crate) fn mark_unsaved(&mut self, node: String) {
        self.unsaved.insert(node);
    }
}
