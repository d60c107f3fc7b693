//! The connection to the database: opening, errors, and helpers for statements.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_command::state_files::{self, unusable};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row};

use super::schema::{MIGRATIONS, migrate, schema_version};
use crate::{
    Problem, code,
    rule_log::DATABASE_FILE,
    serve_info::{self, ServeInfo},
};

pub(crate) struct Database {
    pub(super) db: Connection,
    pub(super) path: PathBuf,
}

pub(super) fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Problem {
    let hint = "Stop the relay, and run `framewire-relay recover`, which keeps all that can still be read.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
}

pub(super) fn failed(path: &Path, error: rusqlite::Error) -> Problem {
    if is_damage(&error) { damaged(path, error) } else { unusable(path, error) }
}

pub(super) fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(db)
}

impl Database {
    /// Opens the database, and creates it with access for its owner only if it is missing.
    pub(crate) fn create(folder: &Path) -> Result<Self, Problem> {
        Self::create_at(folder.join(DATABASE_FILE))
    }

    pub(super) fn create_at(path: PathBuf) -> Result<Self, Problem> {
        // Closing a file that is already open in SQLite would drop this process's locks on it, and lose what it writes.
        if let Err(error) = state_files::private_file().write(true).create_new(true).open(&path)
            && error.kind() != std::io::ErrorKind::AlreadyExists
        {
            return Err(unusable(&path, error));
        }
        let db = connect(&path).map_err(|error| failed(&path, error))?;
        Self::migrated(db, path)
    }

    /// Opens an existing database. An empty file is refused: initialising it would hide that its contents are lost.
    pub(crate) fn open(folder: &Path) -> Result<Self, Problem> {
        let path = folder.join(DATABASE_FILE);
        if !path.try_exists().map_err(|error| unusable(&path, error))? {
            let has_run = ServeInfo::exists(folder);
            return Err(if has_run { damaged(&path, "it is missing") } else { serve_info::never_ran(folder) });
        }
        let db = connect(&path).map_err(|error| failed(&path, error))?;
        if schema_version(&db).map_err(|error| failed(&path, error))? == 0 {
            return Err(damaged(&path, "it is empty"));
        }
        Self::migrated(db, path)
    }

    fn migrated(mut db: Connection, path: PathBuf) -> Result<Self, Problem> {
        if migrate(&mut db).map_err(|error| failed(&path, error))? > MIGRATIONS.len() {
            return Err(unusable(&path, "it is from a later release of framewire"));
        }
        Ok(Self { db, path })
    }

    pub(super) fn write(&self, statement: &str, values: impl Params) -> Result<bool, Problem> {
        self.db.execute(statement, values).map(|rows| rows > 0).map_err(|error| failed(&self.path, error))
    }

    pub(super) fn read<T, C: FromIterator<T>>(
        &self,
        query: &str,
        values: impl Params,
        row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<C, Problem> {
        let rows = self.db.prepare(query).and_then(|mut query| query.query_map(values, row)?.collect());
        rows.map_err(|error| failed(&self.path, error))
    }

    pub(super) fn fact(&self, name: &str) -> Result<Option<u64>, Problem> {
        let values: Vec<u64> = self.read("SELECT value FROM facts WHERE name = ?1", [name], |row| row.get(0))?;
        Ok(values.first().copied())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bundled_sqlite_has_the_fix_for_corruption_on_a_wal_reset() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }
}
