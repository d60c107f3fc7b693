//! The index of recordings. Their lengths and sizes are read from the files.

use std::{collections::HashMap, time::Duration};

use rusqlite::params;

use super::Store;
use crate::{Problem, settings::Shelf};

pub(super) const TABLE: &str = "
    -- started is in milliseconds since 1970, and file is a path from the database's folder.
    CREATE TABLE recordings (
        id TEXT PRIMARY KEY, node TEXT NOT NULL, label TEXT NOT NULL, started INTEGER NOT NULL, file TEXT NOT NULL
    ) STRICT;
    CREATE INDEX recordings_by_node ON recordings (node);
";

#[derive(Clone, Debug)]
pub(crate) struct Indexed {
    pub(crate) id: String,
    pub(crate) node: String,
    pub(crate) label: String,
    pub(crate) started: u64,
    pub(crate) file: String,
}

impl Store {
    pub(crate) fn add_recording(&self, Indexed { id, node, label, started, file }: &Indexed) -> Result<(), Problem> {
        self.write("INSERT INTO recordings VALUES (?1, ?2, ?3, ?4, ?5)", params![id, node, label, started, file])
            .map(drop)
    }

    /// Whether the database was rebuilt since the recordings' folder was last indexed.
    pub(crate) fn is_index_incomplete(&self) -> Result<bool, Problem> {
        Ok(self.fact("index_is_incomplete")?.is_some())
    }

    pub(crate) fn mark_index_complete(&self) -> Result<(), Problem> {
        self.write("DELETE FROM facts WHERE name = 'index_is_incomplete'", []).map(drop)
    }

    pub(crate) fn forget_recording(&self, id: &str) -> Result<(), Problem> {
        self.write("DELETE FROM recordings WHERE id = ?1", [id]).map(drop)
    }

    pub(crate) fn move_recording(&self, id: &str, file: &str) -> Result<(), Problem> {
        self.write("UPDATE recordings SET file = ?2 WHERE id = ?1", [id, file]).map(drop)
    }

    pub(crate) fn remember_shelf(&self, shelf: &Shelf) -> Result<(), Problem> {
        let values = [shelf.retention.as_secs(), shelf.quota.unwrap_or(0).min(i64::MAX as u64)];
        self.write("REPLACE INTO facts VALUES ('retention_seconds', ?1), ('quota_bytes', ?2)", values).map(drop)
    }

    /// With the retention and the quota that were last remembered.
    pub(crate) fn last_shelf(&self) -> Result<Shelf, Problem> {
        let facts: HashMap<String, u64> =
            self.read("SELECT name, value FROM facts", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let usual = Shelf::default();
        Ok(Shelf {
            retention: facts.get("retention_seconds").map_or(usual.retention, |&time| Duration::from_secs(time)),
            quota: facts.get("quota_bytes").map_or(usual.quota, |&bytes| (bytes > 0).then_some(bytes)),
            ..usual
        })
    }

    /// The earliest first.
    pub(crate) fn recordings(&self, node: Option<&str>) -> Result<Vec<Indexed>, Problem> {
        let only = if node.is_some() { "node = ?1" } else { "?1 IS NULL" };
        let query =
            format!("SELECT id, node, label, started, file FROM recordings WHERE {only} ORDER BY started, rowid");
        self.read(&query, [node], |row| {
            Ok(Indexed {
                id: row.get(0)?,
                node: row.get(1)?,
                label: row.get(2)?,
                started: row.get(3)?,
                file: row.get(4)?,
            })
        })
    }
}
