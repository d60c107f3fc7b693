//! Commands and files: what the holder of control has the node do, and what everyone is told of it.

use std::{fmt, time::Duration};

use bytes::Bytes;

use crate::{
    Grant, Participant, Permissions, Problem,
    control::not_allowed,
    field::{Field, fields, hidden_constructor, numbered, tagged},
    quoted,
};

/// A task's data travels in chunks. Each is answered before the next is sent, so that none delays the picture.
pub const TASK_CHUNK_SIZE: usize = 32 << 10;
/// The limit on a command's output, and on one read of a file.
pub const MAX_OUTPUT_LENGTH: usize = 1 << 20;
pub const MAX_FILE_SIZE: usize = 16 << 20;
pub const MAX_RUN_TIME: Duration = Duration::from_secs(3600);
const MAX_COMMAND_LENGTH: usize = 8192;
const MAX_PATH_LENGTH: usize = 1024;
const MAX_REQUEST_ID_LENGTH: usize = 128;

tagged! {
    /// One exchange of a task.
    pub enum Step {
        /// A command with a `request_id` that has run already is answered from that run.
        1 Run { command: String, limit: Duration, request_id: String }
        2 Read { path: String, offset: u64, length: u64 }
        /// The file is what was uploaded, which must be `size` bytes.
        3 Write { path: String, size: u64 }
        4 Upload { offset: u64, data: Bytes }
        /// More of the last task's bytes.
        5 Download { offset: u64 }
        /// Like `Run`, in `cwd`. A command that outlasts `wait` is answered as running, with a handle. A `resume_key`
        /// serves as its handle after a lost connection.
        6 Start {
            command: String, limit: Duration, request_id: String, cwd: String, wait: Duration, session: String,
            resume_key: String
        }
        /// All the output so far of the command with this handle. With `stops`, it is killed first.
        7 Output { handle: String, stops: bool }
    }
}

/// Whether a session may be called `id`, which is also its folder's name.
pub fn check_session(id: &str) -> Result<(), Problem> {
    let hint = "Use up to 64 letters, digits, '-', '_' and '.', starting with a letter or digit.";
    crate::check_name(id).map_err(|_| Problem::invalid(format!("{} cannot be a session's id.", quoted(id)), hint))
}

/// From the shared folder. Empty for no session.
pub fn session_folder(id: &str) -> String {
    if id.is_empty() { String::new() } else { format!("sessions/{id}") }
}

impl Step {
    /// The kind of task that the step starts, with its command or path.
    pub fn subject(&self) -> Option<(TaskKind, String)> {
        match self {
            // Whoever approves a command must see where it runs.
            Self::Start { command, cwd, session, .. } if !cwd.is_empty() || !session.is_empty() => {
                let folders = [session_folder(session), cwd.clone()].into_iter().filter(|folder| !folder.is_empty());
                Some((TaskKind::Run, folders.map(|folder| format!("cd {folder:?}; ")).collect::<String>() + command))
            }
            Self::Run { command, .. } | Self::Start { command, .. } => Some((TaskKind::Run, command.clone())),
            Self::Read { path, .. } => Some((TaskKind::Read, path.clone())),
            Self::Write { path, .. } => Some((TaskKind::Write, path.clone())),
            _ => None,
        }
    }

    /// `None` unless this is a command that can be resumed.
    pub fn resume_key(&self) -> Option<&str> {
        match self {
            Self::Start { resume_key, .. } if !resume_key.is_empty() => Some(resume_key),
            _ => None,
        }
    }

    /// A command's output and a file can be read while someone else has control.
    pub fn needs_control(&self) -> bool {
        !matches!(self, Self::Download { .. } | Self::Read { .. } | Self::Output { .. })
    }

    /// The permission that it falls under.
    pub fn grant(&self, allowed: Permissions) -> Result<Grant, Problem> {
        let (name, grant) = match self {
            Self::Download { .. } => return Ok(Grant::Always),
            Self::Output { .. } if allowed.exec != Grant::Never => return Ok(Grant::Always),
            Self::Run { .. } | Self::Start { .. } | Self::Output { .. } => ("exec", allowed.exec),
            _ => ("files", allowed.files),
        };
        if grant == Grant::Never { Err(not_allowed(name)) } else { Ok(grant) }
    }

