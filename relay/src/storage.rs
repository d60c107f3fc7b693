//! Opens the implementations of the storage traits that this build has. Another database would be added here.
//!
//! The operator's rules, and so the revocations, need none of them: they are in the rule log.

pub(crate) use self::backend::{open_audit_store, open_recording_index, prepare_state};

#[cfg(feature = "sqlite")]
mod backend {
    use std::path::Path;

    use crate::{
        Problem,
        audit::AuditStore,
        recording::RecordingIndex,
        sqlite::{Database, recovery},
        usage::UsageStore,
    };

    /// Makes the state folder ready for a starting relay. Fails if revocations may have been lost.
    pub(crate) fn prepare_state(folder: &Path, is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem> {
        Ok(Some(Box::new(recovery::prepare(folder, is_standalone)?)))
    }

    /// A standalone relay is alone in its folder, so it also closes the entries that a crash left open.
    pub(crate) fn open_audit_store(folder: &Path, is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem> {
        let database = Database::create(folder)?;
        if is_standalone {
            database.close_open_entries()?;
        }
        Ok(Box::new(database))
    }

    pub(crate) fn open_recording_index(folder: &Path) -> Result<Box<dyn RecordingIndex>, Problem> {
        Ok(Box::new(Database::create(folder)?))
    }
}

#[cfg(not(feature = "sqlite"))]
mod backend {
    use std::path::Path;

    use crate::{Problem, audit::AuditStore, recording::RecordingIndex, rule_log, usage::UsageStore};

    fn needs_sqlite(option: &str) -> Problem {
        let message = format!("The option `{option}` needs a database, and this relay was built without one.");
        Problem::invalid(message, "Enable the cargo feature `sqlite` of framewire-relay, or leave the option off.")
    }

    /// The usage and the nodes seen are kept only in memory.
    pub(crate) fn prepare_state(folder: &Path, _is_standalone: bool) -> Result<Option<Box<dyn UsageStore>>, Problem> {
        rule_log::prepare_without_database(folder)?;
        Ok(None)
    }

    pub(crate) fn open_audit_store(_folder: &Path, _is_standalone: bool) -> Result<Box<dyn AuditStore>, Problem> {
        Err(needs_sqlite("audit"))
    }

    pub(crate) fn open_recording_index(_folder: &Path) -> Result<Box<dyn RecordingIndex>, Problem> {
        Err(needs_sqlite("recording"))
    }
}
