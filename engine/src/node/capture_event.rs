//! What the desktop thread and the monitor threads report to the session.

use std::time::Duration;

use framewire_capture::{Error, Monitor};

use crate::{Problem, code};

/// How often a lost desktop or monitor is opened again.
pub(super) const RETRY_PERIOD: Duration = Duration::from_millis(500);

pub(super) enum CaptureEvent {
    Monitors(Vec<Monitor>),
    /// A monitor cannot be captured, or with `None`, the whole desktop.
    Lost(Option<u32>, Problem),
    /// A lost monitor is being captured again.
    Recovered(u32),
}

pub(super) fn source_lost(error: Error) -> Problem {
    Problem::new(code::SOURCE_LOST, error.message, error.hint)
}
