//! The table that indexes the recordings.

use std::{collections::HashMap, time::Duration};

use rusqlite::params;

use super::database::Database;
use crate::{
    Problem,
    recording::{IndexEntry, RecordingIndex},
    settings::Retention,
};

impl RecordingIndex for Database {
    fn retention_time(&self, now: u64) -> Result<u64, Problem> {
        self.retention_clock(now)
    }

    fn add_recording(&self, IndexEntry { id, node, label, started, file }: &IndexEntry) -> Result<(), Problem> {
        self.write("INSERT INTO recordings VALUES (?1, ?2, ?3, ?4, ?5)", params![id, node, label, started, file])
            .map(drop)
    }

    fn is_index_incomplete(&self) -> Result<bool, Problem> {
        Ok(self.fact("index_is_incomplete")?.is_some())
    }

    fn mark_index_complete(&self) -> Result<(), Problem> {
        self.write("DELETE FROM facts WHERE name = 'index_is_incomplete'", []).map(drop)
    }

    fn remove_recording(&self, id: &str) -> Result<(), Problem> {
        self.write("DELETE FROM recordings WHERE id = ?1", [id]).map(drop)
    }

    fn move_recording(&self, id: &str, file: &str) -> Result<(), Problem> {
        self.write("UPDATE recordings SET file = ?2 WHERE id = ?1", [id, file]).map(drop)
    }

    fn save_retention(&self, retention: &Retention) -> Result<(), Problem> {
        let values = [retention.max_age.as_secs(), retention.quota.unwrap_or(0).min(i64::MAX as u64)];
        self.write("REPLACE INTO facts VALUES ('retention_seconds', ?1), ('quota_bytes', ?2)", values).map(drop)
    }

    fn saved_retention(&self) -> Result<Retention, Problem> {
        let facts: HashMap<String, u64> =
            self.read("SELECT name, value FROM facts", [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let usual = Retention::default();
        Ok(Retention {
            max_age: facts.get("retention_seconds").map_or(usual.max_age, |&time| Duration::from_secs(time)),
            quota: facts.get("quota_bytes").map_or(usual.quota, |&bytes| (bytes > 0).then_some(bytes)),
            ..usual
        })
    }

    fn recordings(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem> {
        let only = if node.is_some() { "node = ?1" } else { "?1 IS NULL" };
        let query =
            format!("SELECT id, node, label, started, file FROM recordings WHERE {only} ORDER BY started, rowid");
        self.read(&query, [node], |row| {
            Ok(IndexEntry {
                id: row.get(0)?,
                node: row.get(1)?,
                label: row.get(2)?,
                started: row.get(3)?,
                file: row.get(4)?,
            })
        })
    }
}
