//! The relay carries streams from nodes to viewers. It admits them by token, keeps each viewer's ack window, gives each
//! lane its credit, serves the page, and can record. It never decodes a picture.

#![warn(missing_docs)]

mod address;
#[doc(hidden)]
pub mod admin;
mod admission;
mod audit;
mod certificates;
#[doc(hidden)]
pub mod command;
mod console;
mod descriptors;
mod directory;
mod fairness;
mod gate;
mod http;
mod hub;
mod keys;
mod ledger;
mod listen;
mod maintenance;
#[doc(hidden)]
pub mod manual;
mod metrics;
mod node_links;
#[doc(hidden)]
pub mod operator;
mod recording;
mod registry;
mod room;
mod rule_log;
mod rules;
mod serving;
mod settings;
mod state_files;
mod state_recovery;
mod status;
mod store;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use address::DEFAULT_PORT;
#[doc(hidden)]
pub use address::{any_address, lan_addresses, parse_listen};
use framewire_transport::{Claims, Connection, Scope};
pub use framewire_transport::{Link, Problem, Role, code};
pub use keys::Keys;
#[doc(hidden)]
pub use state_files::default_state_dir;
use tokio::task::JoinSet;

use self::{
    admission::{Admission, Caller},
    audit::Audit,
    certificates::Certificates,
    listen::Sockets,
    maintenance::Maintenance,
    recording::{Library, Recorders},
    serving::Serving,
    settings::{Layer, Settings, Shelf},
};

/// How long a stopping relay waits for its last words to be delivered.
const DRAIN: Duration = Duration::from_secs(2);

/// Where a relay listens and keeps its keys.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RelayOptions {
    /// For both TCP and UDP. Port 0 is any free one. Off loopback, the page is served over HTTPS.
    pub listen: SocketAddr,
    /// The folder of its keys and its database, which are made there if they are missing.
    pub state_dir: PathBuf,
    /// Whether to record there who watched and who held control, for `framewire-relay audit`. Off by default.
    pub audit: bool,
    /// How to record its nodes. By default it does not.
    pub recording: Option<RecordingOptions>,
    /// The other sites whose pages may connect, such as `https://app.example`, or `*` for all.
    pub origins: Vec<String>,
    /// A PEM file of the Ed25519 public keys whose tokens it admits, besides its own.
    pub trusted_keys: Option<PathBuf>,
}

/// Where recordings go, and how many are kept. Their index is in the relay's state folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordingOptions {
    /// It is made if it is missing. Other files there are left alone.
    pub folder: PathBuf,
    /// From 1 to 90 days; 14 by default.
    pub retention: Duration,
    /// The most bytes for all recordings together; 10 GB by default.
    pub quota: Option<u64>,
}

impl RecordingOptions {
    /// The options that have no default.
    pub fn new(folder: PathBuf) -> Self {
        let Shelf { retention, quota, .. } = Shelf::default();
        Self { folder, retention, quota }
    }
}

