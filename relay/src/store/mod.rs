//! What outlives a restart, in SQLite: the operator's rules, the bytes counted, the nodes seen, the audit, and the
//! index of recordings.

mod audit;
mod clock;
mod rebuild;
mod recordings;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_transport::{Traffic, unix_now};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, TransactionBehavior, params};

pub(crate) use self::{
    audit::{Filter, Selection},
    rebuild::Condition,
    recordings::Indexed,
};
use crate::{
    Problem, code,
    directory::Entry,
    ledger::Account,
    rules::{Revoked, Rules, Target},
    settings::{Limit, Rate},
    state_files::unusable,
};

const FILE: &str = "relay.db";
/// Each takes the database from the version that is its place here to the next.
const MIGRATIONS: [&str; 3] = [FIRST_TABLES, audit::TABLE, recordings::TABLE];
const FIRST_TABLES: &str = "
    CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT;
    INSERT INTO facts VALUES ('counting_since', unixepoch());
    -- bandwidth is in bytes a second, and 0 for no limit.
    CREATE TABLE limits (scope TEXT, name TEXT, preset TEXT, bandwidth INTEGER, PRIMARY KEY (scope, name)) STRICT;
    CREATE TABLE pauses (scope TEXT, name TEXT, PRIMARY KEY (scope, name)) STRICT;
    CREATE TABLE revocations (kind TEXT, name TEXT, at INTEGER NOT NULL, PRIMARY KEY (kind, name)) STRICT;
    CREATE TABLE usage (
        day TEXT, node TEXT, holder TEXT, sent INTEGER NOT NULL, received INTEGER NOT NULL, PRIMARY KEY (day, node, holder)
    ) STRICT;
    CREATE TABLE nodes (
        name TEXT PRIMARY KEY, in_group TEXT NOT NULL, seen INTEGER NOT NULL,
        code TEXT NOT NULL, message TEXT NOT NULL, hint TEXT NOT NULL
    ) STRICT;
";

pub(crate) struct Store {
    db: Connection,
    path: PathBuf,
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Problem {
    let hint = "Stop the relay, and run `framewire-relay recover`, which keeps all that can still be read.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be used: {cause}.", path.display()), hint)
}

fn failed(path: &Path, error: rusqlite::Error) -> Problem {
    if is_damage(&error) { damaged(path, error) } else { unusable(path, error) }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    db.busy_timeout(Duration::from_secs(5))?;
    Ok(db)
}

