//! Replaces a lost or damaged database with a new one that holds every row which can still be read.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use framewire_transport::unix_now;
use rusqlite::{Connection, params_from_iter, types::Value};

use super::{FILE, Store, connect, failed, is_damage, schema_version};
use crate::{Problem, state_files::unusable};

const TABLES: [&str; 8] = ["facts", "limits", "pauses", "revocations", "usage", "nodes", "recordings", "audit"];
/// A relay reads these as it starts. They are small, unlike the audit.
const STARTUP_CHECK: &str =
    "SELECT (SELECT count(*) FROM facts), (SELECT count(*) FROM limits), (SELECT count(*) FROM pauses),
    (SELECT sum(at) FROM revocations), (SELECT sum(seen) FROM nodes), (SELECT max(day) FROM usage)";
/// The suffixes of SQLite's files.
const PARTS: [&str; 3] = ["-wal", "-shm", ""];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Usable,
    /// Or empty.
    Missing,
    Damaged,
}

/// What came of a rebuild.
pub(crate) struct RebuildReport {
    pub(crate) rows: u64,
    /// The tables that could not be read to their end.
    pub(crate) incomplete: Vec<&'static str>,
    /// Where the damaged file now is.
    pub(crate) kept_as: Option<PathBuf>,
}

impl fmt::Display for RebuildReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(old) = &self.kept_as else {
            return write!(f, "{FILE} was missing or empty, so the audit and the usage start anew.");
        };
        write!(f, "{FILE} was damaged, and is kept as {}. The new one has {} of its rows.", old.display(), self.rows)?;
        if !self.incomplete.is_empty() {
            write!(f, " Some are lost from: {}.", self.incomplete.join(", "))?;
        }
        Ok(())
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Store {
    /// A quick look, at the parts without which a relay cannot start.
    pub(crate) fn condition(folder: &Path) -> Result<Condition, Problem> {
        Self::examine(folder, |db| db.query_row(STARTUP_CHECK, [], |_| Ok(true)))
    }

    /// Reads the whole file.
    pub(crate) fn full_condition(folder: &Path) -> Result<Condition, Problem> {
        Self::examine(folder, |db| {
            db.query_row("PRAGMA integrity_check(1)", [], |row| Ok(row.get::<_, String>(0)? == "ok"))
        })
    }

    fn examine(folder: &Path, is_sound: fn(&Connection) -> rusqlite::Result<bool>) -> Result<Condition, Problem> {
        let path = folder.join(FILE);
        if !path.try_exists().map_err(|error| unusable(&path, error))? {
            return Ok(Condition::Missing);
        }
        let condition = connect(&path).and_then(|db| match schema_version(&db)? {
            0 => Ok(Condition::Missing),
            _ if is_sound(&db)? => Ok(Condition::Usable),
            _ => Ok(Condition::Damaged),
        });
        condition.or_else(|error| if is_damage(&error) { Ok(Condition::Damaged) } else { Err(failed(&path, error)) })
    }

    /// The caller holds the folder's lock.
    pub(crate) fn rebuild(folder: &Path) -> Result<(Self, RebuildReport), Problem> {
        let path = folder.join(FILE);
        let draft = with_suffix(&path, ".new");
        for part in PARTS {
            ignore_missing(fs::remove_file(with_suffix(&draft, part))).map_err(|error| unusable(&draft, error))?;
        }
        let has_contents = path.metadata().is_ok_and(|file| file.len() > 0);
        let mut report = RebuildReport { rows: 0, incomplete: Vec::new(), kept_as: None };
        let mut store = Self::create_at(draft.clone())?;
        if has_contents {
            copy_tables(&path, &mut store.db, &mut report).map_err(|error| failed(&draft, error))?;
            report.kept_as = Some(with_suffix(&path, &format!(".damaged-{}", unix_now())));
        }
        store.write("REPLACE INTO facts VALUES ('index_is_incomplete', 1)", [])?;
        // Closing moves the write-ahead log into the file.
        store.db.close().map_err(|(_, error)| failed(&draft, error))?;
        for part in PARTS {
            let old = with_suffix(&path, part);
            let moved = match &report.kept_as {
                Some(kept) => fs::rename(&old, with_suffix(kept, part)),
                None => fs::remove_file(&old),
            };
            ignore_missing(moved).map_err(|error| unusable(&old, error))?;
        }
        fs::rename(&draft, &path).map_err(|error| unusable(&path, error))?;
        Ok((Self::open(folder)?, report))
    }
}

fn copy_tables(from: &Path, to: &mut Connection, report: &mut RebuildReport) -> rusqlite::Result<()> {
    let old = connect(from).ok();
    if let Some(old) = &old {
        // With this, SQLite also reads a file that is shorter than its header says.
        _ = old.pragma_update(None, "writable_schema", "ON");
    }
    let change = to.transaction()?;
    for table in TABLES {
        let mut is_whole = false;
        // Reading from both ends gets the rows on either side of a damaged page.
        for order in ["ASC", "DESC"] {
            if let Some(old) = old.as_ref().filter(|_| !is_whole) {
                is_whole = copy_rows(old, &change, table, order)?;
            }
        }
        if !is_whole {
            report.incomplete.push(table);
        }
        report.rows += change.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u64>(0))?;
    }
    change.commit()
}

/// Returns whether every row was copied. An error is the new database's.
fn copy_rows(from: &Connection, to: &Connection, table: &str, order: &str) -> rusqlite::Result<bool> {
    let Ok(mut query) = from.prepare(&format!("SELECT * FROM {table} ORDER BY rowid {order}")) else {
        return Ok(false);
    };
    let columns = query.column_count();
    let Ok(mut insert) = to.prepare(&format!("REPLACE INTO {table} VALUES ({})", vec!["?"; columns].join(", "))) else {
        return Ok(false);
    };
    let read = |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get(column)).collect::<Result<Vec<Value>, _>>();
    let Ok(rows) = query.query_map([], read) else { return Ok(false) };
    let mut is_whole = true;
    for row in rows {
        let Ok(values) = row else { return Ok(false) };
        match insert.execute(params_from_iter(values)) {
            Ok(_) => {}
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::ConstraintViolation) => {
                is_whole = false
            }
            Err(error) => return Err(error),
        }
    }
    Ok(is_whole)
}
