//! The default store: the state folder. The operator's rules are in the rule log, and so need no database.

use std::path::PathBuf;

#[cfg(feature = "sqlite")]
use crate::sqlite::{Database, recovery};
use crate::{
    Problem, audit::AuditStore, recording::RecordingIndex, rule_log, rules::VersionedRules, secrets::Secrets,
    serve_info, store::Store, usage::UsageStore,
};

pub(crate) struct FolderStore(pub(crate) PathBuf);

impl FolderStore {
    pub(crate) fn open(folder: PathBuf) -> Result<Self, Problem> {
        serve_info::check_not_moved(&folder)?;
        Ok(Self(folder))
    }
}

#[cfg(not(feature = "sqlite"))]
fn needs_sqlite(option: &str) -> Problem {
    let message = format!("The option `{option}` needs a database, and this relay was built without one.");
    Problem::invalid(message, "Enable the cargo feature `sqlite` of framewire-relay, or leave the option off.")
}

impl Store for FolderStore {
    fn secrets(&self) -> &dyn Secrets {
        &self.0
    }

    fn load_rules(&self) -> Result<VersionedRules, Problem> {
        Ok(VersionedRules { version: 0, rules: rule_log::read(&self.0)? })
    }

    #[cfg(feature = "sqlite")]
    fn prepare(&self, is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem> {
        Ok(Some(Box::new(recovery::prepare(&self.0, is_standalone)?)))
    }

    /// A standalone relay is alone in its folder, so it also closes the entries that a crash left open.
    #[cfg(feature = "sqlite")]
    fn open_audit(&self, is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem> {
        let database = Database::create(&self.0)?;
        if is_standalone {
            database.close_open_entries()?;
        }
        Ok(Box::new(database))
    }

    #[cfg(feature = "sqlite")]
    fn open_index(&self) -> Result<Box<dyn RecordingIndex>, Problem> {
        Ok(Box::new(Database::create(&self.0)?))
    }

    #[cfg(not(feature = "sqlite"))]
    fn prepare(&self, _is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem> {
        rule_log::prepare_without_database(&self.0)?;
        Ok(None)
    }

    #[cfg(not(feature = "sqlite"))]
    fn open_audit(&self, _is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem> {
        Err(needs_sqlite("audit"))
    }

    #[cfg(not(feature = "sqlite"))]
    fn open_index(&self) -> Result<Box<dyn RecordingIndex>, Problem> {
        Err(needs_sqlite("recording"))
    }
}
