//! A supervisor's options, and what all its computers share.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_engine::{Link, NodeOptions, Problem};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::{sandbox::Launcher, storage::Storage};

/// Each computer renews the token whenever it connects, and more would only be saved again and again.
const MIN_RENEWAL_PERIOD: Duration = Duration::from_secs(1);

/// Sets a node's options up for a relay in this process, and returns the link of the node with this name.
#[doc(hidden)]
pub type LocalRelay = Arc<dyn Fn(&str, &mut NodeOptions) -> Result<Link, Problem> + Send + Sync>;

/// Where computers are reached.
#[derive(Clone)]
#[non_exhaustive]
pub enum RelayAccess {
    /// With the link of a node `HOST`, each computer is the node `HOST~NAME` at that relay.
    Remote(Link),
    #[doc(hidden)]
    Local(LocalRelay),
}

/// How a [`Supervisor`](crate::Supervisor) runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct SupervisorOptions {
    /// Its computers are kept in the folder `computers` there.
    pub state_dir: PathBuf,
    /// Where they are reached.
    pub relay: RelayAccess,
    /// The `framewire` program, which runs in each computer. By default the one on the search path.
    pub program: PathBuf,
    /// How long a computer stays awake while it is not used: 10 minutes by default.
    pub idle: Duration,
    /// Where homes are saved, as `s3://BUCKET/PREFIX`. The `AWS_` variables give the endpoint and the credentials.
    pub storage: Option<String>,
    /// Whether computers may have a network. On by default.
    pub has_network: bool,
    /// Which private networks, and which of the host's own addresses, computers may connect to. By default none.
    pub reachable_networks: Vec<ipnet::Ipv4Net>,
    /// How long, in a calendar month, the computers that one person or agent has woken may be awake together.
    pub max_awake_per_waker: Option<Duration>,
    /// A PEM file of authorities to trust for the relay, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
}

impl SupervisorOptions {
    /// With the defaults.
    pub fn new(state_dir: PathBuf, relay: RelayAccess) -> Self {
        Self {
            state_dir,
            relay,
            program: "framewire".into(),
            idle: Duration::from_secs(600),
            storage: None,
            has_network: true,
            reachable_networks: Vec::new(),
            max_awake_per_waker: None,
            ca_file: None,
        }
    }
}

pub(crate) struct Host {
    pub(crate) options: SupervisorOptions,
    /// It has a folder for each computer.
    pub(crate) root: PathBuf,
    pub(crate) launcher: Launcher,
    pub(crate) storage: Option<Storage>,
    /// A start takes a core, and many at once would each run out of time.
    pub(crate) starts: Semaphore,
    /// The sleeping computers' checks fall due together, and thousands at once would each run out of time.
    pub(crate) deletion_checks: Semaphore,
    /// A remote relay's link with its latest token, or why that relay has ended it.
    pub(crate) link: watch::Sender<Option<Result<Link, Problem>>>,
    pub(crate) renewed_at: Mutex<Option<Instant>>,
    /// By month and waker.
    pub(crate) awake_times: Mutex<HashMap<(String, String), Duration>>,
}

impl Host {
    pub(crate) fn link_for(&self, name: &str, options: &mut NodeOptions) -> Result<Link, Problem> {
        options.ca_file.clone_from(&self.options.ca_file);
        match &self.options.relay {
            RelayAccess::Local(set_up) => set_up(name, options),
            RelayAccess::Remote(first) => {
                self.link.borrow().clone().unwrap_or_else(|| Ok(first.clone()))?.for_child(name)
            }
        }
    }

    /// Takes a computer's link with a renewed token, or why the relay has ended it. All computers have the same token.
    pub(crate) fn on_link(&self, link: Result<Link, Problem>) {
        let RelayAccess::Remote(first) = &self.options.relay else { return };
        let mut renewed_at = self.renewed_at.lock();
        if link.is_err() || renewed_at.is_none_or(|at| at.elapsed() >= MIN_RENEWAL_PERIOD) {
            *renewed_at = Some(Instant::now());
            self.link.send_replace(Some(link.map(|link| first.with_token(link.token().into()))));
        }
    }

    pub(crate) fn add_awake_time(&self, month: &str, waker: &str, time: Duration) {
        let mut times = self.awake_times.lock();
        let key = (month.into(), waker.into());
        if !times.contains_key(&key) {
            times.retain(|(known, _), _| known == month);
        }
        *times.entry(key).or_default() += time;
    }

    /// `None` without a cap.
    pub(crate) fn time_left_for(&self, month: &str, waker: &str) -> Option<Duration> {
        let used = self.awake_times.lock().get(&(month.into(), waker.into())).copied().unwrap_or_default();
        Some(self.options.max_awake_per_waker?.saturating_sub(used))
    }
}
