//! An admitted connection: a node or a viewer.

use std::{net::IpAddr, sync::Arc};

use framewire_command::printable;
use framewire_protocol::{Claims, Participant, PresetName, Rights, ViewerDetails};
use framewire_router::Access;
use framewire_transport::{Sender, Traffic, Transport};

use crate::{Role, session::NodeSession, usage::UsageMeter};

/// In characters.
const MAX_NAME_LENGTH: usize = 64;

/// A node or a viewer.
pub(crate) struct Client {
    pub(crate) claims: Claims,
    /// The role that the client connected with, which may be less than its token allows.
    pub(crate) role: Role,
    /// A viewer's self-chosen name, or the label of a node's recordings.
    pub(crate) nickname: String,
    /// The highest preset that the client asked for.
    pub(crate) highest: PresetName,
    pub(crate) session: Arc<NodeSession>,
    pub(crate) sender: Sender,
    pub(crate) transport: Transport,
    pub(crate) address: Option<IpAddr>,
    /// The URL of the other relay that has a viewer's connection.
    pub(crate) via: Option<String>,
    /// Seconds since 1970.
    pub(crate) since: u64,
    /// The traffic that the usage meter has counted so far.
    pub(crate) counted: Traffic,
    /// Bytes a second, to a viewer or from a node.
    pub(crate) rate: f64,
}

impl Client {
    pub(crate) fn is_node(&self) -> bool {
        self.role == Role::Node
    }

    /// Adds the traffic since the last call to the meter, and returns it.
    pub(super) fn count(&mut self, meter: &mut UsageMeter) -> Traffic {
        let before = std::mem::replace(&mut self.counted, self.sender.traffic());
        let new = Traffic { sent: self.counted.sent - before.sent, received: self.counted.received - before.received };
        meter.count(&self.session.name, &self.claims.holder, &self.claims.id, new);
        new
    }

    pub(super) fn access(&self) -> Access {
        let is_nodes_link = self.claims.is_derived();
        let rights = Rights::of(&self.claims);
        let details = ViewerDetails {
            link: self.claims.link_id().into(),
            holder: if is_nodes_link { String::new() } else { self.claims.holder.clone() },
            address: self.address.filter(|_| is_nodes_link).map(|address| address.to_string()).unwrap_or_default(),
            since: self.since,
            is_waiting: self.claims.needs_admission,
            covered: rights.covered(),
        };
        Access { rights, details }
    }

    /// A name that the token does not vouch for is marked, to prevent impersonation.
    pub(super) fn participant(&self, id: u64) -> Participant {
        let plain = |text: &str| printable(text).trim().chars().take(MAX_NAME_LENGTH).collect::<String>();
        let holder = plain(&self.claims.holder);
        let nickname = plain(&self.nickname);
        let kind = if self.role == Role::Agent { "Agent" } else { "Guest" };
        let name = if !holder.is_empty() && !self.claims.is_derived() {
            holder
        } else if nickname.is_empty() {
            format!("{kind} {id}")
        } else {
            format!("{nickname} ({} {id})", kind.to_lowercase())
        };
        Participant::new(id, name, self.role)
    }
}
