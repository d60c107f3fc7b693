//! The result of a task.

use bytes::Bytes;
use framewire_protocol::TaskReport;

#[derive(Clone, Default)]
pub(super) struct TaskResult {
    pub(super) report: TaskReport,
    /// What was read, or a command's stdout followed by its stderr.
    pub(super) data: Bytes,
}
