//! A relay's periodic work: counting, sharing out caps, saving, reading renewed certificates, and the operator's commands.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_transport::{system_error, unix_now};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::task::{JoinSet, spawn_blocking};

use crate::{
    Problem,
    admin::{self, AdminListener},
    admission::Admission,
    audit::Audit,
    certificates::Certificates,
    directory::{self, Directory},
    ledger::{self, Ledger},
    registry::Registry,
    rule_log,
    settings::Settings,
    store::Store,
};

const ADMIN_KIND: &str = "relay";
/// A crash loses the count of at most this long.
const SAVE_PERIOD: Duration = Duration::from_secs(5);
const WARNING_PERIOD: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with a `Status`.
    Status,
    /// Read the rules again. Answered with the number of connections that this cut.
    ReloadRules,
    /// Save the usage, the nodes and the audit.
    Save,
}

/// The answer of each relay that runs in the folder.
pub(crate) fn ask_relays<T: DeserializeOwned>(folder: &Path, request: Request) -> Result<Vec<T>, Problem> {
    // Each is asked even if another fails, since the request may carry a revocation.
    let answers: Vec<_> = admin::running(folder, ADMIN_KIND)?.iter().map(|relay| relay.ask(&request)).collect();
    answers.into_iter().collect()
}

pub(crate) fn is_any_relay_running(folder: &Path) -> Result<bool, Problem> {
    Ok(!admin::running(folder, ADMIN_KIND)?.is_empty())
}

pub(crate) struct Maintenance {
    folder: PathBuf,
    store: Mutex<Store>,
    /// Held from reading the rules until they are in force, so that older ones never replace newer ones.
    reloading: Mutex<()>,
}

impl Maintenance {
    pub(crate) fn new(folder: &Path, store: Store) -> Self {
        Self { folder: folder.into(), store: Mutex::new(store), reloading: Mutex::default() }
    }

    pub(crate) fn load_registry(&self, settings: Arc<Settings>, audit: Audit) -> Result<Registry, Problem> {
        let store = self.store.lock();
        let today = ledger::date_of(unix_now());
        let sent = store.usage(&ledger::month_of(today))?.values().map(|traffic| traffic.sent).sum();
        store.forget_nodes(store.retention_time(unix_now())?.saturating_sub(directory::MEMORY))?;
        let directory = Directory::new(store.nodes()?);
        Ok(Registry::new(settings, rule_log::read(&self.folder)?, Ledger::new(today, sent), directory, audit))
    }

    pub(crate) fn start(
        self: &Arc<Self>,
        admission: &Arc<Admission>,
        certificates: &Arc<Certificates>,
        tasks: &mut JoinSet<()>,
    ) -> Result<(), Problem> {
        let listener = AdminListener::bind(&self.folder, ADMIN_KIND)?;
        // A command that ran before the listener was there has told nobody.
        self.reload_rules(admission)?;
        let (maintenance, theirs) = (self.clone(), admission.clone());
        tasks.spawn(listener.serve(move |request| maintenance.clone().answer(theirs.clone(), request)));
        tasks.spawn(self.clone().run(admission.clone(), certificates.clone()));
        Ok(())
    }

    async fn run(self: Arc<Self>, admission: Arc<Admission>, certificates: Arc<Certificates>) {
        let surveying = async {
            loop {
                admission.await_network_client().await;
                let pause = admission.registry.lock().survey();
                tokio::time::sleep(pause).await;
            }
        };
        let saving = async {
            let mut warned_at = None::<Instant>;
            loop {
                tokio::time::sleep(SAVE_PERIOD).await;
                let (this, theirs, files) = (self.clone(), admission.clone(), certificates.clone());
                let work = move || [files.reload(), this.reload_rules(&theirs).map(drop), this.save(&theirs)];
                let problems: Vec<_> =
                    spawn_blocking(work).await.into_iter().flatten().filter_map(Result::err).collect();
                if problems.is_empty() {
                    if !certificates.has_files() {
                        admission.await_work().await;
                    }
                } else if warned_at.is_none_or(|at| at.elapsed() > WARNING_PERIOD) {
                    for problem in problems {
                        tracing::warn!("{problem} {}", problem.hint());
                    }
                    warned_at = Some(Instant::now());
                }
            }
        };
        tokio::join!(surveying, saving);
    }

    /// Returns how many connections the rules cut. It blocks.
    fn reload_rules(&self, admission: &Admission) -> Result<usize, Problem> {
        let _reloading = self.reloading.lock();
        let rules = rule_log::read(&self.folder)?;
        Ok(admission.registry.lock().set_rules(rules))
    }

    /// Saves the usage, the nodes and the audit. It blocks.
    pub(crate) fn save(&self, admission: &Admission) -> Result<(), Problem> {
        let mut store = self.store.lock();
        let (usage, nodes) = {
            let registry = &mut *admission.registry.lock();
            registry.survey();
            (std::mem::take(&mut registry.ledger.unsaved), registry.directory.take_unsaved())
        };
        if (!usage.is_empty() || !nodes.is_empty())
            && let Err(problem) = store.save(&usage, &nodes)
        {
            // They are saved once the disk takes them again.
            let registry = &mut *admission.registry.lock();
            for (node, _) in nodes {
                registry.directory.mark_unsaved(node);
            }
            for (account, traffic) in usage {
                ledger::add(registry.ledger.unsaved.entry(account).or_default(), traffic);
            }
            return Err(problem);
        }
        admission.audit.save()
    }

    async fn answer(self: Arc<Self>, admission: Arc<Admission>, request: Request) -> Result<Value, Problem> {
        let work = move || match request {
            Request::Status => Ok(json!(admission.registry.lock().status(|_| true))),
            Request::ReloadRules => self.reload_rules(&admission).map(Value::from),
            Request::Save => self.save(&admission).map(|()| Value::Null),
        };
        spawn_blocking(work).await.map_err(|error| system_error("answer a command", error))?
    }
}
