//! Why a call failed, and what an agent needs to know to go on.

use framewire_engine::{Problem, code};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Applied {
    No,
    Yes,
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) problem: Problem,
    pub(super) applied: Applied,
}

pub(super) type Outcome<T> = Result<T, Failure>;

/// A failure as a call's result has it.
#[derive(Serialize, JsonSchema)]
pub(super) struct Report<'a> {
    /// Only in an error: its stable name.
    code: &'a str,
    /// Only in an error: the cause.
    message: &'a str,
    /// Only in an error: what to do.
    hint: &'a str,
    /// Only in an error: whether the same call may work later.
    retryable: bool,
    /// Only in an error: whether the call took effect.
    applied: Applied,
}

pub(super) fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Failure {
    Problem::invalid(message, hint).into()
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        let problem = match problem.code() {
            code::SOURCE_LOST => Problem::new(code::DEVICE_UNAVAILABLE, problem.message(), problem.hint()),
            _ => problem,
        };
        Self { problem, applied: Applied::No }
    }
}

impl Failure {
    pub(super) fn but(self, applied: Applied) -> Self {
        Self { applied, ..self }
    }

    pub(super) fn report(&self) -> Report<'_> {
        use code::*;
        const OF_THE_CALL: [&str; 11] = [
            FILE_ERROR,
            INVALID_ARGUMENT,
            KEY_UNAVAILABLE,
            MONITOR_UNKNOWN,
            NOT_ALLOWED,
            NOT_APPROVED,
            OUTSIDE_ROOT,
            OUT_OF_BOUNDS,
            STALE_FRAME,
            TOKEN_EXPIRED,
            UNKNOWN_FRAME,
        ];
        let Self { problem, applied } = self;
        let retryable = !problem.is_permanent() && !OF_THE_CALL.contains(&problem.code());
        Report { code: problem.code(), message: problem.message(), hint: problem.hint(), retryable, applied: *applied }
    }
}
