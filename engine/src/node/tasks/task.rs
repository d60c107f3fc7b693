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

use super::{output::Collector, result::TaskResult};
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
    /// The command has lost its viewer's connection, and is stopped at its deadline unless it is resumed.
    pub(super) awaits_resume: bool,
    /// When the approval times out, when the command is answered as running, or when it can no longer be resumed.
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
        self.step.needs_control() && !self.is_detached()
    }

    pub(super) fn is_detached(&self) -> bool {
        !self.handle.is_empty() || self.awaits_resume
    }

    pub(super) fn has_handle(&self, handle: &str) -> bool {
        !handle.is_empty() && self.handle == handle || !self.is_asking() && self.step.resume_key() == Some(handle)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stop.load(SeqCst)
    }

    pub(super) fn request_stop(&self) {
        self.stop.store(true, SeqCst);
    }

    /// Gives the command a handle, and returns its output so far.
    pub(super) fn detach(&mut self) -> TaskResult {
        self.deadline = None;
        self.awaits_resume = false;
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
        match (stage, exit_code) {
            (TaskStage::Asking, _) => None,
            (TaskStage::Running, _) => Some(subject.clone()),
            (_, Some(0)) if self.handle.is_empty() => None,
            _ => Some(ending_line(subject, *stage, *exit_code)),
        }
    }
}

pub(super) fn ending_line(subject: &str, stage: TaskStage, exit_code: Option<i32>) -> String {
    format!("[{}] {subject}", exit_code.map_or_else(|| stage.to_string(), |code| format!("exit {code}")))
}