/// 0 for an empty file.
fn schema_version(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

impl Store {
    /// Makes the database if it is missing, for its owner alone.
    pub(crate) fn create(folder: &Path) -> Result<Self, Problem> {
        Self::create_at(folder.join(FILE))
    }

    fn create_at(path: PathBuf) -> Result<Self, Problem> {
        // Closing a file that is already open in SQLite would drop this process's locks on it, and lose what it writes.
        if let Err(error) = crate::state_files::private_file().write(true).create_new(true).open(&path)
            && error.kind() != std::io::ErrorKind::AlreadyExists
        {
            return Err(unusable(&path, error));
        }
        let db = connect(&path).map_err(|error| failed(&path, error))?;
        Self::migrated(db, path)
    }

    /// An empty file is refused: to fill it in would hide that the old contents are gone.
    pub(crate) fn open(folder: &Path) -> Result<Self, Problem> {
        let path = folder.join(FILE);
        if !path.try_exists().map_err(|error| unusable(&path, error))? {
            let has_run = crate::serving::Serving::exists(folder);
            return Err(if has_run { damaged(&path, "it is missing") } else { crate::serving::never_ran(folder) });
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

    /// `None` if there is no database.
    pub(crate) fn stored_rules(folder: &Path) -> Result<Option<Rules>, Problem> {
        folder.join(FILE).exists().then(|| Self::open(folder)?.rules()).transpose()
    }

    fn write(&self, statement: &str, values: impl Params) -> Result<bool, Problem> {
        self.db.execute(statement, values).map(|rows| rows > 0).map_err(|error| failed(&self.path, error))
    }

    fn read<T, C: FromIterator<T>>(
        &self,
        query: &str,
        values: impl Params,
        row: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<C, Problem> {
        let rows = self.db.prepare(query).and_then(|mut query| query.query_map(values, row)?.collect());
        rows.map_err(|error| failed(&self.path, error))
    }

    pub(crate) fn rules(&self) -> Result<Rules, Problem> {
        let scope = |row: &Row<'_>| Ok(Target::from_parts(&row.get::<_, String>(0)?, row.get(1)?));
        let limit = |row: &Row<'_>| {
            let preset = row.get::<_, Option<String>>(2)?.and_then(|name| name.parse().ok());
            let bandwidth = row.get::<_, Option<u64>>(3)?.map(|rate| Rate(Some(rate).filter(|&rate| rate > 0)));
            Ok((scope(row)?, Limit { preset, bandwidth }))
        };
        let revoked = |row: &Row<'_>| Ok(Revoked::from_parts(&row.get::<_, String>(0)?, row.get(1)?));
        Ok(Rules {
            limits: self.read("SELECT scope, name, preset, bandwidth FROM limits", [], limit)?,
            paused: self.read("SELECT scope, name FROM pauses", [], scope)?,
            revoked: self.read("SELECT kind, name FROM revocations", [], revoked)?,
        })
    }

    pub(crate) fn set_rules(&mut self, rules: &Rules) -> Result<(), Problem> {
        let revoked_before = self.rules()?.revoked;
        let mut set = || {
            let change = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            change.execute_batch("DELETE FROM limits; DELETE FROM pauses;")?;
            for (target, limit) in &rules.limits {
                let (kind, name) = target.parts();
                let preset = limit.preset.map(|preset| preset.as_str());
                let bandwidth = limit.bandwidth.map(|rate| rate.0.unwrap_or(0));
                change.execute("INSERT INTO limits VALUES (?1, ?2, ?3, ?4)", params![kind, name, preset, bandwidth])?;
            }
            for target in &rules.paused {
                change.execute("INSERT INTO pauses VALUES (?1, ?2)", target.parts())?;
            }
            for revoked in revoked_before.difference(&rules.revoked) {
                change.execute("DELETE FROM revocations WHERE kind = ?1 AND name = ?2", revoked.parts())?;
            }
            for revoked in rules.revoked.difference(&revoked_before) {
                change.execute("INSERT INTO revocations VALUES (?1, ?2, unixepoch())", revoked.parts())?;
            }
            change.commit()
        };
        set().map_err(|error| failed(&self.path, error))
    }

    /// Of one month, given as `YYYY-MM`.
    pub(crate) fn usage(&self, month: &str) -> Result<BTreeMap<Account, Traffic>, Problem> {
        let query = "SELECT day, node, holder, sent, received FROM usage WHERE day BETWEEN ?1 || '-01' AND ?1 || '-31'";
        self.read(query, [month], |row| {
            let account = Account { day: row.get(0)?, node: row.get(1)?, holder: row.get(2)? };
            Ok((account, Traffic { sent: row.get(3)?, received: row.get(4)? }))
        })
    }

    pub(crate) fn knows_holder(&self, holder: &str) -> Result<bool, Problem> {
        self.read("SELECT 1 FROM usage WHERE holder = ?1 LIMIT 1", [holder], |_| Ok(()))
            .map(|rows: Vec<_>| !rows.is_empty())
    }

    /// When the database was made, in seconds since 1970.
    pub(crate) fn counting_since(&self) -> Result<u64, Problem> {
        Ok(self.fact("counting_since")?.unwrap_or_else(unix_now))
    }

    fn fact(&self, name: &str) -> Result<Option<u64>, Problem> {
        let values: Vec<u64> = self.read("SELECT value FROM facts WHERE name = ?1", [name], |row| row.get(0))?;
        Ok(values.first().copied())
    }

    pub(crate) fn forget_nodes(&self, seen_before: u64) -> Result<(), Problem> {
        self.write("DELETE FROM nodes WHERE seen < ?1", [seen_before]).map(drop)
    }

    pub(crate) fn nodes(&self) -> Result<HashMap<String, Entry>, Problem> {
        self.read("SELECT name, in_group, seen, code, message, hint FROM nodes", [], |row| {
            let absence = Problem::new(&row.get::<_, String>(3)?, row.get::<_, String>(4)?, row.get::<_, String>(5)?);
            Ok((row.get(0)?, Entry { group: row.get(1)?, seen: row.get(2)?, absence }))
        })
    }

    /// Adds to the usage and replaces the nodes, all or none.
    pub(crate) fn save(&mut self, usage: &HashMap<Account, Traffic>, nodes: &[(String, Entry)]) -> Result<(), Problem> {
        let mut save = || {
            let change = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (Account { day, node, holder }, traffic) in usage {
                change.execute(
                    "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5)
                     ON CONFLICT DO UPDATE SET sent = sent + ?4, received = received + ?5",
                    params![day, node, holder, traffic.sent, traffic.received],
                )?;
            }
            for (name, Entry { group, seen, absence }) in nodes {
                let values = params![name, group, seen, absence.code(), absence.message(), absence.hint()];
                change.execute("REPLACE INTO nodes VALUES (?1, ?2, ?3, ?4, ?5, ?6)", values)?;
            }
            change.commit()
        };
        save().map_err(|error| failed(&self.path, error))
    }
}

/// Returns the version that it found.
fn migrate(db: &mut Connection) -> rusqlite::Result<usize> {
    // An entry of the audit that was shown is on the disk.
    db.pragma_update(None, "synchronous", "FULL")?;
    let found = schema_version(db)?;
    if found < MIGRATIONS.len() {
        db.pragma_update(None, "journal_mode", "WAL")?;
        let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in MIGRATIONS.iter().skip(schema_version(&change)?) {
            change.execute_batch(migration)?;
        }
        change.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        change.commit()?;
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_bundled_sqlite_has_the_fix_for_corruption_on_a_wal_reset() {
        assert!(rusqlite::version_number() >= 3_051_003, "{}", rusqlite::version());
    }
}
