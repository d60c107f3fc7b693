//! A viewer's side of a command or a file transfer, whose bytes travel one chunk at a time.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use framewire_protocol::{MAX_OUTPUT_LENGTH, Message, Step, TASK_CHUNK_SIZE, TaskReport};

use super::{Viewer, ViewerEvent};
use crate::{Problem, TaskStage, code};

/// What a viewer can have a node do, where that allows it. All but `Read` and `Output` need control.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Task {
    /// Runs a line in the node's shell, with no input.
    #[non_exhaustive]
    Run {
        /// At most 8,192 bytes.
        command: String,
        /// The timeout, at most an hour, at which the command is killed with all that it has started.
        limit: Duration,
        /// Unless this is empty, the command runs once however often it is sent.
        request_id: String,
    },
    /// Like `Run`, with a folder, and without waiting for a long command's end. The first release's nodes refuse it.
    #[non_exhaustive]
    Start {
        /// As in `Run`.
        command: String,
        /// As in `Run`.
        limit: Duration,
        /// As in `Run`.
        request_id: String,
        /// Where it starts: absolute, or relative to the node's shared folder.
        cwd: String,
        /// A command that takes longer is answered as running, with a [`TaskOutput::handle`]. It then goes on without
        /// control, until it ends or a person takes over.
        wait: Duration,
        /// Unless this is empty, `cwd` counts from `sessions/ID` in the shared folder, which is made if it is missing.
        session: String,
        /// Unless this is empty, the command goes on for 30 s after the relay has failed, and [`Task::Output`] takes this
        /// key as its handle. It must be random.
        resume_key: String,
    },
    /// Fetches all the output so far of a command that was answered as running.
    #[non_exhaustive]
    Output {
        /// Its [`TaskOutput::handle`].
        handle: String,
        /// Whether to kill it first.
        stops: bool,
    },
    /// Reads a file, or the names in a folder.
    #[non_exhaustive]
    Read {
        /// From the node's shared folder.
        path: String,
        /// The first byte.
        offset: u64,
        /// At most 1 MiB.
        length: u64,
    },
    /// Replaces or makes a file, all at once.
    #[non_exhaustive]
    Write {
        /// From the node's shared folder.
        path: String,
        /// At most 16 MiB.
        contents: Bytes,
    },
}

impl Task {
    /// A [`Task::Run`].
    pub fn run(command: impl Into<String>, limit: Duration, request_id: impl Into<String>) -> Self {
        Self::Run { command: command.into(), limit, request_id: request_id.into() }
    }

    /// A [`Task::Start`].
    pub fn start(
        command: impl Into<String>,
        limit: Duration,
        request_id: impl Into<String>,
        cwd: impl Into<String>,
        wait: Duration,
    ) -> Self {
        let (command, request_id, cwd) = (command.into(), request_id.into(), cwd.into());
        Self::Start { command, limit, request_id, cwd, wait, session: String::new(), resume_key: String::new() }
    }

    /// Gives a [`Task::Start`] a random `resume_key`, and returns that.
    pub fn make_resumable(&mut self) -> Option<String> {
        let Self::Start { resume_key, .. } = self else { return None };
        *resume_key = framewire_protocol::random_id();
        Some(resume_key.clone())
    }

    /// Sets the `session` of a [`Task::Start`].
    pub fn in_session(mut self, id: impl Into<String>) -> Self {
        if let Self::Start { session, .. } = &mut self {
            *session = id.into();
        }
        self
    }

    /// A [`Task::Output`].
    pub fn output(handle: impl Into<String>, stops: bool) -> Self {
        Self::Output { handle: handle.into(), stops }
    }

    /// A [`Task::Read`].
    pub fn read(path: impl Into<String>, offset: u64, length: u64) -> Self {
        Self::Read { path: path.into(), offset, length }
    }

    /// A [`Task::Write`].
    pub fn write(path: impl Into<String>, contents: impl Into<Bytes>) -> Self {
        Self::Write { path: path.into(), contents: contents.into() }
    }

    /// Whether it is within the limits, as [`Viewer::start_task`] would find.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), Problem> {
        self.clone().into_step().0.check()
    }

    /// Returns the step that starts the task, and the bytes to upload before it.
    fn into_step(self) -> (Step, Bytes) {
        match self {
            Self::Run { command, limit, request_id } => (Step::Run { command, limit, request_id }, Bytes::new()),
            Self::Start { command, limit, request_id, cwd, wait, session, resume_key } => {
                (Step::Start { command, limit, request_id, cwd, wait, session, resume_key }, Bytes::new())
            }
            Self::Output { handle, stops } => (Step::Output { handle, stops }, Bytes::new()),
            Self::Read { path, offset, length } => (Step::Read { path, offset, length }, Bytes::new()),
            Self::Write { path, contents } => (Step::Write { path, size: contents.len() as u64 }, contents),
        }
    }
}

