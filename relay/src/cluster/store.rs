//! What a cluster needs of its database: who is a member, and who has each node.

use serde::{Deserialize, Serialize};

use crate::{Problem, registry::Lease};

/// One run of one relay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) id: String,
    /// Where clients reach it.
    pub(crate) url: String,
    /// Where the other relays and the commands reach it.
    pub(crate) peer_url: String,
}

pub(crate) struct Heartbeat {
    /// The relays whose last heartbeat has not expired.
    pub(crate) members: Vec<Member>,
    /// Of those, and of the relays that have stopped lately, whose pages may still be open.
    pub(crate) urls: Vec<String>,
    pub(crate) rules_version: u64,
}

/// Every method may block, for a second or two at most.
pub(crate) trait ClusterStore: Send + Sync {
    /// Unique to this run.
    fn id(&self) -> &str;

    /// Ends the earlier runs at the same address. Fails if one of them is alive.
    fn join(&self, own: &Member) -> Result<(), Problem>;

    /// Renews this relay's membership, and with it all of its leases.
    fn heartbeat(&self, own: &Member) -> Result<Heartbeat, Problem>;

    fn leave(&self) -> Result<(), Problem>;

    /// Takes a node's lease, and returns its epoch, which is at least `proposed`. Returns `None` if a member holds the
    /// lease with an epoch above `ended`.
    fn acquire(&self, node: &str, proposed: u64, ended: u64) -> Result<Option<u64>, Problem>;

    /// The nodes whose leases a member holds.
    fn nodes_of(&self, member: &str) -> Result<Vec<String>, Problem>;

    /// Saves this relay's leases. Returns the nodes that another relay has taken over, each with its epoch.
    fn save_leases(&self, leases: &[Lease]) -> Result<Vec<(String, u64)>, Problem>;
}
