//! Who is connected to a node, as its relay reports.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    time::{Duration, SystemTime},
};

use framewire_protocol::ViewerDetails;
use parking_lot::Mutex;

use crate::{Participant, Problem};

/// More than a relay admits.
const MAX_VIEWERS: usize = 1 << 16;

/// One connection to a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ViewerInfo {
    /// Its id, name and role.
    pub who: Participant,
    /// Where it connects from. The relay tells this only of those who came with one of the node's [`Links`](super::Links).
    pub address: Option<IpAddr>,
    /// When it connected.
    pub since: SystemTime,
    /// Whether it waits for [`Node::admit`](super::Node::admit).
    pub is_waiting: bool,
}

impl ViewerInfo {
    pub(super) fn new(who: &Participant, details: &ViewerDetails) -> Self {
        Self {
            who: who.clone(),
            address: details.address.parse().ok(),
            since: SystemTime::UNIX_EPOCH + Duration::from_secs(details.since.min(1 << 37)),
            is_waiting: details.is_waiting,
        }
    }
}

pub(super) fn no_such_viewer() -> Problem {
    Problem::invalid("That viewer is not connected.", "List the viewers again.")
}

#[derive(Debug, Default)]
pub(super) struct Roster(Mutex<BTreeMap<u64, (Participant, ViewerDetails)>>);

impl Roster {
    pub(super) fn add(&self, who: Participant, details: ViewerDetails) {
        let mut viewers = self.0.lock();
        if viewers.len() < MAX_VIEWERS {
            viewers.insert(who.id, (who, details));
        }
    }

    pub(super) fn remove(&self, id: u64) {
        self.0.lock().remove(&id);
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    pub(super) fn list(&self) -> Vec<ViewerInfo> {
        self.0.lock().values().map(|(who, details)| ViewerInfo::new(who, details)).collect()
    }

    pub(super) fn participant(&self, id: u64) -> Option<Participant> {
        self.0.lock().get(&id).map(|(who, _)| who.clone())
    }

    /// Whether the viewer's link lets it read files without approval.
    pub(super) fn covers_files(&self, id: u64) -> bool {
        self.0.lock().get(&id).is_some_and(|(_, details)| details.covered.files == crate::Grant::Always)
    }

    pub(super) fn holder_of(&self, id: u64) -> Option<String> {
        self.0.lock().get(&id).map(|(_, details)| details.holder.clone()).filter(|holder| !holder.is_empty())
    }

    pub(super) fn link_of(&self, id: u64) -> Option<String> {
        self.0.lock().get(&id).map(|(_, details)| details.link.clone())
    }

    pub(super) fn replace_link(&self, old: &str, new: &str) {
        for (_, details) in self.0.lock().values_mut().filter(|(_, details)| details.link == old) {
            details.link = new.into();
        }
    }

    /// A key that stays the same when a client reconnects: its token's holder, or else its link. A relay of the first
    /// release reports neither, which leaves the name.
    pub(super) fn client_of(&self, who: &Participant) -> String {
        match self.0.lock().get(&who.id) {
            Some((_, details)) if details.holder.is_empty() => details.link.clone(),
            Some((_, details)) => format!("holder {}", details.holder),
            None => format!("name {}", who.name),
        }
    }
}
