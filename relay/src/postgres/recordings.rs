//! The table that indexes the recordings.

use serde_json::{Value, json};

use super::session::Session;
use crate::{
    Problem,
    recording::{IndexEntry, RecordingIndex},
    settings::Retention,
};

pub(super) struct Index(pub(super) Session);

impl Index {
    fn entries_where(&self, condition: &str, values: &[Value]) -> Result<Vec<IndexEntry>, Problem> {
        let flags = "'has_file', has_file > 0, 'is_finished', is_finished > 0, 'is_deleted', is_deleted > 0";
        let query = format!(
            "SELECT to_jsonb(recordings) || jsonb_build_object({flags}) FROM recordings WHERE {condition} ORDER BY started, id"
        );
        self.0.query(&query, values)
    }
}

impl RecordingIndex for Index {
    fn add_recording(&self, IndexEntry { id, node, label, started, file, .. }: &IndexEntry) -> Result<(), Problem> {
        let statement = "INSERT INTO recordings VALUES ($1, $2, $3, $4::bigint, $5) ON CONFLICT DO NOTHING";
        self.0.run(statement, &[json!(id), json!(node), json!(label), json!(started), json!(file)])
    }

    fn remove_recording(&self, id: &str) -> Result<(), Problem> {
        self.0.run("DELETE FROM recordings WHERE id = $1", &[json!(id)])
    }

    fn update_recording(&self, entry: &IndexEntry) -> Result<(), Problem> {
        let IndexEntry { id, file, has_file, storage, bytes, duration, is_finished, .. } = entry;
        let statement = "UPDATE recordings SET (file, has_file, storage, bytes, duration, is_finished)
            = ($2, $3::boolean::int, $4, $5::bigint, $6::bigint, $7::boolean::int) WHERE id = $1";
        let values = [
            json!(id),
            json!(file),
            json!(has_file),
            json!(storage),
            json!(bytes),
            json!(duration),
            json!(is_finished),
        ];
        self.0.run(statement, &values)
    }

    fn mark_deleted(&self, id: &str) -> Result<(), Problem> {
        self.0.run("UPDATE recordings SET is_deleted = 1 WHERE id = $1", &[json!(id)])
    }

    fn is_clustered(&self) -> bool {
        true
    }

    fn recordings_with_files(&self) -> Result<Vec<IndexEntry>, Problem> {
        self.entries_where("has_file > 0", &[])
    }

    fn recordings(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem> {
        self.entries_where("$1 IS NULL OR node = $1", &[json!(node)])
    }

    fn is_index_incomplete(&self) -> Result<bool, Problem> {
        Ok(self.0.fact("index_is_incomplete")?.is_some())
    }

    fn mark_index_complete(&self) -> Result<(), Problem> {
        self.0.run("DELETE FROM facts WHERE name = 'index_is_incomplete'", &[])
    }

    fn save_retention(&self, retention: &Retention) -> Result<(), Problem> {
        let statement = "INSERT INTO facts VALUES ('retention_seconds', $1::bigint), ('quota_bytes', $2::bigint)
            ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        self.0.run(statement, &retention.to_saved().map(Value::from))
    }

    fn saved_retention(&self) -> Result<Retention, Problem> {
        Ok(Retention::from_saved([self.0.fact("retention_seconds")?, self.0.fact("quota_bytes")?]))
    }

    fn retention_time(&self, now: u64) -> Result<u64, Problem> {
        self.0.retention_time(now)
    }
}
