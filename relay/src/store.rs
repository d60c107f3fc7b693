//! Where a running relay keeps its state: in its folder, or in a database that several relays share.

use std::time::Duration;

use crate::{
    Problem, audit::AuditStore, cluster::ClusterStore, recording::RecordingIndex, rules::VersionedRules,
    secrets::Secrets, usage::UsageStore,
};

/// The tables that SQLite and Postgres both have, with the same columns.
pub(crate) const TABLES: [&str; 8] =
    ["facts", "limits", "pauses", "revocations", "usage", "nodes", "recordings", "audit"];

/// Every method may block.
pub(crate) trait Store: Send + Sync {
    fn secrets(&self) -> &dyn Secrets;

    /// Makes the state ready for a starting relay. Fails if revocations may have been lost. `None` in a build without a
    /// database.
    fn prepare(&self, is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem>;

    fn open_audit(&self, is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem>;

    fn open_index(&self) -> Result<Box<dyn RecordingIndex>, Problem>;

    fn load_rules(&self) -> Result<VersionedRules, Problem>;

    /// `None` unless other relays can share this store.
    fn open_cluster(&self) -> Option<Box<dyn ClusterStore>> {
        None
    }

    /// Returns whether this relay, and no other, may do the named job for so long.
    fn try_lock(&self, _job: &str, _time: Duration) -> Result<bool, Problem> {
        Ok(true)
    }
}
