//! The tables, and the migrations that create them.

use rusqlite::{Connection, TransactionBehavior};

/// The entry at index N takes the database from version N to N + 1.
pub(super) const MIGRATIONS: [&str; 4] = [FIRST_TABLES, AUDIT_TABLE, RECORDINGS_TABLE, TOKENS_AND_OBJECTS];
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
const AUDIT_TABLE: &str = "
    -- at is in milliseconds since 1970.
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, event TEXT NOT NULL, reason TEXT NOT NULL, node TEXT NOT NULL,
        connection INTEGER NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, holder TEXT NOT NULL, token TEXT NOT NULL,
        address TEXT NOT NULL, detail TEXT NOT NULL DEFAULT ''
    ) STRICT;
    CREATE INDEX audit_by_time ON audit (at);
    INSERT INTO facts VALUES ('audit_closed_up_to', 0);
";
const RECORDINGS_TABLE: &str = "
    -- started is in milliseconds since 1970, and file is a path from the database's folder.
    CREATE TABLE recordings (
        id TEXT PRIMARY KEY, node TEXT NOT NULL, label TEXT NOT NULL, started INTEGER NOT NULL, file TEXT NOT NULL
    ) STRICT;
    CREATE INDEX recordings_by_node ON recordings (node);
";

const TOKENS_AND_OBJECTS: &str = "
    CREATE TABLE usage_by_token (
        day TEXT, node TEXT, holder TEXT, sent INTEGER NOT NULL, received INTEGER NOT NULL, token TEXT DEFAULT '',
        PRIMARY KEY (day, node, holder, token)
    ) STRICT;
    INSERT INTO usage_by_token SELECT *, '' FROM usage;
    DROP TABLE usage;
    ALTER TABLE usage_by_token RENAME TO usage;
    ALTER TABLE recordings ADD has_file INTEGER NOT NULL DEFAULT 1;
    ALTER TABLE recordings ADD storage TEXT NOT NULL DEFAULT '';
    ALTER TABLE recordings ADD bytes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE recordings ADD duration INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE recordings ADD is_finished INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE recordings ADD is_deleted INTEGER NOT NULL DEFAULT 0;
";

/// 0 for an empty file.
pub(super) fn schema_version(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Applies the missing migrations, and returns the version from before.
pub(super) fn migrate(db: &mut Connection) -> rusqlite::Result<usize> {
    // An audit entry that has been shown must survive a power cut.
    db.pragma_update(None, "synchronous", "FULL")?;
    let found = schema_version(db)?;
    if found < MIGRATIONS.len() {
        db.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in MIGRATIONS.iter().skip(schema_version(&transaction)?) {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(found)
}
