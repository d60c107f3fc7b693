//! The computers of one state folder.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::Path,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use framewire_command::{
    read_text, secret,
    state_files::{self, open_lock_file, unusable},
};
use framewire_engine::{Link, Links, Problem, builtin::ComputerState, code, quoted};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::{
    computer::{Action, CommandRecord, Computer, ComputerInfo, LINKS_FILE},
    error::blocking,
    host::{Host, SupervisorOptions},
    record::{Definition, Record, this_month},
    sandbox::{self, Launcher, NetworkAccess},
    settings::{Settings, check_name},
    storage::Storage,
};

const MAX_COMPUTERS: usize = 5000;
/// A computer that saves its home answers only afterwards. It has the lease then, so no other host has deleted it.
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
const PARALLEL_DELETION_CHECKS: usize = 16;
const PURGE_PERIOD: Duration = Duration::from_secs(6 * 3600);

/// What [`Supervisor::reset`] wipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reset {
    /// The whole home, and the list of recent commands.
    Home,
    /// The profiles of Chromium, Chrome, Edge and Firefox in it.
    Browser,
}

/// What happens to a supervisor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SupervisorEvent {
    /// Its link at a remote relay, with a token that lasts longer. Keep it, to start with after the first has expired.
    Renewed(Link),
}

/// Creates computers, and wakes them and puts them to sleep. Clones share them. Call [`Self::stop`] at the end.
#[derive(Clone)]
pub struct Supervisor(Arc<Inner>);

struct Inner {
    host: Arc<Host>,
    computers: Mutex<BTreeMap<String, Computer>>,
    deleted: Mutex<Vec<Record>>,
    /// Why a computer's folder cannot be used, by the name, which stays taken.
    damaged: Mutex<BTreeMap<String, Problem>>,
    /// Held while a name comes or goes.
    naming: tokio::sync::Mutex<()>,
    link_changes: tokio::sync::Mutex<watch::Receiver<Option<Result<Link, Problem>>>>,
    _lock: File,
}

fn unknown(name: &str) -> Problem {
    Problem::new(code::COMPUTER_UNKNOWN, format!("There is no computer {}.", quoted(name)), "List the computers.")
}

fn name_in_use(name: &str) -> Problem {
    let hint = format!("Choose another name. `framewire computer links {name}` prints its links.");
    Problem::new(code::NAME_IN_USE, format!("There is a computer {name} already."), hint)
}

fn lock_root(root: &Path) -> Result<File, Problem> {
    let lock = open_lock_file(&root.join("serve.lock"))?;
    let message = format!("Another supervisor is using {}.", root.display());
    lock.try_lock()
        .map_err(|_| Problem::new(code::NAME_IN_USE, message, "Use that one, or give another --state-dir."))?;
    Ok(lock)
}

/// This machine's name, and an id that tells its state folders apart.
fn host_id(root: &Path) -> Result<String, Problem> {
    let path = root.join("host-id");
    let id = state_files::create(&path, &secret::generate()).and_then(|()| read_text(&path, 1000));
    Ok(format!("{} {:.12}", gethostname::gethostname().display(), id.map_err(|error| unusable(&path, error))?))
}

impl Supervisor {
    /// Fails if this machine cannot isolate a computer. Those of the state folder start asleep.
    pub async fn start(options: SupervisorOptions) -> Result<Self, Problem> {
        let root = std::path::absolute(options.state_dir.join("computers"))
            .map_err(|error| unusable(&options.state_dir, error))?;
        let lock = lock_root(&root)?;
        sandbox::check_hidden(&root)?;
        let storage = match &options.storage {
            Some(address) => Some(Storage::open(address, host_id(&root)?).await?),
            None => None,
        };
        let (link, link_changes) = watch::channel(None);
        let network = options.has_network.then(|| NetworkAccess { private: options.reachable_networks.clone() });
        let host = Arc::new(Host {
            launcher: Launcher::new(&options.program, &root, network).await?,
            starts: Semaphore::new(2 * std::thread::available_parallelism().map_or(1, Into::into)),
            deletion_checks: Semaphore::new(PARALLEL_DELETION_CHECKS),
            renewed_at: Mutex::default(),
            awake_times: Mutex::default(),
            options,
            root,
            storage,
            link,
        });
        let supervisor = Self(Arc::new(Inner {
            host,
            computers: Mutex::default(),
            deleted: Mutex::default(),
            damaged: Mutex::default(),
            naming: tokio::sync::Mutex::default(),
            link_changes: link_changes.into(),
            _lock: lock,
        }));
        supervisor.load().await?;
        tokio::spawn(purge_regularly(Arc::downgrade(&supervisor.0)));
        Ok(supervisor)
    }

