//! One connection, which is made again after it fails.
//!
//! Every parameter is sent as text, and a list or a record as JSON. A query returns one column of `jsonb`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{sync::Mutex, task::AbortHandle};
use tokio_postgres::{
    Client,
    types::{ToSql, Type},
};

use super::config::{Target, cause_of};
use crate::{Problem, background::block_on, code};

/// After a failure to connect, calls fail at once for this long.
const RECONNECT_DELAY: Duration = Duration::from_millis(200);

struct Connected {
    client: Client,
    task: AbortHandle,
}

impl Drop for Connected {
    /// Otherwise the task would wait for the answer of a server that is gone.
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[derive(Default)]
struct State {
    connected: Option<Arc<Connected>>,
    failure: Option<(Problem, Instant)>,
    /// A new connection would be outside the transaction.
    is_in_transaction: bool,
}

pub(super) struct Session {
    target: Arc<Target>,
    timeout: Duration,
    state: Mutex<State>,
}

/// Postgres stores no zero byte, and one entry that it refuses would hold up all later ones.
fn without_zeros(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace('\0', "\u{FFFD}").into(),
        Value::Array(items) => items.iter().map(without_zeros).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, without_zeros(field))).collect(),
        other => other.clone(),
    }
}

fn to_text(value: &Value) -> Option<String> {
    match without_zeros(value) {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

impl Session {
    pub(super) fn new(target: Arc<Target>, timeout: Duration) -> Self {
        Self { target, timeout, state: Mutex::default() }
    }

    pub(super) fn failed(&self, cause: impl std::fmt::Display) -> Problem {
        let cause = cause.to_string();
        let hint = if cause.contains("TLS") {
            "Add ?sslrootcert=FILE with the server's authority to its address, or on a private network ?sslmode=disable."
        } else {
            "Check that it runs, and the address in --database. The user must own the database."
        };
        Problem::new(code::STORE_UNAVAILABLE, format!("{} cannot be used: {cause}.", self.target.name), hint)
    }

    async fn connect(&self) -> Result<Arc<Connected>, Problem> {
        let mut state = self.state.lock().await;
        if let Some(connected) = state.connected.as_ref().filter(|connected| !connected.client.is_closed()) {
            return Ok(connected.clone());
        } else if state.is_in_transaction {
            return Err(self.failed("the connection was lost"));
        } else if let Some((problem, _)) = state.failure.as_ref().filter(|(_, at)| at.elapsed() < RECONNECT_DELAY) {
            return Err(problem.clone());
        }
        let connect = async {
            let (client, connection) = self.target.config.connect(self.target.tls.clone()).await?;
            let connected = Connected { client, task: tokio::spawn(connection).abort_handle() };
            // A change that a command has confirmed must survive a crash, whatever the server's default.
            let settings = "SET search_path TO framewire; SELECT set_config('synchronous_commit', 'on', false)
                WHERE current_setting('synchronous_commit') = 'off'";
            connected.client.batch_execute(settings).await.map(|()| Arc::new(connected))
        };
        match connect.await {
            Ok(connected) => Ok(state.connected.insert(connected).clone()),
            Err(error) => Err(state.failure.insert((self.failed(cause_of(&error)), Instant::now())).0.clone()),
        }
    }

    fn with_client<T: Send, F: Future<Output = Result<T, tokio_postgres::Error>> + Send>(
        &self,
        work: impl FnOnce(Arc<Connected>) -> F + Send,
    ) -> Result<T, Problem> {
        block_on(async {
            let attempt = async { work(self.connect().await?).await.map_err(|error| self.failed(cause_of(&error))) };
            let outcome = tokio::time::timeout(self.timeout, attempt).await;
            // If the lock is held, a new connection is being made already.
            if outcome.is_err()
                && let Ok(mut state) = self.state.try_lock()
            {
                state.connected = None;
            }
            outcome.unwrap_or_else(|_| Err(self.failed("it does not answer")))
        })
    }

    pub(super) fn query<T: DeserializeOwned>(&self, statement: &str, values: &[Value]) -> Result<Vec<T>, Problem> {
        let texts: Vec<_> = values.iter().map(to_text).collect();
        let typed: Vec<_> = texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        let typed = &typed;
        let rows = self.with_client(|connected| async move { connected.client.query_typed(statement, typed).await })?;
        let read = |row: &tokio_postgres::Row| {
            let json = row.try_get(0).map_err(|error| self.failed(cause_of(&error)))?;
            serde_json::from_value(json).map_err(|error| self.failed(format_args!("a row is damaged: {error}")))
        };
        rows.iter().map(read).collect()
    }

    pub(super) fn query_one<T: DeserializeOwned>(&self, statement: &str, values: &[Value]) -> Result<T, Problem> {
        self.query(statement, values)?.pop().ok_or_else(|| self.failed("a row is missing"))
    }

    pub(super) fn run(&self, statement: &str, values: &[Value]) -> Result<(), Problem> {
        self.query::<Value>(statement, values).map(drop)
    }

    /// For several statements without parameters, which take effect together.
    pub(super) fn run_batch(&self, statements: &str) -> Result<(), Problem> {
        self.with_client(|connected| async move { connected.client.batch_execute(statements).await })
    }

    /// The transaction lasts until a `COMMIT`, and is rolled back if the session is dropped first.
    pub(super) fn into_transaction(mut self, begin: &str) -> Result<Self, Problem> {
        self.run_batch(begin)?;
        self.state.get_mut().is_in_transaction = true;
        Ok(self)
    }

    pub(super) fn fact(&self, name: &str) -> Result<Option<u64>, Problem> {
        Ok(self.query("SELECT to_jsonb(value) FROM facts WHERE name = $1", &[name.into()])?.pop())
    }

    /// The time to delete by, in seconds since 1970. Both this machine's clock and the server's must have reached it.
    pub(super) fn retention_time(&self, now: u64) -> Result<u64, Problem> {
        Ok(now.min(self.query_one("SELECT to_jsonb(extract(epoch FROM now())::bigint)", &[])?))
    }
}
