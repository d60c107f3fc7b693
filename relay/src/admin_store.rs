//! What the operator's commands need of a store, besides what a running relay does.

use serde_json::{Map, Value};

use crate::{
    Keys, Problem,
    admin::Request,
    recording::RecordingIndex,
    reports::Reports,
    rules::{Recorded, RuleChange, Rules},
    serve_info::ServeInfo,
    store::Store,
};

/// In a copy, the secrets are one more table, with the columns `name` and `value`.
pub(crate) const SECRETS_TABLE: &str = "secrets";
pub(crate) const BATCH_ROWS: usize = 2000;

/// By column name.
pub(crate) type Row = Map<String, Value>;
/// Takes a table's name, and up to [`BATCH_ROWS`] of its rows.
pub(crate) type TableSink<'a> = &'a mut dyn FnMut(&'static str, Vec<Row>) -> Result<(), Problem>;

/// Every method may block. None but `import` and `open_keys` makes a state where there is none.
pub(crate) trait AdminStore: Store {
    /// `None` if no standalone relay has run with this store.
    fn serve_info(&self) -> Result<Option<ServeInfo>, Problem>;

    /// The error for that.
    fn never_ran(&self) -> Problem;

    /// The error for a state whose relays are all stopped.
    fn not_running(&self) -> Problem;

    fn open_keys(&self) -> Result<Keys, Problem>;

    fn known_rules(&self) -> Result<Rules, Problem>;

    /// Returns once the change is durable.
    fn record(&self, change: RuleChange) -> Result<Recorded, Problem>;

    fn reports(&self) -> Result<Box<dyn Reports>, Problem>;

    fn existing_index(&self) -> Result<Box<dyn RecordingIndex>, Problem>;

    /// Each running relay's answer. Every relay is asked even if one fails, since the request may carry a revocation.
    fn ask_relays(&self, request: Request) -> Result<Vec<Result<Value, Problem>>, Problem>;

    /// Gives all of the state as of one moment, except the recordings themselves.
    fn export(&self, sink: TableSink<'_>) -> Result<(), Problem>;

    /// Takes over another store's state. Fails if this one has any. No relay starts from a part of a copy.
    fn import(&self, source: &dyn AdminStore) -> Result<u64, Problem>;
}
