//! Why a call failed, and what an agent needs to know to continue.

use std::fmt;

use framewire_engine::{Problem, TaskOutput, code};

/// Failures that the call itself caused, so that repeating it cannot help.
const CALLER_ERRORS: [&str; 13] = [
    code::FILE_ERROR,
    code::INVALID_ARGUMENT,
    code::KEY_UNAVAILABLE,
    code::MONITOR_UNKNOWN,
    code::NOT_ALLOWED,
    code::NOT_APPROVED,
    code::OUTSIDE_ROOT,
    code::OUT_OF_BOUNDS,
    code::STALE_FRAME,
    code::STEP_FAILED,
    code::TOKEN_EXPIRED,
    code::UNKNOWN_FRAME,
    code::WAKE_REFUSED,
];

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Whether a failed call took effect on the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    /// Nothing happened.
    No,
    /// The input was applied, and only the screenshot after it failed.
    Yes,
    /// Some or all of the call may have been applied.
    Unknown,
}

/// A failed call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    problem: Problem,
    applied: Applied,
    /// That of a command which was stopped.
    pub(crate) output: Option<Box<TaskOutput>>,
}

impl Error {
    /// The stable code, the cause and the fix.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// Whether the call took effect.
    pub fn applied(&self) -> Applied {
        self.applied
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        !self.problem.is_permanent() && !CALLER_ERRORS.contains(&self.problem.code())
    }

    pub(crate) fn new(code: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Problem::new(code, message, hint).into()
    }

    pub(crate) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Problem::invalid(message, hint).into()
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(code::TIMED_OUT, "The host gave the call up.", "Call again.")
    }

    pub(crate) fn with_applied(self, applied: Applied) -> Self {
        Self { applied, ..self }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        let problem = match problem.code() {
            code::SOURCE_LOST => Problem::new(code::DEVICE_UNAVAILABLE, problem.message(), problem.hint()),
            _ => problem,
        };
        Self { problem, applied: Applied::No, output: None }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        error.problem
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(formatter)
    }
}

impl std::error::Error for Error {}