    /// A damaged folder is left as it is, and keeps no other computer from starting.
    async fn load(&self) -> Result<(), Problem> {
        let (host, month) = (&self.0.host, this_month());
        for entry in fs::read_dir(&host.root).map_err(|error| unusable(&host.root, error))?.flatten() {
            let load = async {
                let Some(record) = Record::load(&entry.path())? else { return Ok(()) };
                for (waker, time) in record.definition.usage.by_waker(&month) {
                    host.add_awake_time(&month, waker, time);
                }
                if record.definition.deleted_at.is_some() {
                    self.0.deleted.lock().push(record);
                    return Ok(());
                }
                self.add(record, false).await.map(drop)
            };
            if let Err(problem) = load.await {
                framewire_command::note(framewire_command::problem_text("warning: a computer is left out", &problem));
                let folder = entry.file_name().to_string_lossy().into_owned();
                self.0.damaged.lock().extend(folder.split_once('@').map(|(name, _)| (name.into(), problem)));
            }
        }
        Ok(())
    }

    fn check_undamaged(&self, name: &str) -> Result<(), Problem> {
        self.0.damaged.lock().get(name.trim()).cloned().map_or(Ok(()), Err)
    }

    fn check_free(&self, name: &str) -> Result<(), Problem> {
        let computers = self.0.computers.lock();
        if computers.len() >= MAX_COMPUTERS {
            return Err(Problem::invalid(
                format!("A supervisor has at most {MAX_COMPUTERS} computers."),
                "Delete some.",
            ));
        }
        if computers.contains_key(name) { Err(name_in_use(name)) } else { Ok(()) }
    }

    async fn add(&self, record: Record, is_new: bool) -> Result<Computer, Problem> {
        let name = record.definition.name.clone();
        self.check_free(&name)?;
        let computer = Computer::start(self.0.host.clone(), record, is_new).await?;
        self.0.computers.lock().insert(name, computer.clone());
        Ok(computer)
    }

    async fn save(&self, record: &Record) -> Result<(), Problem> {
        let (record, root) = (record.clone(), self.0.host.root.clone());
        blocking(move || record.save(&root)).await
    }

    /// Starts a computer that this host has no folder of yet.
    async fn add_new(&self, definition: Definition) -> Result<Computer, Problem> {
        let record = Record::new(definition);
        let folder = record.folder(&self.0.host.root);
        let is_new_folder = !folder.exists();
        if Record::load(&folder)?.is_some() {
            return Err(unusable(&folder, "it belongs to a computer that is not running"));
        }
        let add = async {
            self.save(&record).await?;
            self.add(record, true).await
        };
        let added = add.await;
        if added.is_err() && is_new_folder {
            _ = fs::remove_dir_all(folder);
        }
        added
    }

    /// Moves the computers that have been deleted, here or on another host, to the list of deleted ones.
    async fn collect_deleted(&self) {
        let deleted = || self.0.computers.lock().values().find(|computer| computer.is_deleted()).cloned();
        while let Some(computer) = deleted() {
            computer.ended().await;
            let mut computers = self.0.computers.lock();
            let name = computer.record().definition.name;
            if computers.get(&name).is_some_and(Computer::is_deleted) {
                self.0.deleted.lock().extend(computers.remove(&name).map(|computer| computer.record()));
            }
        }
    }

    /// One that another host has put into the object store is taken on here.
    async fn find(&self, name: &str) -> Result<Computer, Problem> {
        self.collect_deleted().await;
        let known = || self.0.computers.lock().get(name.trim()).cloned();
        if known().is_none() {
            self.check_undamaged(name)?;
        }
        let Some(storage) = self.0.host.storage.as_ref().filter(|_| known().is_none()) else {
            return known().ok_or_else(|| unknown(name));
        };
        let _naming = self.0.naming.lock().await;
        if let Some(computer) = known() {
            return Ok(computer);
        }
        let definition = storage.find(name.trim()).await?.ok_or_else(|| unknown(name))?;
        let deleted = self.0.deleted.lock().iter().find(|record| record.definition.id == definition.id).cloned();
        match deleted {
            Some(record) => self.restore(record).await,
            None => self.add_new(definition).await,
        }
    }

