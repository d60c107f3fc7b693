//! What the operator's commands read from a database. Every method may block.

use std::collections::{BTreeMap, HashMap};

use framewire_transport::Traffic;

use crate::{Problem, audit::AuditRecord, directory::NodeRecord, usage::UsageKey};

/// A field that is not set matches every audit entry.
#[derive(Debug, Default)]
pub(crate) struct Filter {
    pub(crate) node: Option<String>,
    /// A holder, or a name.
    pub(crate) holder: Option<String>,
    /// Also matches the tokens that were derived from this one.
    pub(crate) token: Option<String>,
    pub(crate) events: Vec<&'static str>,
    /// Milliseconds since 1970.
    pub(crate) since: Option<u64>,
    pub(crate) until: Option<u64>,
    /// The maximum number of entries; the newest are kept.
    pub(crate) last: u32,
}

/// A snapshot of the entries that a filter selects. They are streamed, so memory use is constant.
pub(crate) trait Selection {
    /// Whether more than `last` match.
    fn has_earlier(&self) -> bool;

    /// The earliest first.
    fn for_each(&self, visit: &mut dyn FnMut(AuditRecord)) -> Result<(), Problem>;
}

pub(crate) trait Reports {
    /// Of one month, given as `YYYY-MM`.
    fn usage(&self, month: &str) -> Result<BTreeMap<UsageKey, Traffic>, Problem>;

    /// When the database was made, in seconds since 1970.
    fn counting_since(&self) -> Result<u64, Problem>;

    fn nodes(&self) -> Result<HashMap<String, NodeRecord>, Problem>;

    fn knows_holder(&self, holder: &str) -> Result<bool, Problem>;

    /// Whether the audit log mentions this token.
    fn knows_token(&self, id: &str) -> Result<bool, Problem>;

    fn select<'a>(&'a self, filter: &'a Filter) -> Result<Box<dyn Selection + 'a>, Problem>;
}
