//! The relay carries streams from nodes to viewers. It admits them by token, keeps each viewer's ack window, gives each
//! lane its credit, serves the page, and can record. It never decodes a picture.
//!
//! # Cargo features
//!
//! All are on by default. [`Relay::start`] works with none of them.
//!
//! | Feature | Adds | Without it |
//! |---|---|---|
//! | `cli` | The `framewire-relay` binary. Implies `sqlite` | Only the library |
//! | `sqlite` | `relay.db` in the state folder | [`RelayOptions::audit`] and [`RelayOptions::recording`] fail. Usage and the nodes seen are not saved. Revocations, limits and pauses still are |
//! | `postgres` | The binary's `--database`, for a cluster of relays. Implies `cli` | One relay for each state folder |
//! | `s3` | The binary's `--storage`. Implies `cli` | Recordings stay on the relay's disk |
//! | `acme` | The binary's `--acme`. Implies `cli` | A certificate comes from files |
//! | `pages` | The viewer's web pages, whose build needs Node.js | Browsers connect only from pages that you serve; see [`RelayOptions::origins`] |

#![warn(missing_docs)]
// Settings files, rule changes and queries have callers only in the operator's commands, and so on for each feature.
#![cfg_attr(not(all(feature = "acme", feature = "postgres", feature = "s3")), allow(dead_code))]

#[cfg(feature = "acme")]
mod acme;
mod address;
mod admin;
#[cfg(feature = "cli")]
mod admin_store;
mod admission;
mod audit;
#[cfg(any(feature = "postgres", feature = "s3"))]
mod background;
mod bandwidth;
mod cap_shares;
mod certificates;
mod cluster;
mod descriptors;
mod directory;
#[cfg(feature = "cli")]
mod folder_admin;
mod folder_store;
mod http;
mod keys;
mod limiter;
mod listen;
mod maintenance;
mod metrics;
mod node_links;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod operator;
mod origin;
mod peers;
#[cfg(feature = "postgres")]
mod postgres;
mod recorder_queue;
mod recording;
mod registry;
#[cfg(feature = "sqlite")]
mod reports;
mod rule_log;
mod rules;
mod secrets;
mod self_signed;
mod serve_info;
mod session;
mod settings;
#[cfg(feature = "sqlite")]
mod sqlite;
mod status;
mod store;
mod usage;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use framewire_protocol::{Claims, Scope};
use framewire_transport::Connection;
use tokio::{sync::mpsc, task::JoinSet};

use self::{
    admission::{Admission, PendingClient},
    audit::AuditLog,
    certificates::Certificates,
    cluster::{Cluster, Member, PeerDialer},
    folder_store::FolderStore,
    http::HttpServer,
    listen::Sockets,
    maintenance::Maintenance,
    peers::Peers,
    recording::{FolderIndex, Recorders, RecordingStore},
    serve_info::ServeInfo,
    settings::{PartialSettings, Retention, Settings},
    store::Store,
};

pub use address::DEFAULT_PORT;
#[doc(hidden)]
pub use address::{any_address, lan_addresses, parse_listen};
pub use framewire_protocol::{Link, Problem, Role, code};
pub use keys::Keys;

/// How long a stopping relay waits for its recordings to be finished, and then for its last messages to be delivered.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a stopping relay waits for its clients to move to the cluster's other relays.
const MOVE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long it then waits for the object store to take the end of its recordings.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(20);
/// Of other relays, which have authenticated and wait to be served.
const MAX_WAITING_PEERS: usize = 1024;

/// Where a relay listens and keeps its keys.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RelayOptions {
    /// For both TCP and UDP. Port 0 picks a free port. Off loopback, the page is served over HTTPS.
    pub listen: SocketAddr,
    /// The folder for the relay's keys, rules and database, which are created if they are missing.
    pub state_dir: PathBuf,
    /// Whether to log who watched and who held control, for `framewire-relay audit`. Off by default. Needs `sqlite`.
    pub audit: bool,
    /// How to record the relay's nodes. By default, nothing is recorded. Needs `sqlite`.
    pub recording: Option<RecordingOptions>,
    /// A folder of recordings, or one file, to play and never to change. The relay then records nothing.
    #[doc(hidden)]
    pub replays: Option<PathBuf>,
    /// In place of the default of 1,000.
    #[doc(hidden)]
    pub max_nodes: Option<usize>,
    /// The other sites whose pages may connect, such as `https://app.example`, or `*` for all.
    pub origins: Vec<String>,
    /// A PEM file of Ed25519 public keys, whose tokens are admitted in addition to the relay's own.
    pub trusted_keys: Option<PathBuf>,
}

/// Where recordings go, and how many are kept. Their index is in the relay's state folder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordingOptions {
    /// Created if it is missing. Other files in it are left alone.
    pub folder: PathBuf,
    /// From 1 to 90 days; 14 by default.
    pub retention: Duration,
    /// The maximum total size of all recordings, in bytes; 10 GB by default.
    pub quota: Option<u64>,
}

