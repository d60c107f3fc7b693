//! Replaces a lost or damaged database with a new one that holds every row which can still be read.

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
};

use framewire_command::state_files::unusable;
use framewire_protocol::unix_now;
use rusqlite::{Connection, params_from_iter, types::Value};

use super::{
    database::{Database, connect, failed, is_damage},
    schema::schema_version,
};
use crate::{Problem, rule_log::DATABASE_FILE, store::TABLES};

/// A relay reads these as it starts. They are small, unlike the audit.
const STARTUP_CHECK: &str =
    "SELECT (SELECT count(*) FROM facts), (SELECT count(*) FROM limits), (SELECT count(*) FROM pauses),
    (SELECT sum(at) FROM revocations), (SELECT sum(seen) FROM nodes), (SELECT max(day) FROM usage)";
/// The suffixes of SQLite's files.
const FILE_SUFFIXES: [&str; 3] = ["-wal", "-shm", ""];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DatabaseHealth {
    Usable,
    /// Missing, or an empty file.
    Missing,
    Damaged,
}

/// The outcome of a rebuild.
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
            return write!(f, "{DATABASE_FILE} was missing or empty, so the audit and the usage start anew.");
        };
        write!(
            f,
            "{DATABASE_FILE} was damaged, and is kept as {}. The new one has {} of its rows.",
            old.display(),
            self.rows
        )?;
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

impl Database {
    /// A quick check of the tables that a relay needs to start.
    pub(crate) fn check_health(folder: &Path) -> Result<DatabaseHealth, Problem> {
        Self::examine(folder, |db| db.query_row(STARTUP_CHECK, [], |_| Ok(true)))
    }

    /// A full integrity check, which reads the whole file.
    pub(crate) fn check_integrity(folder: &Path) -> Result<DatabaseHealth, Problem> {
        Self::examine(folder, |db| {
            db.query_row("PRAGMA integrity_check(1)", [], |row| Ok(row.get::<_, String>(0)? == "ok"))
        })
    }

    fn examine(folder: &Path, is_intact: fn(&Connection) -> rusqlite::Result<bool>) -> Result<DatabaseHealth, Problem> {
        let path = folder.join(DATABASE_FILE);
        if !path.try_exists().map_err(|error| unusable(&path, error))? {
            return Ok(DatabaseHealth::Missing);
        }
        let health = connect(&path).and_then(|db| match schema_version(&db)? {
            0 => Ok(DatabaseHealth::Missing),
            _ if is_intact(&db)? => Ok(DatabaseHealth::Usable),
            _ => Ok(DatabaseHealth::Damaged),
        });
        health.or_else(|error| if is_damage(&error) { Ok(DatabaseHealth::Damaged) } else { Err(failed(&path, error)) })
    }

    /// The caller holds the folder's lock.
    pub(crate) fn rebuild(folder: &Path) -> Result<(Self, RebuildReport), Problem> {
        let path = folder.join(DATABASE_FILE);
        let new_path = with_suffix(&path, ".new");
        for part in FILE_SUFFIXES {
            ignore_missing(fs::remove_file(with_suffix(&new_path, part)))
                .map_err(|error| unusable(&new_path, error))?;
        }
        let has_contents = path.metadata().is_ok_and(|file| file.len() > 0);
        let mut report = RebuildReport { rows: 0, incomplete: Vec::new(), kept_as: None };
        let mut database = Self::create_at(new_path.clone())?;
        if has_contents {
            copy_tables(&path, &mut database.db, &mut report).map_err(|error| failed(&new_path, error))?;
            report.kept_as = Some(with_suffix(&path, &format!(".damaged-{}", unix_now())));
        }
        database.write("REPLACE INTO facts VALUES ('index_is_incomplete', 1)", [])?;
        // Closing moves the write-ahead log into the file.
        database.db.close().map_err(|(_, error)| failed(&new_path, error))?;
        for part in FILE_SUFFIXES {
            let old = with_suffix(&path, part);
            let moved = match &report.kept_as {
                Some(kept) => fs::rename(&old, with_suffix(kept, part)),
                None => fs::remove_file(&old),
            };
            ignore_missing(moved).map_err(|error| unusable(&old, error))?;
        }
        fs::rename(&new_path, &path).map_err(|error| unusable(&path, error))?;
        Ok((Self::open(folder)?, report))
    }
}

fn copy_tables(from: &Path, to: &mut Connection, report: &mut RebuildReport) -> rusqlite::Result<()> {
    let old = connect(from).ok();
    if let Some(old) = &old {
        // With this, SQLite also reads a file that is shorter than its header says.
        _ = old.pragma_update(None, "writable_schema", "ON");
    }
    let transaction = to.transaction()?;
    for table in TABLES {
        let mut is_intact = false;
        // Reading from both ends gets the rows on either side of a damaged page.
        for order in ["ASC", "DESC"] {
            if !is_intact && let Some(old) = &old {
                is_intact = copy_rows(old, &transaction, table, order)?;
            }
        }
        if !is_intact {
            report.incomplete.push(table);
        }
        report.rows +=
            transaction.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get::<_, u64>(0))?;
    }
    transaction.commit()
}

/// Returns whether every row was copied. An error is the new database's.
fn copy_rows(from: &Connection, to: &Connection, table: &str, order: &str) -> rusqlite::Result<bool> {
    let Ok(mut query) = from.prepare(&format!("SELECT * FROM {table} ORDER BY rowid {order}")) else {
        return Ok(false);
    };
    let columns = query.column_count();
    // The damaged file may be of an earlier schema, with fewer columns.
    let (names, places) = (query.column_names().collect::<Vec<_>>().join(", "), vec!["?"; columns].join(", "));
    let Ok(mut insert) = to.prepare(&format!("REPLACE INTO {table} ({names}) VALUES ({places})")) else {
        return Ok(false);
    };
    let read = |row: &rusqlite::Row<'_>| (0..columns).map(|column| row.get(column)).collect::<Result<Vec<Value>, _>>();
    let Ok(rows) = query.query_map([], read) else { return Ok(false) };
    let mut is_intact = true;
    for row in rows {
        let Ok(values) = row else { return Ok(false) };
        match insert.execute(params_from_iter(values)) {
            Ok(_) => {}
            Err(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::ConstraintViolation) => {
                is_intact = false
            }
            Err(error) => return Err(error),
        }
    }
    Ok(is_intact)
}
