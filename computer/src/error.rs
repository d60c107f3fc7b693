//! The errors that several modules report.

use std::fmt::Display;

use framewire_engine::{Problem, code, system_error};

pub(crate) fn wake_failed(cause: impl Display) -> Problem {
    let message = format!("The computer did not start: {}.", cause.to_string().trim_end_matches('.'));
    Problem::new(code::WAKE_FAILED, message, "Try again: its home has been checked and repaired since.")
}

pub(crate) fn storage_error(cause: impl Display) -> Problem {
    let hint = "Check --storage, the AWS_ variables, and that the store can be reached.";
    Problem::new(code::STORAGE_ERROR, format!("The object store failed: {:.400}.", cause.to_string()), hint)
}

/// Runs work that waits for the disk.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(|error| system_error("use the disk", error))?
}
