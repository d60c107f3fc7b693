//! One task, from its request to its end.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::JoinHandle,
};

use framewire_protocol::{Activity, Step, TaskKind, TaskReport, TaskStage, random_id};
use tokio::time::Instant;

use super::{command::Collector, result::TaskResult};
use crate::node::reply::Reply;

pub(super) struct Task {
    pub(super) activity: Activity,
    /// The namespace of the task's request id and handle.
    pub(super) client: String,
    pub(super) step: Step,
    /// The file to write.
    pub(super) upload: Vec<u8>,
    /// The request that waits for the task's end.
    pub(super) reply: Option<Reply>,
    /// Empty until the command has outlasted its wait. From then on it also outlasts control.
    pub(super) handle: String,
    /// When the approval times out, or when the command is answered as running.
    pub(super) deadline: Option<Instant>,
    pub(super) output: Arc<Collector>,
    pub(super) stop: Arc<AtomicBool>,
    /// `None` while the task waits for approval.
    pub(super) thread: Option<JoinHandle<()>>,
}

impl Task {
    pub(super) fn is_asking(&self) -> bool {
        self.thread.is_none()
    }

    pub(super) fn ends_with_control(&self) -> bool {
        self.step.needs_control() && self.handle.is_empty()
    }

    pub(super) fn request_stop(&self) {
        self.stop.store(true, SeqCst);
    }

    /// Gives the command a handle, and returns its output so far.
    pub(super) fn detach(&mut self) -> TaskResult {
        self.deadline = None;
        if self.handle.is_empty() {
            self.handle = random_id();
        }
        self.identify(self.output.so_far())
    }

    pub(super) fn identify(&self, TaskResult { report, data }: TaskResult) -> TaskResult {
        TaskResult { report: TaskReport { handle: self.handle.clone(), number: self.activity.number, ..report }, data }
    }

    /// What a recording lists of a command at its present stage. Nothing for one that succeeds within its wait.
    pub(super) fn journal_line(&self) -> Option<String> {
        let Activity { kind: TaskKind::Run, subject, stage, exit_code, .. } = &self.activity else { return None };
        let outcome = match (stage, exit_code) {
            (TaskStage::Asking, _) => return None,
            (TaskStage::Running, _) => return Some(subject.clone()),
            (_, Some(0)) if self.handle.is_empty() => return None,
            (_, Some(code)) => format!("exit {code}"),
            (stage, None) => stage.to_string(),
        };
        Some(format!("[{outcome}] {subject}"))
    }
}
