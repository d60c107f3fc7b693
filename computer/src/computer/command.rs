//! What a computer's task is asked to do.

use framewire_engine::{Problem, code};
use tokio::sync::oneshot;

pub(super) const MAX_QUEUED: usize = 1024;

pub(crate) enum Action {
    /// An agent's call starts. It wakes the computer, and keeps it awake until `End`.
    Begin,
    End,
    Wake,
    Sleep,
    Reset {
        confirm: String,
        is_browser_only: bool,
    },
    SetMaxAwake(Option<std::time::Duration>),
    /// Brings the history up to date. It does not count as use.
    FlushHistory,
    /// Deletes it here if another host has.
    CheckDeletion,
    Delete,
    /// The supervisor stops.
    Stop,
}

#[derive(Clone)]
pub(crate) struct Caller {
    /// To whom awake time is counted.
    pub(super) name: String,
    /// `None` for the supervisor's own commands and API.
    pub(super) viewer: Option<u64>,
}

impl Caller {
    pub(super) fn operator() -> Self {
        Self { name: "operator".into(), viewer: None }
    }
}

pub(super) struct Command {
    pub(super) action: Action,
    pub(super) caller: Caller,
    pub(super) reply: oneshot::Sender<Result<(), Problem>>,
}

/// For a command that came after the task's end.
pub(super) fn gone() -> Problem {
    Problem::new(
        code::SHARE_ENDED,
        "The computer has been deleted, or its supervisor is stopping.",
        "List the computers.",
    )
}