impl RecordingOptions {
    /// Takes the required option, and uses defaults for the rest.
    pub fn new(folder: PathBuf) -> Self {
        let Retention { max_age, quota, .. } = Retention::default();
        Self { folder, retention: max_age, quota }
    }
}

impl RelayOptions {
    /// Takes the required options, and uses defaults for the rest.
    pub fn new(listen: SocketAddr, state_dir: PathBuf) -> Self {
        Self {
            listen,
            state_dir,
            audit: false,
            recording: None,
            replays: None,
            max_nodes: None,
            origins: Vec::new(),
            trusted_keys: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode<'a> {
    /// `framewire-relay serve`. At most one runs in a state folder, and it serves metrics.
    Standalone,
    /// Inside another program. Several may share a state folder.
    Embedded { audit: bool },
    /// Plays the recordings at this path.
    Replay(&'a Path),
}

/// A running relay. Dropping it closes its connections abruptly; [`Relay::stop`] first tells each client why.
pub struct Relay {
    address: SocketAddr,
    admission: Arc<Admission>,
    endpoint: quinn::Endpoint,
    maintenance: Arc<Maintenance>,
    tasks: JoinSet<()>,
    /// A standalone relay's lock on its state folder.
    _lock: Option<std::fs::File>,
}

impl Relay {
    /// Binds its ports, and serves on the caller's tokio runtime. The commands of `framewire-relay`, such as `revoke`
    /// and `limit`, reach it through its state folder. A viewing lasts until its link expires.
    pub async fn start(options: &RelayOptions) -> Result<Self, Problem> {
        let mut settings = Settings { listen: options.listen, viewing_time: None, ..PartialSettings::default().into() };
        settings.max_nodes = options.max_nodes.unwrap_or(settings.max_nodes);
        let origins: Result<_, String> = options.origins.iter().map(|origin| origin.parse()).collect();
        let invalid = |why| Problem::invalid(format!("{why}."), "Correct `origins`.");
        settings.origins = origins.map_err(invalid)?;
        settings.trusted_keys = options.trusted_keys.clone();
        if let Some(RecordingOptions { folder, retention, quota }) = options.recording.clone() {
            settings.record = true;
            settings.retention = Retention { folder: Some(folder), max_age: retention, quota };
            settings.retention.validate()?;
        }
        let mode = options.replays.as_deref().map_or(Mode::Embedded { audit: options.audit }, Mode::Replay);
        let store = Arc::new(FolderStore::open(options.state_dir.clone())?);
        Self::launch(settings, &options.state_dir, store, mode, |_| axum::Router::new()).await
    }

    /// `routes` makes the HTTP routes that the caller adds to the relay's own.
    async fn launch(
        settings: Settings,
        folder: &Path,
        store: Arc<dyn Store>,
        mode: Mode<'_>,
        routes: impl FnOnce(Arc<Admission>) -> axum::Router,
    ) -> Result<Self, Problem> {
        let is_standalone = mode == Mode::Standalone;
        let settings = Arc::new(settings);
        let sockets = Sockets::bind(settings.listen)?;
        let address = sockets.address;
        let url = settings.url.clone().unwrap_or_else(|| address::url(address));
        let lock = if is_standalone { Some(serve_info::lock(folder)?) } else { None };
        let usage_store = store.prepare(is_standalone)?;

        let mut keys = Keys::load(store.secrets())?;
        keys.token.url = Some(url.clone());
        if let Some(file) = &settings.trusted_keys {
            keys.token.trusted = keys::read_trusted(file)?;
        }
        let certificates = Arc::new(Certificates::new(&keys, settings.certificate.clone())?);
        let metrics_secret = if is_standalone { Some(keys::metrics_secret(store.secrets())?) } else { None };

        let audit = match mode {
            Mode::Embedded { audit: false } | Mode::Replay(_) => AuditLog::default(),
            _ => AuditLog::new(store.open_audit(is_standalone)?),
        };
        let maintenance = Arc::new(Maintenance::new(folder, store.clone(), usage_store));
        let mut registry = maintenance.load_registry(settings.clone(), audit)?;
        if let Mode::Replay(path) = mode {
            let store = RecordingStore::new(Box::new(FolderIndex::open(path)?), folder, &settings.retention, false)?;
            registry.recorders = Some(Recorders::new(store));
        } else if is_standalone || settings.records_any() {
            // A standalone relay serves and sweeps existing recordings even when it records nothing.
            let index = store.open_index()?;
            registry.recorders = Some(Recorders::new(RecordingStore::open(index, folder, &settings, !is_standalone)?));
        }
        let (peer_sender, incoming_peers) = mpsc::channel(MAX_WAITING_PEERS);
        let cluster = store.open_cluster().map(|store| {
            let peer_url = settings.peer_url.clone().unwrap_or_else(|| address::url(address));
            let own = Member { id: store.id().into(), url: url.clone(), peer_url };
            let dialer = PeerDialer::new(&keys, &own.id);
            Arc::new(Cluster::new(own, store, dialer, peer_sender))
        });
        if let Some(cluster) = &cluster {
            cluster.store.join(&cluster.own)?;
        }
        let admission = Arc::new(Admission::new(keys, registry, cluster.clone()));
        let udp_port = http::advertised_udp_port(&settings, address);
        let routes = routes(admission.clone());
        let server = HttpServer::new(admission.clone(), certificates.clone(), udp_port, metrics_secret, routes)?;
        let (endpoint, mut tasks) = sockets.serve(&admission, &certificates, server)?;
        tasks.spawn(admission.audit.clone().run());
        if let Some(recorders) = admission.recorders.as_ref().filter(|_| !matches!(mode, Mode::Replay(_))) {
            tasks.spawn(recorders.store.clone().run_sweeps());
            tasks.spawn(recorders.store.clone().run_uploads());
        }
        if let Some(cluster) = cluster {
            Peers::new(cluster, admission.clone(), maintenance.clone(), certificates.clone(), udp_port)
                .start(incoming_peers, &mut tasks);
        }
        #[cfg(feature = "acme")]
        if let Some(acme) = &settings.acme {
            acme::start(acme, &url, store.clone(), certificates.clone(), &mut tasks)?;
        }
        if is_standalone {
            ServeInfo { url, is_pinned: settings.is_pinned(), monthly_budget: settings.monthly_budget }
                .write(store.secrets())?;
        }
        maintenance.start(&admission, &certificates, &mut tasks)?;
        Ok(Self { address, admission, endpoint, maintenance, tasks, _lock: lock })
    }

    /// The address that the relay listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL of the relay's links. With an unspecified listen address, it uses the likeliest LAN address.
    pub fn url(&self) -> String {
        self.admission.settings.url.clone().unwrap_or_else(|| address::url(self.address))
    }

    /// The keys that sign the relay's links.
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

    /// Each recorded node's name, and the address of its player with all scopes. The node recorded last comes first.
    #[doc(hidden)]
    pub fn replay_links(&self, lifetime: Duration) -> Result<Vec<(String, String)>, Problem> {
        let recordings = self.admission.recorders.as_ref().map(|recorders| recorders.store.list(None)).transpose()?;
        let mut links = Vec::<(String, String)>::new();
        for node in recordings.unwrap_or_default().into_iter().rev().map(|recording| recording.node) {
            if links.iter().all(|(known, _)| *known != node) {
                let scopes = [Scope::Replay, Scope::History].map(|scope| scope.to_string()).into();
                // A controller's link has the scopes of all that can be recorded.
                let claims = Claims { scopes, ..Claims::new(&node, Role::Controller, "", lifetime) };
                let link = Link::new(&self.url(), &node, &self.keys().token.sign(&claims)?, Some(self.keys().pin()))?;
                links.push((node, link.with_option("live", "no").for_page('r')));
            }
        }
        Ok(links)
    }

    /// Returns a connector for in-process connections. They are admitted like any other.
    #[doc(hidden)]
    pub fn local(&self) -> impl Fn() -> Connection + Send + Sync + 'static {
        let admission = self.admission.clone();
        move || {
            let (theirs, ours) = Connection::pair();
            tokio::spawn(admission.clone().serve(ours, PendingClient::new(None)));
            theirs
        }
    }

    /// Tells every node and viewer that it is stopping, and closes.
    pub async fn stop(mut self) {
        if let Some(cluster) = &self.admission.cluster {
            let has_others = cluster.begin_draining();
            self.admission.changed.notify_waiters();
            if has_others {
                _ = tokio::time::timeout(MOVE_TIMEOUT, cluster.await_no_clients()).await;
            }
        }
        self.tasks.abort_all();
        let drained = async {
            self.admission.stop().await;
            self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
            self.endpoint.wait_idle().await;
        };
        // Recordings are finished before the nodes are disconnected, which would otherwise be recorded as a gap.
        if let Some(recorders) = &self.admission.recorders
            && tokio::time::timeout(DRAIN_TIMEOUT, recorders.stop()).await.is_err()
        {
            tracing::warn!("the disk did not take the end of a recording in time");
        }
        _ = tokio::time::timeout(DRAIN_TIMEOUT, drained).await;
        if let Err(problem) = self.maintenance.save(&self.admission) {
            tracing::warn!("the last seconds were not saved: {problem}");
        }
        if let Some(Err(problem)) = self.admission.cluster.as_ref().map(|cluster| cluster.store.leave()) {
            tracing::info!("the relay's leases are left to expire: {problem}");
        }
        if let Some(recorders) = &self.admission.recorders
            && !matches!(tokio::time::timeout(UPLOAD_TIMEOUT, recorders.store.clone().upload_now()).await, Ok(Ok(())))
        {
            tracing::warn!("Some recordings are only in this relay's spool, until it is started again.");
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.admission.begin_stopping();
        self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
    }
}
