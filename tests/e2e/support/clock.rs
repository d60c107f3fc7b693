//! A fake wall clock for child processes.

use std::{fs, process::Command};

use tempfile::NamedTempFile;

use super::command::run;

/// A wall clock that a test sets, through libfaketime. The monotonic clock is left alone, as in a machine that has slept.
pub(crate) struct WallClock(NamedTempFile);

impl WallClock {
    pub(crate) fn new() -> Self {
        let clock = Self(NamedTempFile::new().unwrap());
        clock.set("+0");
        clock
    }

    /// `offset` is relative to the real time, such as `+2h`.
    pub(crate) fn set(&self, offset: &str) {
        let draft = self.0.path().with_extension("draft");
        fs::write(&draft, offset).and_then(|()| fs::rename(draft, &self.0)).unwrap();
    }

    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let library = run(Command::new("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]));
        let mut command = Command::new(program);
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", self.0.path());
        command.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")]);
        command
    }
}
