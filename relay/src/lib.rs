//! The relay carries streams from nodes to viewers. It admits them by token, keeps each viewer's ack window, gives each
//! lane its credit, and serves the page. It never decodes a picture.

#![warn(missing_docs)]

mod address;
mod admission;
mod certificates;
#[doc(hidden)]
pub mod command;
mod http;
mod hub;
mod keys;
mod listen;
mod room;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

pub use address::{DEFAULT_PORT, lan_addresses, parse_listen};
use framewire_transport::Connection;
pub use framewire_transport::{Link, Problem, Role, code};
pub use keys::{Keys, default_state_dir};
use tokio::task::JoinSet;

use self::{admission::Admission, certificates::Certificates, listen::Sockets};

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
}

impl RelayOptions {
    /// The options that have no default.
    pub fn new(listen: SocketAddr, state_dir: PathBuf) -> Self {
        Self { listen, state_dir }
    }
}

/// A running relay. Dropping it ends its connections without a word; [`Relay::stop`] tells them.
pub struct Relay {
    address: SocketAddr,
    admission: Arc<Admission>,
    endpoint: quinn::Endpoint,
    listeners: JoinSet<()>,
}

impl Relay {
    /// Binds its ports, and serves on the caller's tokio runtime.
    pub async fn start(options: &RelayOptions) -> Result<Self, Problem> {
        let sockets = Sockets::bind(options.listen)?;
        let keys = Keys::open(&options.state_dir)?;
        let (address, certificates) = (sockets.address, Arc::new(Certificates::new(&keys)?));
        let admission = Arc::new(Admission::new(keys));
        let (endpoint, listeners) = sockets.serve(&admission, &certificates)?;
        Ok(Self { address, admission, endpoint, listeners })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The start of its links. If it listens on every address, this has the one that a LAN is likeliest to reach.
    pub fn url(&self) -> String {
        address::url(self.address)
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
            tokio::spawn(admission.clone().serve(ours, admission::deadline()));
            theirs
        }
    }

    /// Tells every node and viewer that it is stopping, and closes.
    pub async fn stop(mut self) {
        self.listeners.abort_all();
        let drained = async {
            self.admission.stop().await;
            self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
            self.endpoint.wait_idle().await;
        };
        _ = tokio::time::timeout(DRAIN, drained).await;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.admission.begin_stopping();
        self.endpoint.close(4000u16.into(), code::RELAY_STOPPING.as_bytes());
    }
}
