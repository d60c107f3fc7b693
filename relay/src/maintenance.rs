//! The relay's background work: sampling traffic, saving, reloading certificates and rules, and answering admin
//! requests.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_command::admin::AdminListener;
use framewire_protocol::{system_error, unix_now};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::{JoinSet, spawn_blocking};

use crate::{
    Problem,
    admin::{ADMIN_KIND, Request},
    admission::Admission,
    audit::AuditLog,
    certificates::Certificates,
    directory::NodeDirectory,
    registry::Registry,
    settings::Settings,
    store::Store,
    usage::{self, UsageMeter, UsageStore},
};

/// A crash loses at most this much of the usage.
const SAVE_PERIOD: Duration = Duration::from_secs(5);
const WARNING_PERIOD: Duration = Duration::from_secs(600);

pub(crate) struct Maintenance {
    folder: PathBuf,
    state: Arc<dyn Store>,
    /// `None` in a build without a database.
    store: Mutex<Option<Box<dyn UsageStore>>>,
    /// Held from reading the rules until they are in force, so that older ones never replace newer ones.
    reloading: Mutex<()>,
}

impl Maintenance {
    pub(crate) fn new(folder: &Path, state: Arc<dyn Store>, store: Option<Box<dyn UsageStore>>) -> Self {
        Self { folder: folder.into(), state, store: Mutex::new(store), reloading: Mutex::default() }
    }

    pub(crate) fn load_registry(&self, settings: Arc<Settings>, audit: AuditLog) -> Result<Registry, Problem> {
        let today = usage::date_of(unix_now());
        let mut sent = 0;
        let mut directory = NodeDirectory::default();
        if let Some(store) = &*self.store.lock() {
            sent = store.sent_in_month(&usage::month_of(today))?;
            directory = NodeDirectory::new(store.load_nodes()?);
        }
        Ok(Registry::new(settings, self.state.load_rules()?, UsageMeter::new(today, sent), directory, audit))
    }

    pub(crate) fn start(
        self: &Arc<Self>,
        admission: &Arc<Admission>,
        certificates: &Arc<Certificates>,
        tasks: &mut JoinSet<()>,
    ) -> Result<(), Problem> {
        let listener = AdminListener::bind(&self.folder, ADMIN_KIND)?;
        // Picks up a rule change that was made before the listener existed.
        self.reload_rules(admission)?;
        let maintenance = self.clone();
        let shared = admission.clone();
        tasks.spawn(listener.serve(move |request| maintenance.clone().handle_request(shared.clone(), request)));
        tasks.spawn(self.clone().run(admission.clone(), certificates.clone()));
        Ok(())
    }

    async fn run(self: Arc<Self>, admission: Arc<Admission>, certificates: Arc<Certificates>) {
        let sampling = async {
            loop {
                admission.await_network_client().await;
                let pause = admission.registry.lock().sample_traffic();
                tokio::time::sleep(pause).await;
            }
        };
        let saving = async {
            let mut warned_at = None::<Instant>;
            loop {
                tokio::time::sleep(SAVE_PERIOD).await;
                let work = {
                    let maintenance = self.clone();
                    let admission = admission.clone();
                    let certificates = certificates.clone();
                    move || {
                        // In a cluster, the heartbeat reloads the rules.
                        let reloaded = match admission.cluster {
                            Some(_) => maintenance.reload_total(&admission),
                            None => maintenance.reload_rules(&admission),
                        };
                        [certificates.reload(), reloaded, maintenance.save(&admission)]
                    }
                };
                let problems: Vec<_> =
                    spawn_blocking(work).await.into_iter().flatten().filter_map(Result::err).collect();
                if problems.is_empty() {
                    if !certificates.has_files() && admission.cluster.is_none() {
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
        tokio::join!(sampling, saving);
    }

    /// Blocks.
    pub(crate) fn reload_rules(&self, admission: &Admission) -> Result<(), Problem> {
        let _reloading = self.reloading.lock();
        let rules = self.state.load_rules()?;
        admission.registry.lock().set_rules(rules);
        admission.changed.notify_waiters();
        Ok(())
    }

    /// Counts the other relays' bytes against the budget. Blocks.
    fn reload_total(&self, admission: &Admission) -> Result<(), Problem> {
        let month = usage::month_of(usage::date_of(unix_now()));
        if let Some(store) = &*self.store.lock() {
            let sent = store.sent_in_month(&month)?;
            admission.registry.lock().meter.set_saved_total(&month, sent);
        }
        Ok(())
    }

    /// Saves the usage, the nodes and the audit. Blocks.
    pub(crate) fn save(&self, admission: &Admission) -> Result<(), Problem> {
        let mut store = self.store.lock();
        let mut registry = admission.registry.lock();
        registry.sample_traffic();
        let usage = std::mem::take(&mut registry.meter.unsaved);
        let nodes = registry.directory.take_unsaved();
        drop(registry);
        if let Some(store) = store.as_mut()
            && (!usage.is_empty() || !nodes.is_empty())
            && let Err(problem) = store.save(&usage, &nodes)
        {
            // Put back, so that the next save tries again.
            let registry = &mut *admission.registry.lock();
            for (node, _) in nodes {
                registry.directory.mark_unsaved(node);
            }
            for (key, traffic) in usage {
                usage::add(registry.meter.unsaved.entry(key).or_default(), traffic);
            }
            return Err(problem);
        }
        admission.audit.save()
    }

    pub(crate) async fn handle_request(
        self: Arc<Self>,
        admission: Arc<Admission>,
        request: Request,
    ) -> Result<Value, Problem> {
        let work = move || match request {
            Request::Status => {
                let status = admission.registry.lock().status(|_| true);
                Ok(json!(admission.cluster.iter().fold(status, |status, cluster| status.in_cluster(cluster))))
            }
            Request::ReloadRules => {
                self.reload_rules(&admission)?;
                Ok(std::mem::take(&mut admission.registry.lock().closed_by_rules).into())
            }
            Request::Save => self.save(&admission).map(|()| Value::Null),
        };
        spawn_blocking(work).await.map_err(|error| system_error("answer a command", error))?
    }
}