    /// Whether it is within the limits.
    pub fn check(&self) -> Result<(), Problem> {
        let (message, hint) = match self {
            Self::Unknown => ("This kind of task is from a later release.", "Update the node and the relay."),
            Self::Run { command, .. } | Self::Start { command, .. }
                if command.trim().is_empty() || command.contains('\0') =>
            {
                ("The command is empty, or holds a zero byte.", "Give a line for the node's shell.")
            }
            Self::Run { .. } | Self::Start { .. }
                if self.subject().is_some_and(|(_, line)| line.len() > MAX_COMMAND_LENGTH) =>
            {
                ("A command has at most 8,192 bytes, with its folder.", "Write a script to a file, and run that.")
            }
            Self::Run { limit, .. } | Self::Start { limit, .. } if limit.is_zero() || *limit > MAX_RUN_TIME => {
                ("A command's time limit is above 0, and at most an hour.", "Run a longer one in the background.")
            }
            Self::Run { request_id: id, .. } | Self::Start { request_id: id, .. } | Self::Output { handle: id, .. }
                if id.len() > MAX_REQUEST_ID_LENGTH =>
            {
                ("A request's id or a handle has at most 128 bytes.", "Give a shorter one.")
            }
            Self::Start { resume_key, .. } if resume_key.len() > MAX_REQUEST_ID_LENGTH => {
                ("A key to resume a command by has at most 128 bytes.", "Give a shorter one.")
            }
            Self::Read { path, .. } | Self::Write { path, .. } | Self::Start { cwd: path, .. }
                if path.len() > MAX_PATH_LENGTH || path.contains('\0') =>
            {
                ("The path is longer than 1,024 bytes, or holds a zero byte.", "Give a path from the shared folder.")
            }
            Self::Start { session, .. } if !session.is_empty() => return check_session(session),
            Self::Read { length, .. } if *length > MAX_OUTPUT_LENGTH as u64 => {
                ("At most 1 MiB is read at once.", "Read the rest from an offset.")
            }
            Self::Write { size, .. } if *size > MAX_FILE_SIZE as u64 => {
                ("A file to write has at most 16 MiB.", "Split it.")
            }
            Self::Upload { offset, data }
                if data.len() > TASK_CHUNK_SIZE || *offset > (MAX_FILE_SIZE - data.len()) as u64 =>
            {
                ("A piece has at most 32 KiB, and a file 16 MiB.", "Split it.")
            }
            _ => return Ok(()),
        };
        Err(Problem::invalid(message, hint))
    }
}

/// What a task does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskKind {
    /// Runs a command.
    Run,
    /// Reads a file.
    Read,
    /// Writes a file.
    Write,
    /// From a later release.
    #[doc(hidden)]
    Unknown,
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["run", "read", "write", "unknown"][*self as usize])
    }
}

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskStage {
    /// It waits for a person to approve it.
    Asking,
    /// It is under way.
    Running,
    /// It ran to its end, whatever its exit code.
    Finished,
    /// It was killed at its time limit.
    TimedOut,
    /// It was killed or dropped on request, or because its control ended.
    Stopped,
    /// A person refused it, or nobody approved it.
    Refused,
    /// It could not be done.
    Failed,
    /// From a later release.
    #[doc(hidden)]
    Unknown,
}

impl TaskStage {
    /// Whether the task has ended.
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Asking | Self::Running)
    }
}

impl fmt::Display for TaskStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["asking", "running", "finished", "timed-out", "stopped", "refused", "failed", "unknown"];
        f.write_str(names[*self as usize])
    }
}

/// A task as viewers see it, without its output or contents.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// The node's number for it.
    pub number: u64,
    /// Who started it.
    pub by: Participant,
    /// What it does.
    pub kind: TaskKind,
    /// The command, or the path.
    pub subject: String,
    /// How far it has come.
    pub stage: TaskStage,
    /// Set once a command has finished.
    pub exit_code: Option<i32>,
}

/// A task's result, without its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskReport {
    pub stage: TaskStage,
    pub exit_code: Option<i32>,
    pub is_repeat: bool,
    pub is_cut: bool,
    pub is_folder: bool,
    /// The size of the whole file.
    pub size: u64,
    /// The length of the task's data.
    pub length: u64,
    /// How many bytes at the end of the data a command wrote to stderr.
    pub errors_length: u64,
    /// For a `Step::Output`. Empty unless the command has outlasted its `wait`.
    pub handle: String,
    /// With a handle, the number of the command's [`Activity`].
    pub number: u64,
}

impl Default for TaskReport {
    fn default() -> Self {
        Self {
            stage: TaskStage::Finished,
            exit_code: None,
            is_repeat: false,
            is_cut: false,
            is_folder: false,
            size: 0,
            length: 0,
            errors_length: 0,
            handle: String::new(),
            number: 0,
        }
    }
}

numbered!(TaskKind { Run, Read, Write });
numbered!(TaskStage { Asking, Running, Finished, TimedOut, Stopped, Refused, Failed });
hidden_constructor!(Activity { number: u64, by: Participant, kind: TaskKind, subject: String, stage: TaskStage, exit_code: Option<i32> });
fields!(inline Activity { number, by, kind, subject, stage, exit_code });
fields!(record TaskReport { stage, exit_code, is_repeat, is_cut, is_folder, size, length, errors_length, handle, number });
