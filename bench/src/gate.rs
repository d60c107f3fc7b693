//! Pass or fail for a benchmark's targets.

use std::fmt::Display;

/// Collects a benchmark's checks. A miss is printed and fails the run, but the remaining measurements still run.
#[derive(Default)]
pub(crate) struct Gate {
    has_missed: bool,
}

impl Gate {
    /// `target` says what should have been true.
    pub(crate) fn check(&mut self, is_met: bool, target: impl Display) {
        if !is_met {
            println!("MISSED: {target}");
            self.has_missed = true;
        }
    }

    pub(crate) fn passed(&self) -> bool {
        !self.has_missed
    }
}
