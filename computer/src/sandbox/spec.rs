//! What a helper process is told on its command line, which holds no secret.

use std::{path::PathBuf, time::Duration};

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// The hidden command of `framewire` that runs a helper.
pub const HELPER_COMMAND: &str = "computer-helper";
pub(super) const HOME: &str = "/home/agent";
pub(super) const RUNTIME_FOLDER: &str = "/run/user/1000";
/// The longest that closing a computer's browsers takes.
pub(super) const BROWSER_TIME: Duration = Duration::from_secs(12);
/// How long its other programs then get to save and end.
pub(crate) const SAVE_TIME: Duration = Duration::from_secs(10);
/// Threads count too.
pub(super) const MAX_PROCESSES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub(super) enum Role {
    Keeper(Spec),
    Guest(Job),
    /// Has GStreamer write its list of plugins, which a guest would take seconds to make.
    PluginScan,
}

impl Role {
    pub(super) fn arguments(&self) -> std::io::Result<[String; 2]> {
        Ok([HELPER_COMMAND.into(), serde_json::to_string(self)?])
    }
}

/// A network that reaches public addresses.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NetworkAccess {
    /// The private networks, and the addresses of the host, that it reaches too.
    pub(crate) private: Vec<Ipv4Net>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Spec {
    pub(super) name: String,
    pub(super) image: PathBuf,
    pub(super) program: PathBuf,
    pub(super) plugin_list: PathBuf,
    pub(super) network: Option<NetworkAccess>,
    /// The keeper kills the computer once the supervisor has been silent for this long.
    pub(super) lease: Option<Duration>,
    pub(super) job: Job,
}

/// What the guest does.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Job {
    Desktop(Settings),
    ResetBrowser,
    /// Nothing, which shows that a sandbox can be made.
    Check,
}