impl RelayOptions {
    /// The options that have no default.
    pub fn new(listen: SocketAddr, state_dir: PathBuf) -> Self {
        Self { listen, state_dir, audit: false, recording: None, origins: Vec::new(), trusted_keys: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// `framewire-relay serve`. No other of its kind runs in its state folder, and it serves metrics.
    Standalone,
    /// Inside another program. Several may share a state folder.
    Embedded { audit: bool },
}

/// A running relay. Dropping it ends its connections without a word; [`Relay::stop`] tells them.
pub struct Relay {
    address: SocketAddr,
    admission: Arc<Admission>,
    endpoint: quinn::Endpoint,
    maintenance: Arc<Maintenance>,
    tasks: JoinSet<()>,
    /// Held by a standalone relay.
    _lock: Option<std::fs::File>,
}

impl Relay {
    /// Binds its ports, and serves on the caller's tokio runtime. The commands of `framewire-relay`, such as `revoke` and
    /// `limit`, reach it through its state folder. A viewing lasts until its link expires.
    pub async fn start(options: &RelayOptions) -> Result<Self, Problem> {
        let mut settings = Settings { listen: options.listen, viewing_time: None, ..Layer::default().into() };
        let origins: Result<_, String> = options.origins.iter().map(|origin| origin.parse()).collect();
        let invalid = |why| Problem::invalid(format!("{why}."), "Correct `origins`.");
        (settings.origins, settings.trusted_keys) = (origins.map_err(invalid)?, options.trusted_keys.clone());
        if let Some(RecordingOptions { folder, retention, quota }) = options.recording.clone() {
            (settings.record, settings.shelf) = (true, Shelf::checked(Some(folder), retention, quota)?);
        }
        Self::launch(settings, &options.state_dir, Mode::Embedded { audit: options.audit }).await
    }

    async fn launch(settings: Settings, folder: &Path, mode: Mode) -> Result<Self, Problem> {
        let is_standalone = mode == Mode::Standalone;
        let settings = Arc::new(settings);
        let sockets = Sockets::bind(settings.listen)?;
        let address = sockets.address;
        let url = settings.url.clone().unwrap_or_else(|| address::url(address));
        let lock = is_standalone.then(|| serving::lock(folder)).transpose()?;
        let store = state_recovery::prepare(folder, is_standalone)?;

        let mut keys = Keys::open(folder)?;
        keys.token.url = Some(url.clone());
        if let Some(file) = &settings.trusted_keys {
            keys.token.trusted = keys::read_trusted(file)?;
        }
        let certificates = Arc::new(Certificates::new(&keys, settings.certificate.clone())?);
        let metrics_secret = is_standalone.then(|| keys::metrics_secret(folder)).transpose()?;

        let audit = match mode {
            Mode::Embedded { audit: false } => Audit::default(),
            _ => Audit::open(folder, is_standalone)?,
        };
        let maintenance = Arc::new(Maintenance::new(folder, store));
        let mut registry = maintenance.load_registry(settings.clone(), audit)?;
        // An operator's recordings can be played, and are swept, also once nothing more is recorded.
        if is_standalone || settings.records_any() {
            registry.recorders = Some(Recorders::new(Library::open(folder, &settings, !is_standalone)?));
        }
        let admission = Arc::new(Admission::new(keys, registry));
        let (endpoint, mut tasks) = sockets.serve(&admission, &certificates, metrics_secret)?;
        tasks.spawn(admission.audit.clone().keep());
        if let Some(recorders) = &admission.recorders {
            tasks.spawn(recorders.library.clone().keep());
        }
        if is_standalone {
            Serving { url, is_pinned: settings.is_pinned(), monthly_budget: settings.monthly_budget }.write(folder)?;
        }
        maintenance.start(&admission, &certificates, &mut tasks)?;
        Ok(Self { address, admission, endpoint, maintenance, tasks, _lock: lock })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The start of its links. If it listens on every address, this has the one that a LAN is likeliest to reach.
    pub fn url(&self) -> String {
        self.admission.settings.url.clone().unwrap_or_else(|| address::url(self.address))
    }

    /// What makes its links.
    pub fn keys(&self) -> &Keys {
        &self.admission.keys
    }

    /// The link for a node in this process. The links that the node makes can open its recordings from now on.
    #[doc(hidden)]
    pub fn local_node_link(&self, node: &str) -> Result<Link, Problem> {
        const LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let claims = Claims {
            scopes: vec![Scope::Replay.to_string()],
            recordings_since: Some(now.as_millis() as u64),
            ..Claims::new(node, Role::Node, "", LIFETIME)
        };
        Link::new(&self.url(), node, &self.keys().token.sign(&claims)?, Some(self.keys().pin()))
    }

    /// Makes connections to it that stay within this process. They are admitted like any other.
    #[doc(hidden)]
    pub fn local(&self) -> impl Fn() -> Connection + Send + Sync + 'static {
        let admission = self.admission.clone();
        move || {
            let (theirs, ours) = Connection::pair();
            tokio::spawn(admission.clone().serve(ours, Caller::new(None)));
            theirs
        }
    }

    /// Tells every node and viewer that it is stopping, and closes.
    pub async fn stop(mut self) {
        self.tasks.abort_all();
        let drained = async {
            self.admission.stop().await;
            self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
            self.endpoint.wait_idle().await;
        };
        // The recordings end before their nodes are sent away, which they would otherwise note as a gap.
        if let Some(recorders) = &self.admission.recorders
            && tokio::time::timeout(DRAIN, recorders.stop()).await.is_err()
        {
            tracing::warn!("the disk did not take the end of a recording in time");
        }
        _ = tokio::time::timeout(DRAIN, drained).await;
        if let Err(problem) = self.maintenance.save(&self.admission) {
            tracing::warn!("the last seconds were not saved: {problem}");
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.admission.begin_stopping();
        self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
    }
}
