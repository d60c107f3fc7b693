//! What a standalone relay leaves in its state folder for the operator's commands.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use framewire_command::state_files::{self, unusable};
use serde::{Deserialize, Serialize};

use crate::{Problem, code};

pub(crate) const PACKAGE_STATE_DIR: &str = "/var/lib/framewire-relay";
const FILE: &str = "serving.json";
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
    pub(crate) fn write(&self, folder: &Path) -> Result<(), Problem> {
        let path = folder.join(FILE);
        state_files::write_privately(&path, &serde_json::to_string(self).unwrap_or_default())
            .map_err(|error| unusable(&path, error))
    }

    pub(crate) fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// `None` if no standalone relay has run there.
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Problem> {
        let path = folder.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            contents => serde_json::from_slice(&contents.map_err(|error| unusable(&path, error))?)
                .map_err(|error| unusable(&path, error)),
        }
    }
}
