//! Running a command.

use std::time::Duration;

use framewire_engine::{Task, TaskStage};

use crate::{
    computer::Computer,
    error::{Error, Result},
    limits::check_millis,
    session::{ExecOutput, Permission},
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
    /// Where it starts: absolute, or relative to the shared folder, which is the default.
    pub cwd: Option<String>,
    /// A command that takes longer is returned as running, with a handle. It goes on until it ends or a person takes
    /// over. By default its end is waited for.
    pub wait: Option<Duration>,
    /// It then starts in `sessions/ID` of the shared folder, from which `cwd` counts. By default the link's, if it has one.
    pub session: Option<String>,
}

impl Exec {
    /// Runs `command` for up to 30 s.
    pub fn new(command: impl Into<String>) -> Self {
        Self {
            command: command.into(),
            timeout: DEFAULT_TIMEOUT,
            request_id: None,
            cwd: None,
            wait: None,
            session: None,
        }
    }
}

/// The request of [`Computer::poll_exec`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PollExec {
    /// From [`ExecOutput::handle`].
    pub handle: String,
    /// How long to wait for the command's end: not at all by default, and at most an hour.
    pub wait: Duration,
    /// Kill it, with all that it has started.
    pub stop: bool,
}

impl PollExec {
    /// Fetches the output so far.
    pub fn new(handle: impl Into<String>) -> Self {
        Self { handle: handle.into(), wait: Duration::ZERO, stop: false }
    }
}

impl Computer {
    /// Runs a line in the node's shell, in the desktop's environment and with no input.
    pub async fn exec(&self, request: Exec) -> Result<ExecOutput, Error> {
        let _call = self.session.begin_call(Permission::Exec, &self.cancellation).await?;
        check_millis("timeout_ms", request.timeout, 1..=3_600_000)?;
        let Exec { command, timeout, request_id, cwd, wait, session } = request;
        let session = session.or_else(|| self.session.default_session.clone()).unwrap_or_default();
        check_millis("wait_ms", wait.unwrap_or_default(), 0..=3_600_000)?;
        let task = Task::start(
            command,
            timeout,
            request_id.unwrap_or_default(),
            cwd.unwrap_or_default(),
            wait.unwrap_or(timeout),
        );
        self.session.run_task(task.in_session(session), &self.cancellation).await.map(Into::into)
    }

    /// Fetches the output of a command that was returned as running, waits for its end, or stops it. It needs no control,
    /// and other calls go on while it waits.
    pub async fn poll_exec(&self, request: PollExec) -> Result<ExecOutput, Error> {
        let _call = self.session.begin_call(Permission::Exec, &self.cancellation).await?;
        check_millis("wait_ms", request.wait, 0..=3_600_000)?;
        let fetch = || self.session.run_task(Task::output(request.handle.trim(), request.stop), &self.cancellation);
        let output = fetch().await?;
        if output.stage != TaskStage::Running || request.wait.is_zero() {
            return Ok(output.into());
        }
        tokio::select! {
            () = self.session.await_task_end(output.number, request.wait) => fetch().await.map(Into::into),
            () = self.cancellation.cancelled() => Err(Error::cancelled()),
        }
    }
}
