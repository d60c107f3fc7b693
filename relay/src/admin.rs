//! The requests that the operator's commands send to running relays, over the admin socket.

use std::path::Path;

use framewire_command::admin;
use serde::{Deserialize, Serialize};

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

pub(crate) fn is_any_relay_running(folder: &Path) -> Result<bool, Problem> {
    Ok(!admin::running(folder, ADMIN_KIND)?.is_empty())
}
