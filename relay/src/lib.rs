//! The relay carries streams from nodes to viewers. It admits them by token, keeps each viewer's ack window, gives each
//! lane its credit, serves the page, and can record. It never decodes a picture.

#![warn(missing_docs)]

mod address;
mod admission;
mod audit;
mod certificates;
#[doc(hidden)]
pub mod command;
mod directory;
mod fairness;
mod gate;
mod http;
mod hub;
mod keys;
mod ledger;
mod listen;
#[doc(hidden)]
pub mod manual;
mod metrics;
#[doc(hidden)]
pub mod operator;
mod recording;
mod registry;
mod room;
mod rules;
mod serving;
mod settings;
mod state_files;
mod status;
mod steward;
mod store;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use address::DEFAULT_PORT;
#[doc(hidden)]
pub use address::{lan_addresses, parse_listen};
use framewire_transport::Connection;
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
    recording::{Library, Recorders},
    registry::Registry,
    settings::{Layer, Settings, Shelf},
    steward::Steward,
};

/// How long a stopping relay waits for its last words to be delivered.
const DRAIN: Duration = Duration::from_secs(2);

/// Where a relay listens and keeps its keys.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RelayOptions {
    /// For both TCP and UDP. Port 0 is any free one. Off loopback, the page is served over HTTPS.
    pub listen: SocketAddr,
    /// The folder of its keys, which are made there if they are missing.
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

/// What a relay keeps in its folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keeping {
    Keys,
    Audit,
    /// It has the folder to itself, and takes the operator's commands.
    Everything,
}

/// A running relay. Dropping it ends its connections without a word; [`Relay::stop`] tells them.
pub struct Relay {
    address: SocketAddr,
    admission: Arc<Admission>,
    endpoint: quinn::Endpoint,
    steward: Option<Arc<Steward>>,
    tasks: JoinSet<()>,
}

impl Relay {
    /// Binds its ports, and serves on the caller's tokio runtime. It takes no orders, and limits no viewing's length.
    pub async fn start(options: &RelayOptions) -> Result<Self, Problem> {
        let mut settings = Settings { listen: options.listen, viewing_time: None, ..Layer::default().into() };
        let origins: Result<_, String> = options.origins.iter().map(|origin| origin.parse()).collect();
        let invalid = |why| Problem::invalid(format!("{why}."), "Correct `origins`.");
        (settings.origins, settings.trusted_keys) = (origins.map_err(invalid)?, options.trusted_keys.clone());
        if let Some(RecordingOptions { folder, retention, quota }) = options.recording.clone() {
            (settings.record, settings.shelf) = (true, Shelf::checked(Some(folder), retention, quota)?);
        }
        Self::launch(settings, &options.state_dir, if options.audit { Keeping::Audit } else { Keeping::Keys }).await
    }

    async fn launch(settings: Settings, folder: &Path, keeping: Keeping) -> Result<Self, Problem> {
        let is_operated = keeping == Keeping::Everything;
        let (sockets, mut keys, settings) = (Sockets::bind(settings.listen)?, Keys::open(folder)?, Arc::new(settings));
        keys.token.trusted = settings.trusted_keys.as_deref().map(keys::read_trusted).transpose()?.unwrap_or_default();
        let certificates = Arc::new(Certificates::new(&keys, settings.certificate.clone())?);
        let metrics_secret = is_operated.then(|| keys::metrics_secret(folder)).transpose()?;
        let (steward, mut registry) = match is_operated {
            true => Steward::open(folder, settings).map(|(steward, registry)| (Some(steward), registry))?,
            false => {
                let audit = if keeping == Keeping::Audit { Audit::open(folder, false)? } else { Audit::default() };
                (None, Registry::new(settings, Default::default(), Default::default(), Default::default(), audit))
            }
        };
        // An operator's recordings can be played, and are swept, also once nothing more is recorded.
        if is_operated || registry.settings.records_any() {
            registry.recorders = Some(Recorders::new(Library::open(folder, &registry.settings, !is_operated)?));
        }
        let (address, admission) = (sockets.address, Arc::new(Admission::new(keys, registry)));
        let (endpoint, tasks) = sockets.serve(&admission, &certificates, metrics_secret)?;
        let mut relay = Self { address, admission, endpoint, steward, tasks };
        relay.tasks.spawn(relay.admission.audit.clone().keep());
        if let Some(recorders) = &relay.admission.recorders {
            relay.tasks.spawn(recorders.library.clone().keep());
        }
        if let Some(steward) = &relay.steward {
            steward.start(folder, relay.url(), (&relay.admission, &certificates), &mut relay.tasks).await?;
        }
        Ok(relay)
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
        if let Some(recorders) = &self.admission.recorders {
            _ = tokio::time::timeout(DRAIN, recorders.stop()).await;
        }
        _ = tokio::time::timeout(DRAIN, drained).await;
        let saved = match &self.steward {
            Some(steward) => steward.synchronise(&self.admission).map(drop),
            None => self.admission.audit.save(),
        };
        if let Err(problem) = saved {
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