    /// Whether computers' memory is limited, which takes cgroups that this process may make.
    pub fn limits_memory(&self) -> bool {
        self.0.host.launcher.limits_memory()
    }

    /// An error is why the relay has ended the supervisor's link for good.
    pub async fn next_event(&self) -> Result<SupervisorEvent, Problem> {
        let mut changes = self.0.link_changes.lock().await;
        loop {
            // The host has the sender.
            _ = changes.changed().await;
            if let Some(link) = changes.borrow_and_update().clone() {
                return link.map(SupervisorEvent::Renewed);
            }
        }
    }

    /// The computers by name, and then the deleted ones. It wakes none.
    pub fn list(&self) -> Vec<ComputerInfo> {
        let mut all: Vec<_> = self.0.computers.lock().values().map(Computer::info).collect();
        all.extend(self.0.deleted.lock().iter().map(|record| self.describe_deleted(record)));
        all
    }

    fn describe_deleted(&self, record: &Record) -> ComputerInfo {
        ComputerInfo::new(record, ComputerState::Asleep, self.0.host.storage.is_some())
    }

    /// One computer, without waking it.
    pub async fn info(&self, name: &str) -> Result<ComputerInfo, Problem> {
        Ok(self.find(name).await?.info())
    }

    /// Its last 20 commands, the earliest first, without waking it.
    pub async fn commands(&self, name: &str) -> Result<Vec<CommandRecord>, Problem> {
        Ok(self.find(name).await?.history().await)
    }

    /// It starts asleep, and takes no room until its first wake.
    pub async fn create(&self, name: &str, settings: Settings) -> Result<ComputerInfo, Problem> {
        let name = name.trim();
        check_name(name).and(settings.check()).and(self.check_undamaged(name))?;
        self.collect_deleted().await;
        let _naming = self.0.naming.lock().await;
        self.check_free(name)?;
        let definition = Definition::new(name, settings);
        if let Some(storage) = &self.0.host.storage {
            if storage.find(name).await?.is_some() {
                return Err(name_in_use(name));
            }
            storage.publish(&definition).await?;
        }
        let computer = self.add_new(definition).await?;
        computer.audit("create");
        Ok(computer.info())
    }

    /// New links that last for `lifetime`, also through sleep and restarts. Earlier ones stay valid.
    pub async fn links(&self, name: &str, lifetime: Duration) -> Result<Links, Problem> {
        if self.0.host.storage.is_some() {
            // Links that are issued before a deletion elsewhere is noticed would end with it.
            _ = tokio::time::timeout(CHECK_TIMEOUT, self.find(name).await?.act(Action::CheckDeletion)).await;
        }
        self.find(name).await?.links(lifetime).await
    }

    async fn act(&self, name: &str, action: Action) -> Result<ComputerInfo, Problem> {
        let computer = self.find(name).await?;
        computer.act(action).await.map(|()| computer.info())
    }

    /// Returns once its desktop is there.
    pub async fn wake(&self, name: &str) -> Result<ComputerInfo, Problem> {
        self.act(name, Action::Wake).await
    }

    /// Ends its programs, also while they are in use. Returns once no process is left and the home is saved.
    pub async fn sleep(&self, name: &str) -> Result<ComputerInfo, Problem> {
        self.act(name, Action::Sleep).await
    }

    /// `confirm` has to be its name. It fails while a command runs or someone has control, and leaves it asleep.
    pub async fn reset(&self, name: &str, confirm: &str, what: Reset) -> Result<ComputerInfo, Problem> {
        self.act(name, Action::Reset { confirm: confirm.into(), is_browser_only: what == Reset::Browser }).await
    }

    /// Changes how long it may be awake in a calendar month. `None` removes the cap.
    pub async fn set_max_awake(&self, name: &str, max_awake: Option<Duration>) -> Result<ComputerInfo, Problem> {
        self.act(name, Action::SetMaxAwake(max_awake)).await
    }

