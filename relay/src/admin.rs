//! The requests that the operator's commands send to running relays, over the admin socket.

use std::path::Path;

use framewire_command::admin;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Problem;

/// Tells relays from other processes in the same state folder.
pub(crate) const ADMIN_KIND: &str = "relay";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with a `Status`.
    Status,
    /// Reload the rules. Answered with the number of connections that this closed.
    ReloadRules,
    /// Save the usage, the nodes and the audit.
    Save,
}

/// Sends a request to every relay that runs in the folder, and returns their responses.
pub(crate) fn ask_relays<T: DeserializeOwned>(folder: &Path, request: Request) -> Result<Vec<T>, Problem> {
    // Every relay is asked even if one fails, since the request may carry a revocation.
    let answers: Vec<_> = admin::running(folder, ADMIN_KIND)?.iter().map(|relay| relay.ask(&request)).collect();
    answers.into_iter().collect()
}

pub(crate) fn is_any_relay_running(folder: &Path) -> Result<bool, Problem> {
    Ok(!admin::running(folder, ADMIN_KIND)?.is_empty())
}
