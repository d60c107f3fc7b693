//! The result of a task, and its delivery in chunks.

use std::collections::VecDeque;

use bytes::Bytes;
use framewire_protocol::{TASK_CHUNK_SIZE, TaskReport};

use crate::{Problem, code, node::reply::Reply};

/// The results of this many viewers are kept until they are fetched.
const MAX_DOWNLOADS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct TaskResult {
    pub(super) report: TaskReport,
    /// What was read, or a command's stdout followed by its stderr.
    pub(super) data: Bytes,
}

impl TaskResult {
    pub(super) fn repeated(mut self) -> Self {
        self.report.is_repeat = true;
        self
    }
}

/// Each viewer's last result, if it is longer than a chunk.
#[derive(Default)]
pub(super) struct Downloads(VecDeque<(u64, Bytes)>);

impl Downloads {
    /// Sends the report and the first chunk.
    pub(super) fn deliver(&mut self, TaskResult { report, data }: TaskResult, reply: Reply) {
        self.0.retain(|(viewer, _)| *viewer != reply.to);
        if data.len() > TASK_CHUNK_SIZE {
            self.0.push_front((reply.to, data.clone()));
            self.0.truncate(MAX_DOWNLOADS);
        }
        reply.deliver(Some(TaskReport { length: data.len() as u64, ..report }), chunk_at(&data, 0));
    }

    pub(super) fn deliver_more(&self, offset: u64, reply: Reply) {
        match self.0.iter().find(|(viewer, _)| *viewer == reply.to) {
            Some((_, data)) => reply.deliver(None, chunk_at(data, offset)),
            None => reply.abort(Problem::new(code::TIMED_OUT, "The task's bytes are gone.", "Do it again.")),
        }
    }
}

fn chunk_at(bytes: &Bytes, offset: u64) -> Bytes {
    let start = offset.min(bytes.len() as u64) as usize;
    bytes.slice(start..bytes.len().min(start + TASK_CHUNK_SIZE))
}
