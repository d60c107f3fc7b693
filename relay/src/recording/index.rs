//! The persistent index of recordings. Durations and sizes are not in it: they are read from the files.

use crate::{Problem, settings::Retention};

#[derive(Clone, Debug)]
pub(crate) struct IndexEntry {
    pub(crate) id: String,
    pub(crate) node: String,
    pub(crate) label: String,
    /// Milliseconds since 1970.
    pub(crate) started: u64,
    /// Relative to the state folder if the file is inside it.
    pub(crate) file: String,
}

/// Every method may block.
pub(crate) trait RecordingIndex: Send {
    fn add_recording(&self, entry: &IndexEntry) -> Result<(), Problem>;

    fn remove_recording(&self, id: &str) -> Result<(), Problem>;

    fn move_recording(&self, id: &str, file: &str) -> Result<(), Problem>;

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