/// The result of a [`Task`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskOutput {
    /// Whether it finished, timed out, was stopped, or still runs.
    pub stage: TaskStage,
    /// The exit code of a command that finished.
    pub exit_code: Option<i32>,
    /// A command's stdout, or what was read.
    pub data: Bytes,
    /// A command's stderr.
    pub errors: Bytes,
    /// The output was truncated.
    pub is_cut: bool,
    /// The output is from an earlier run with the same request id.
    pub is_repeat: bool,
    /// What was read is a folder's names, one a line.
    pub is_folder: bool,
    /// The size of the whole file.
    pub size: u64,
    /// For [`Task::Output`], if the command has outlasted its wait.
    pub handle: Option<String>,
    /// The number of its [`Activity`](crate::Activity); 0 from the first release's nodes.
    pub number: u64,
}

pub(super) struct Transfer {
    pub(super) id: u32,
    /// What is still to be uploaded.
    upload: Bytes,
    upload_offset: u64,
    /// The step that starts the task, after the upload.
    start: Option<Step>,
    report: Option<TaskReport>,
    received: BytesMut,
}

impl Transfer {
    /// `None` once the transfer is complete.
    fn next_step(&mut self) -> Option<Step> {
        if !self.upload.is_empty() {
            let offset = self.upload_offset;
            let data = self.upload.split_to(self.upload.len().min(TASK_CHUNK_SIZE));
            self.upload_offset += data.len() as u64;
            return Some(Step::Upload { offset, data });
        }
        if let Some(start) = self.start.take() {
            return Some(start);
        }
        let offset = self.received.len() as u64;
        (offset < self.report.as_ref()?.length).then_some(Step::Download { offset })
    }

    /// Whether the node may have begun the task itself.
    pub(super) fn has_run(&self) -> bool {
        self.report.is_some()
    }
}

impl Viewer {
    /// Starts a task. A viewer waits for one at a time. Returns the number that its [`ViewerEvent::TaskDone`]
    /// will have. If the connection is lost first, none comes.
    pub fn start_task(&mut self, task: Task) -> Result<u32, Problem> {
        task.check()?;
        let (start, upload) = task.into_step();
        if self.transfer.is_some() {
            return Err(Problem::new(code::INPUT_BUSY, "Another task is under way.", "Wait for its end."));
        }
        let id = self.next_id()?;
        self.advance(Transfer {
            id,
            upload,
            upload_offset: 0,
            start: Some(start),
            report: None,
            received: BytesMut::new(),
        });
        Ok(id)
    }

    pub(super) fn on_task_reply(
        &mut self,
        id: u32,
        report: Option<TaskReport>,
        data: &[u8],
    ) -> Result<Option<ViewerEvent>, Problem> {
        let Some(mut transfer) = self.transfer.take_if(|transfer| transfer.id == id) else { return Ok(None) };
        let is_stuck = transfer.has_run() && data.is_empty()
            || transfer.start.is_none() && !transfer.has_run() && report.is_none();
        if is_stuck || transfer.received.len() + data.len() > MAX_OUTPUT_LENGTH {
            return Err(Problem::violation("a task's bytes are not as many as stated"));
        }
        transfer.report = transfer.report.or(report);
        transfer.received.extend_from_slice(data);
        Ok(self.advance(transfer))
    }

    fn advance(&mut self, mut transfer: Transfer) -> Option<ViewerEvent> {
        let id = transfer.id;
        if let Some(step) = transfer.next_step() {
            self.send(Message::Task { id, step, from: 0 });
            self.transfer = Some(transfer);
            return None;
        }
        let TaskReport { stage, exit_code, is_repeat, is_cut, is_folder, size, errors_length, handle, number, .. } =
            transfer.report?;
        let handle = Some(handle).filter(|handle| !handle.is_empty());
        let mut data = transfer.received.freeze();
        let errors = data.split_off(data.len().saturating_sub(errors_length as usize));
        let output = TaskOutput { stage, exit_code, data, errors, is_cut, is_repeat, is_folder, size, handle, number };
        Some(ViewerEvent::TaskDone { id, outcome: Ok(Box::new(output)), is_partial: false })
    }
}
