//! The nodes that the relay has seen: each one's group, when it was last there, and why it went.

use std::collections::{HashMap, HashSet};

use framewire_transport::unix_now;

use crate::{Problem, hub::offline, node_links::DeclaredLinks};

/// Seconds after which an absent node is forgotten.
pub(crate) const MEMORY: u64 = 90 * 24 * 3600;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) group: String,
    /// Seconds since 1970.
    pub(crate) seen: u64,
    /// What viewers are told while it is away.
    pub(crate) absence: Problem,
}

#[derive(Debug, Default)]
pub(crate) struct Directory {
    entries: HashMap<String, Entry>,
    unsaved: HashSet<String>,
    /// As each node last said. They are not saved: a node says them again as it connects.
    links: HashMap<String, DeclaredLinks>,
}

impl Directory {
    pub(crate) fn new(entries: HashMap<String, Entry>) -> Self {
        Self { entries, ..Self::default() }
    }

    /// `None` if the node has not connected since the relay started.
    pub(crate) fn declared_links(&self, node: &str) -> Option<&DeclaredLinks> {
        self.links.get(node)
    }

    pub(crate) fn declared_links_mut(&mut self, node: &str) -> &mut DeclaredLinks {
        self.links.entry(node.into()).or_default()
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.entries.iter()
    }

    pub(crate) fn group_of(&self, node: &str) -> &str {
        self.entries.get(node).map_or("", |entry| &entry.group)
    }

    pub(crate) fn absence_of(&self, node: &str) -> Problem {
        self.entries.get(node).map_or_else(|| offline(node, "is not connected"), |entry| entry.absence.clone())
    }

    pub(crate) fn arrived(&mut self, node: &str, group: &str) {
        let now = unix_now();
        // Counting from the last arrival, a clock that has jumped ahead forgets nobody at once.
        let latest = self.entries.values().map(|entry| entry.seen).max().unwrap_or(now).min(now);
        self.entries.retain(|_, entry| entry.seen + MEMORY > latest);
        self.links.retain(|name, _| self.entries.contains_key(name));
        // This stands only if the relay dies before the node leaves.
        let absence = offline(node, "has not come back since the relay was restarted");
        self.entries.insert(node.into(), Entry { group: group.into(), seen: now, absence });
        self.unsaved.insert(node.into());
    }

    pub(crate) fn saw(&mut self, node: &str, seen: u64, absence: Option<Problem>) {
        let Some(entry) = self.entries.get_mut(node) else { return };
        // Once a minute is often enough to write it down.
        if absence.is_some() || seen / 60 != entry.seen / 60 {
            self.unsaved.insert(node.into());
        }
        entry.seen = seen;
        absence.into_iter().for_each(|absence| entry.absence = absence);
    }

    pub(crate) fn take_unsaved(&mut self) -> Vec<(String, Entry)> {
        let names = self.unsaved.drain();
        names.filter_map(|name| self.entries.get(&name).map(|entry| (name, entry.clone()))).collect()
    }

    pub(crate) fn mark_unsaved(&mut self, node: String) {
        self.unsaved.insert(node);
    }
}
