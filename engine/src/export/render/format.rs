//! Text for notices and titles.

use std::time::Duration;

use framewire_protocol::printable;

use crate::Problem;

/// Formats a position as in `1:05` or `2:01:05`.
pub fn format_time(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}

/// The notice that is drawn over a gap in a recording.
pub fn gap_notice(gap: &Problem) -> String {
    printable(&format!("The recording has a gap here. {gap}"))
}
