//! What a standalone relay leaves in its state folder for the operator's commands.

use std::{
    fs::{File, TryLockError},
    path::Path,
};

use framewire_command::state_files::{self, unusable};
use serde::{Deserialize, Serialize};

use crate::{Problem, code, secrets::Secrets};

pub(crate) const PACKAGE_STATE_DIR: &str = "/var/lib/framewire-relay";
pub(crate) const FILE: &str = "serving.json";
/// An empty file that marks a folder whose relay has its state in Postgres.
pub(crate) const DATABASE_MARKER: &str = "uses-postgres";
const LOCK_FILE: &str = "serving.lock";

/// The settings of the standalone relay that last ran in the folder.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ServeInfo {
    pub(crate) url: String,
    /// Whether its links need a pin.
    pub(crate) is_pinned: bool,
    pub(crate) monthly_budget: Option<u64>,
}

pub(crate) fn never_ran(folder: &Path) -> Problem {
    let message = format!("No relay has run with its state in {}.", folder.display());
    let hint = if Path::new(PACKAGE_STATE_DIR).exists() {
        "For the packaged service, start that, and put `sudo -u framewire-relay` before this command."
    } else {
        "Start `framewire-relay serve` first, or give its --state-dir."
    };
    Problem::invalid(message, hint)
}

/// Fails for a folder whose state is now in Postgres. What is left in the folder lacks the later revocations.
pub(crate) fn check_not_moved(folder: &Path) -> Result<(), Problem> {
    if !folder.join(DATABASE_MARKER).exists() {
        return Ok(());
    }
    let message = format!("The relay of {} keeps its state in Postgres.", folder.display());
    Err(Problem::invalid(message, "Give --database, or set FRAMEWIRE_RELAY_DATABASE."))
}

/// Keeps a second standalone relay out of the folder, until the file is dropped or the process ends.
pub(crate) fn lock(folder: &Path) -> Result<File, Problem> {
    let path = folder.join(LOCK_FILE);
    let file = state_files::open_lock_file(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(unusable(&path, error)),
        Err(TryLockError::WouldBlock) => {
            let message = format!("Another relay is running with its state in {}.", folder.display());
            Err(Problem::new(code::FILE_ERROR, message, "Stop it, or give this one another --state-dir."))
        }
    }
}

impl ServeInfo {
    pub(crate) fn write(&self, secrets: &dyn Secrets) -> Result<(), Problem> {
        secrets.replace(FILE, &serde_json::to_string(self).unwrap_or_default())
    }

    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// `None` if no standalone relay has run there.
    pub(crate) fn read(secrets: &dyn Secrets) -> Result<Option<Self>, Problem> {
        let parsed = secrets.read(FILE)?.map(|text| serde_json::from_str(&text)).transpose();
        parsed.map_err(|error| unusable(Path::new(&secrets.locate(FILE)), error))
    }
}
