//! Running a command.

use std::time::Duration;

use framewire_engine::{Bytes, Task, TaskStage};

use crate::{
    computer::Computer,
    error::{Error, Result},
    limits::check_millis,
    session::Permission,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The request of [`Computer::exec`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exec {
    /// A line for bash, or on Windows for cmd. A trailing `&` leaves a program running.
    pub command: String,
    /// The command and all that it started are then killed: 30 s by default, and at most an hour.
    pub timeout: Duration,
    /// An idempotency key: a command that is sent again with the same key does not run again.
    pub request_id: Option<String>,
}

impl Exec {
    /// Runs `command` for up to 30 s.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), timeout: DEFAULT_TIMEOUT, request_id: None }
    }
}

/// The output of [`Computer::exec`]. Neither a timeout nor an exit code other than 0 is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecOutput {
    /// `Finished` or `TimedOut`, or for a repeated request also `Stopped`.
    pub stage: TaskStage,
    /// `None` if the command was killed.
    pub exit_code: Option<i32>,
    /// The command's standard output.
    pub stdout: Bytes,
    /// The command's standard error.
    pub stderr: Bytes,
    /// Whether there was more than 1 MiB of output.
    pub is_truncated: bool,
    /// Whether this is the output of an earlier call with the same [`Exec::request_id`].
    pub is_repeat: bool,
}

impl Computer {
    /// Runs a line in the node's shell, in the desktop's environment and with no input.
    pub async fn exec(&self, request: Exec) -> Result<ExecOutput, Error> {
        let _call = self.session.begin_call(Permission::Exec)?;
        check_millis("timeout_ms", request.timeout, 1..=3_600_000)?;
        let task = Task::run(request.command, request.timeout, request.request_id.unwrap_or_default());
        let output = self.session.run_task(task, &self.cancellation).await?;
        Ok(ExecOutput {
            stage: output.stage,
            exit_code: output.exit_code,
            stdout: output.data,
            stderr: output.errors,
            is_truncated: output.is_cut,
            is_repeat: output.is_repeat,
        })
    }
}
