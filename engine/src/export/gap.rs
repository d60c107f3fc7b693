//! The warning about a gap in a recording.

use super::render::format_time;
use crate::{Problem, Recording};

/// `None` unless the recording is in a gap at its current position.
pub(super) fn gap_warning(recording: &Recording) -> Option<Problem> {
    let gap = recording.gap()?;
    let message = format!("The recording has a gap at {}. {gap}", format_time(recording.position()));
    Some(Problem::new(gap.code(), message, "The last picture before it stands in."))
}
