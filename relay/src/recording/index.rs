//! The persistent index of recordings. While a recording is in a file, its duration and size are read from that.

use framewire_recording::Title;

use crate::{Problem, settings::Retention};

#[derive(Clone, Debug, serde::Deserialize)]
pub(crate) struct IndexEntry {
    pub(crate) id: String,
    pub(crate) node: String,
    pub(crate) label: String,
    /// Milliseconds since 1970.
    pub(crate) started: u64,
    /// Relative to the state folder if the file is inside it.
    pub(crate) file: String,
    /// Whether a relay may still have the file. Until then, the object store has the recording only in parts.
    pub(crate) has_file: bool,
    /// The `s3://` address that it is copied to. Empty if there is none.
    pub(crate) storage: String,
    /// This and the next two are of what has been copied.
    pub(crate) bytes: u64,
    /// Milliseconds.
    pub(crate) duration: u32,
    pub(crate) is_finished: bool,
    /// It is no longer shown. The entry stays until its file and its objects are gone.
    pub(crate) is_deleted: bool,
}

impl IndexEntry {
    pub(crate) fn new(id: String, Title { node, label, started, .. }: Title, file: String) -> Self {
        let storage = String::new();
        Self {
            id,
            node,
            label,
            started,
            file,
            has_file: true,
            storage,
            bytes: 0,
            duration: 0,
            is_finished: false,
            is_deleted: false,
        }
    }
}

/// Every method may block.
pub(crate) trait RecordingIndex: Send {
    fn add_recording(&self, entry: &IndexEntry) -> Result<(), Problem>;

    fn remove_recording(&self, id: &str) -> Result<(), Problem>;

    /// Saves where the recording is, and what has been copied. It never changes `is_deleted`.
    fn update_recording(&self, entry: &IndexEntry) -> Result<(), Problem>;

    fn mark_deleted(&self, id: &str) -> Result<(), Problem>;

    /// Whether other relays, whose files are on other disks, have entries here.
    fn is_clustered(&self) -> bool {
        false
    }

    fn recordings_with_files(&self) -> Result<Vec<IndexEntry>, Problem> {
        Ok(self.recordings(None)?.into_iter().filter(|entry| entry.has_file).collect())
    }

    /// Of one node or of all, oldest first.
    fn recordings(&self, node: Option<&str>) -> Result<Vec<IndexEntry>, Problem>;

    /// Whether entries may have been lost since the recordings' folder was last scanned.
    fn is_index_incomplete(&self) -> Result<bool, Problem>;

    fn mark_index_complete(&self) -> Result<(), Problem>;

    /// Saves the maximum age and the quota, but not the folder.
    fn save_retention(&self, retention: &Retention) -> Result<(), Problem>;

    /// The maximum age and the quota that were last saved, or the defaults.
    fn saved_retention(&self) -> Result<Retention, Problem>;

    /// The time to delete by, which lags behind `now` after a clock jump. Both are in seconds since 1970.
    fn retention_time(&self, now: u64) -> Result<u64, Problem>;
}
