//! Keeps a state folder consistent. The rules are in both the rule log and the database, so either can restore the
//! other.

use std::path::Path;

use framewire_command::state_files;

use super::{database::Database, rebuild::DatabaseHealth};
use crate::{
    Problem, code,
    rule_log::{self, CHANGES_MARKER},
    rules::{Recorded, RuleChange, Rules},
    serve_info::{self, ServeInfo},
};

fn rules_lost(folder: &Path) -> Problem {
    let message = format!(
        "{} has a relay's keys, but relay.db and rules.log are missing or damaged, so revoked tokens would work again.",
        folder.display()
    );
    let hint = "Restore either file from a backup, or run `framewire-relay recover`.";
    Problem::new(code::FILE_ERROR, message, hint)
}

/// The database's rules with the log's changes applied. `None` if neither is intact.
pub(crate) fn known_rules(folder: &Path) -> Result<Option<Rules>, Problem> {
    let log = rule_log::salvage(folder)?;
    // With an intact log, the database adds only the rules of a release that kept no log.
    let stored = Database::stored_rules(folder).ok().flatten();
    if !log.is_intact && stored.is_none() {
        return Ok(None);
    }
    let mut rules = stored.unwrap_or_default();
    for change in log.changes {
        rules.apply(change);
    }
    Ok(Some(rules))
}

/// Makes both copies hold `rules`. The caller holds the folder's lock.
pub(crate) fn write_rules(folder: &Path, database: &mut Database, rules: &Rules) -> Result<(), Problem> {
    // The database is written first, since the log's last changes are what corrects a stale copy in it.
    if database.rules()? != *rules {
        database.set_rules(rules)?;
    }
    if rule_log::read(folder).ok().as_ref() != Some(rules) {
        rule_log::rewrite(folder, rules)?;
    }
    Ok(())
}

/// Call at startup, before the keys are created. Replaces a database that is missing or cannot be opened.
pub(crate) fn prepare(folder: &Path, is_standalone: bool) -> Result<Database, Problem> {
    let _lock = state_files::lock_folder(folder)?;
    let health = Database::check_health(folder)?;
    let known = known_rules(folder)?;
    if known.is_none() && rule_log::may_have_had_revocations(folder, is_standalone) {
        return Err(rules_lost(folder));
    }
    let mut database = match health {
        DatabaseHealth::Usable => Database::create(folder)?,
        DatabaseHealth::Missing if known.is_none() => Database::create(folder)?,
        DatabaseHealth::Missing | DatabaseHealth::Damaged => {
            let (database, report) = Database::rebuild(folder)?;
            tracing::warn!("{report}");
            database
        }
    };
    write_rules(folder, &mut database, &known.unwrap_or_default())?;
    Ok(database)
}

/// The rules in force, for a command.
pub(crate) fn rules(folder: &Path) -> Result<Rules, Problem> {
    known_rules(folder)?
        .ok_or_else(|| if ServeInfo::exists(folder) { rules_lost(folder) } else { serve_info::never_ran(folder) })
}

/// Persists a change, even on a full disk or with a damaged database.
pub(crate) fn record(folder: &Path, change: RuleChange) -> Result<Recorded, Problem> {
    let _lock = state_files::lock_folder(folder)?;
    let before = rules(folder)?;
    if rule_log::read(folder).is_err() {
        rule_log::rewrite(folder, &before)?;
    }
    rule_log::append(folder, &change)?;
    if let Err(problem) = state_files::open_lock_file(&folder.join(CHANGES_MARKER)) {
        tracing::debug!("the order holds without its marker: {problem}");
    }
    let mut after = before.clone();
    after.apply(change);
    // A relay built without SQLite has no second copy.
    if folder.join(rule_log::DATABASE_FILE).exists()
        && let Err(problem) = Database::open(folder).and_then(|mut database| database.set_rules(&after))
    {
        tracing::warn!("The order holds, but its second copy waits for the relay's next start. {problem}");
    }
    Ok(Recorded { before, after })
}