    /// Ends its links, and frees its name. Its home is kept for 30 days.
    pub async fn delete(&self, name: &str) -> Result<ComputerInfo, Problem> {
        let info = self.act(name, Action::Delete).await?;
        self.collect_deleted().await;
        Ok(info)
    }

    /// Brings back the computer of this name that was deleted last, with its home. Its earlier links stay ended.
    pub async fn undelete(&self, name: &str) -> Result<ComputerInfo, Problem> {
        self.collect_deleted().await;
        let _naming = self.0.naming.lock().await;
        let (name, deleted) = (name.trim(), self.0.deleted.lock().clone());
        // Another host may have purged an expired one, and the home here may be outdated.
        let latest = deleted
            .into_iter()
            .filter(|record| record.definition.name == name && !self.has_expired(record))
            .max_by_key(|record| record.definition.deleted_at);
        let record = latest.ok_or_else(|| {
            Problem::new(
                code::COMPUTER_UNKNOWN,
                format!("No computer {} has been deleted in the last 30 days.", quoted(name)),
                "List the computers.",
            )
        })?;
        Ok(self.restore(record).await?.info())
    }

    async fn restore(&self, mut record: Record) -> Result<Computer, Problem> {
        let Definition { name, id, .. } = &record.definition.clone();
        self.check_free(name)?;
        if let Some(storage) = &self.0.host.storage {
            let stored = match storage.find(name).await? {
                None => storage.publish(&record.definition).await?,
                Some(other) if other.id != *id => return Err(name_in_use(name)),
                Some(stored) => stored,
            };
            record.definition.links_ended_at = stored.links_ended_at;
        }
        // With the same ids, the relay would accept the ended links again.
        let links = record.folder(&self.0.host.root).join(LINKS_FILE);
        fs::write(&links, "").map_err(|error| unusable(&links, error))?;
        record.definition.deleted_at = None;
        self.save(&record).await?;
        let computer = self.add(record, false).await?;
        self.forget_deleted(id);
        computer.audit("undelete");
        Ok(computer)
    }

    /// Puts every computer to sleep, and leaves the relay.
    pub async fn stop(&self) {
        let computers = std::mem::take(&mut *self.0.computers.lock());
        join_all(computers.values().map(|computer| computer.act(Action::Stop))).await;
    }

    fn has_expired(&self, record: &Record) -> bool {
        self.describe_deleted(record).kept_until.is_some_and(|until| until < SystemTime::now())
    }

    fn forget_deleted(&self, id: &str) {
        self.0.deleted.lock().retain(|record| record.definition.id != id);
    }

    async fn purge_expired(&self) {
        self.collect_deleted().await;
        let _naming = self.0.naming.lock().await;
        let deleted = self.0.deleted.lock().clone();
        for record in deleted.into_iter().filter(|record| self.has_expired(record)) {
            let name = record.definition.name.clone();
            if let Err(problem) = self.purge(record).await {
                tracing::warn!("the deleted computer {name} cannot be removed: {problem}");
            }
        }
    }

    /// The store decides, since the home here may have changes that were never saved.
    async fn purge(&self, mut record: Record) -> Result<(), Problem> {
        let deleted_at = match &self.0.host.storage {
            Some(storage) => storage.purge(&record.definition).await?,
            None => record.definition.deleted_at,
        };
        if deleted_at.is_none() {
            self.restore(record).await?;
        } else if deleted_at == record.definition.deleted_at {
            let folder = record.folder(&self.0.host.root);
            blocking(move || fs::remove_dir_all(&folder).map_err(|error| unusable(&folder, error))).await?;
            self.forget_deleted(&record.definition.id);
        } else {
            record.definition.deleted_at = deleted_at;
            self.save(&record).await?;
            self.forget_deleted(&record.definition.id);
            self.0.deleted.lock().push(record);
        }
        Ok(())
    }
}

async fn purge_regularly(supervisor: Weak<Inner>) {
    while let Some(inner) = supervisor.upgrade() {
        Supervisor(inner).purge_expired().await;
        tokio::time::sleep(PURGE_PERIOD).await;
    }
}
