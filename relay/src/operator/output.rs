//! What a command works on, and its result.

use std::{cell::RefCell, path::Path};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Problem, admin::Request, admin_store::AdminStore};

/// A command's result in both forms. `--json` chooses which is printed.
pub(super) struct CommandOutput {
    pub(super) json: Value,
    pub(super) text: String,
}

pub(super) struct Context<'a> {
    pub(super) folder: &'a Path,
    pub(super) store: &'a dyn AdminStore,
    pub(super) warnings: RefCell<Vec<String>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(folder: &'a Path, store: &'a dyn AdminStore) -> Self {
        Self { folder, store, warnings: RefCell::default() }
    }

    pub(super) fn warn(&self, warning: String) {
        self.warnings.borrow_mut().push(warning);
    }

    /// The running relays' answers. In a cluster, one that does not answer is only a warning, which ends in `meaning`.
    pub(super) fn ask_relays<T: DeserializeOwned>(&self, request: Request, meaning: &str) -> Result<Vec<T>, Problem> {
        let unreadable = |error| Problem::invalid(format!("A relay's answer cannot be read: {error}."), "Update it.");
        let mut answers = Vec::new();
        for answer in self.store.ask_relays(request)? {
            match answer.and_then(|json| serde_json::from_value(json).map_err(unreadable)) {
                Ok(answer) => answers.push(answer),
                Err(problem) if self.store.open_cluster().is_some() => self.warn(format!("{problem} {meaning}")),
                Err(problem) => return Err(problem),
            }
        }
        Ok(answers)
    }

    /// Has the relays save what they still have in memory.
    pub(super) fn save_relays(&self) {
        let meaning = "The latest entries and bytes may be missing.";
        if let Err(problem) = self.ask_relays::<()>(Request::Save, meaning) {
            self.warn(format!("{problem} {meaning}"));
        }
    }
}
