//! The store of a cluster: the tables of `relay.db`, the secrets, and the relays and their leases, in Postgres.

mod admin;
mod audit;
mod cluster;
pub(crate) mod config;
mod recordings;
mod reports;
mod rules;
mod schema;
mod session;
mod usage;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use framewire_protocol::random_id;
use parking_lot::Mutex;
use serde_json::json;

use self::{config::Target, session::Session};
use crate::{
    Keys, Problem,
    audit::AuditStore,
    cluster::{ClusterStore, Member, PeerDialer},
    recording::RecordingIndex,
    rules::VersionedRules,
    secrets::Secrets,
    store::Store,
    usage::UsageStore,
};

/// For one statement, and for connecting.
const TIMEOUT: Duration = Duration::from_secs(5);
/// The same for a statement that may read a large table.
const LONG_TIMEOUT: Duration = Duration::from_secs(120);
/// The same for a heartbeat or a lease. A node waits this long before it is let in without one.
const SHORT_TIMEOUT: Duration = Duration::from_millis(1500);

/// Each part of a relay has a connection of its own, so that none waits behind another.
pub(crate) struct Postgres {
    target: Arc<Target>,
    session: Session,
    /// Of this process, as a member of the cluster.
    id: String,
    /// Kept, with the members that were last listed, so that a relay's API reaches the others without the database.
    dialer: OnceLock<PeerDialer>,
    members: Arc<Mutex<Vec<Member>>>,
}

impl Postgres {
    /// It connects when it is first used.
    pub(crate) fn new(url: &str) -> Result<Self, Problem> {
        let target = Arc::new(Target::parse(url)?);
        let session = Session::new(target.clone(), TIMEOUT);
        Ok(Self { target, session, id: random_id(), dialer: OnceLock::new(), members: Arc::default() })
    }

    fn new_session(&self, timeout: Duration) -> Session {
        Session::new(self.target.clone(), timeout)
    }

    fn dialer(&self) -> Result<&PeerDialer, Problem> {
        if let Some(dialer) = self.dialer.get() {
            return Ok(dialer);
        }
        let keys = Keys::load(self)?;
        Ok(self.dialer.get_or_init(|| PeerDialer::new(&keys, "")))
    }
}

impl Secrets for Postgres {
    fn read(&self, name: &str) -> Result<Option<String>, Problem> {
        Ok(self.session.query("SELECT to_jsonb(value) FROM secrets WHERE name = $1", &[json!(name)])?.pop())
    }

    fn create(&self, name: &str, text: &str) -> Result<(), Problem> {
        self.session.run("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT DO NOTHING", &[json!(name), json!(text)])
    }

    fn replace(&self, name: &str, text: &str) -> Result<(), Problem> {
        let statement = "INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.session.run(statement, &[json!(name), json!(text)])
    }

    fn locate(&self, name: &str) -> String {
        format!("The row {name} of framewire.secrets in {}", self.target.name)
    }
}

impl Store for Postgres {
    fn secrets(&self) -> &dyn Secrets {
        self
    }

    fn prepare(&self, _is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem> {
        schema::migrate(&self.session)?;
        self.dialer()?;
        Ok(Some(Box::new(usage::Usage::new(self.new_session(TIMEOUT), &self.id))))
    }

    fn open_audit(&self, _is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem> {
        Ok(Box::new(audit::Audit::new(self.new_session(TIMEOUT), self.new_session(LONG_TIMEOUT), &self.id)))
    }

    fn open_index(&self) -> Result<Box<dyn RecordingIndex>, Problem> {
        Ok(Box::new(recordings::Index(self.new_session(TIMEOUT))))
    }

    fn load_rules(&self) -> Result<VersionedRules, Problem> {
        rules::load(&self.session)
    }

    fn open_cluster(&self) -> Option<Box<dyn ClusterStore>> {
        let session = self.new_session(SHORT_TIMEOUT);
        Some(Box::new(cluster::Membership { session, id: self.id.clone(), members: self.members.clone() }))
    }

    fn try_lock(&self, job: &str, time: Duration) -> Result<bool, Problem> {
        let statement = "INSERT INTO locks VALUES ($1, now() + $2::int * interval '1 s')
            ON CONFLICT (job) DO UPDATE SET expires = excluded.expires WHERE locks.expires < now() RETURNING 'true'::jsonb";
        Ok(!self.session.query::<bool>(statement, &[json!(job), json!(time.as_secs())])?.is_empty())
    }
}
