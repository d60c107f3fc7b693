//! The table that indexes the recordings.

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

    fn add_recording(&self, IndexEntry { id, node, label, started, file, .. }: &IndexEntry) -> Result<(), Problem> {
        let statement = "INSERT INTO recordings (id, node, label, started, file) VALUES (?1, ?2, ?3, ?4, ?5)";
        self.write(statement, params![id, node, label, started, file]).map(drop)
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

    fn update_recording(&self, entry: &IndexEntry) -> Result<(), Problem> {
        let IndexEntry { id, file, has_file, storage, bytes, duration, is_finished, .. } = entry;
        let statement =
            "UPDATE recordings SET (file, has_file, storage, bytes, duration, is_finished) = (?2, ?3, ?4, ?5, ?6, ?7)
             WHERE id = ?1";
        self.write(statement, params![id, file, has_file, storage, bytes, duration, is_finished]).map(drop)
    }

    fn mark_deleted(&self, id: &str) -> Result<(), Problem> {
        self.write("UPDATE recordings SET is_deleted = 1 WHERE id = ?1", [id]).map(drop)
    }

    fn save_retention(&self, retention: &Retention) -> Result<(), Problem> {
        let values = retention.to_saved();
        self.write("REPLACE INTO facts VALUES ('retention_seconds', ?1), ('quota_bytes', ?2)", values).map(drop)
    }

    fn saved_retention(&self) -> Result<Retention, Problem> {
        Ok(Retention::from_saved([self.fact("retention_seconds")?, self.fact("quota_bytes")?]))
    }

    fn recordings(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem> {
        let only = if node.is_some() { "node = ?1" } else { "?1 IS NULL" };
        let query = format!("SELECT * FROM recordings WHERE {only} ORDER BY started, rowid");
        self.read(&query, [node], |row| {
            Ok(IndexEntry {
                id: row.get(0)?,
                node: row.get(1)?,
                label: row.get(2)?,
                started: row.get(3)?,
                file: row.get(4)?,
                has_file: row.get(5)?,
                storage: row.get(6)?,
                bytes: row.get(7)?,
                duration: row.get(8)?,
                is_finished: row.get(9)?,
                is_deleted: row.get(10)?,
            })
        })
    }
}
