//! Kills a process tree when this process dies, however it dies.
//!
//! The watchdog is a shell that reads a pipe from this process. The kernel closes the pipe even after SIGKILL.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

/// Reads the process group, and waits for the pipe to close. `$1` is the tree's marker variable.
const SCRIPT: &str = r#"
read -r group && ! read -r _ && kill -s KILL -- "-$group"
for round in 1 2 3; do
  for file in $(grep -lszFx -e "$1" /proc/[0-9]*/environ); do
    pid=${file#/proc/}
    kill -s KILL "${pid%/environ}"
  done
done
"#;

/// Dropping the watchdog leaves the tree running.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub(crate) fn start(marker: &str) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", SCRIPT, "fw-watchdog", marker])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // In its own process group, the watchdog survives a signal to this process's group.
        shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shell.spawn().map(Self)
    }

    /// `root` must lead a process group.
    pub(crate) fn watch(&mut self, root: &Child) -> io::Result<()> {
        if let Some(mut pipe) = self.0.stdin.as_ref() {
            pipe.write_all(format!("{}\n", root.id()).as_bytes())?;
        }
        Ok(())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Kill the shell before its pipe closes, which the shell would take for this process's death.
        if self.0.kill().is_ok() {
            _ = self.0.wait();
        }
    }
}
