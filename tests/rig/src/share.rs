//! The built binaries, and a running `framewire share`.

use std::{path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Process};

/// One of the workspace's binaries, built with the same profile as the caller.
pub fn binary(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run `cargo build --workspace` with this profile first"))
}

/// A server that `scripts/test` has unpacked under the target folder, or else the system's.
pub fn unpacked(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    this.ancestors()
        .flat_map(|folder| {
            ["tools/usr/sbin", "tools/usr/bin", "tools/conda/bin"].map(|programs| folder.join(programs).join(name))
        })
        .find(|path| path.is_file())
        .unwrap_or(name.into())
}

pub struct Share {
    pub process: Process,
    /// The `ready` event, which is the first line of output.
    pub ready: Value,
    pub link: String,
    pub state: TempDir,
}

impl Share {
    /// On any free port of loopback, unless `arguments` say where.
    pub fn start(display: &str, arguments: &[&str]) -> Self {
        Self::on(&Host::default(), display, arguments)
    }

    pub fn on(host: &Host, display: &str, arguments: &[&str]) -> Self {
        Self::with(host.command(binary("framewire")), TempDir::new().unwrap(), display, arguments)
    }

    /// `command` is the binary, with whatever environment it is to have.
    pub fn with(mut command: Command, state: TempDir, display: &str, arguments: &[&str]) -> Self {
        command.args(["share", "--json"]).env("DISPLAY", display);
        if command.get_envs().all(|(name, _)| name != "WAYLAND_DISPLAY") {
            command.env_remove("WAYLAND_DISPLAY");
        }
        // Another shell would read this machine's start-up files, which may do anything.
        if command.get_envs().all(|(name, _)| name != "SHELL") {
            command.env("SHELL", "/bin/sh");
        }
        if !arguments.iter().any(|argument| ["--listen", "--lan", "--relay"].contains(argument)) {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let process = Process::start(command.args(arguments).env("FRAMEWIRE_STATE_DIR", state.path()));
        let ready: Value = serde_json::from_str(&process.line()).unwrap();
        assert_eq!(ready["event"], "ready", "{ready}");
        Self { link: ready["watch_url"].as_str().unwrap().into(), process, ready, state }
    }

    /// Stops this share, and starts another with the same state folder and address.
    pub fn restart(mut self, display: &str, arguments: &[&str]) -> Self {
        if !self.process.has_ended() {
            self.process.terminate();
        }
        let address = self.address().to_owned();
        let listen = if arguments.contains(&"--relay") { &[][..] } else { &["--listen", &address] };
        Self::with(Command::new(binary("framewire")), self.state, display, &[arguments, listen].concat())
    }

    /// Skips to the next event of a kind.
    pub fn event(&self, kind: &str) -> Value {
        let mut events = std::iter::repeat_with(|| serde_json::from_str::<Value>(&self.process.line()).unwrap());
        events.find(|event| event["event"] == kind).unwrap()
    }

    /// Under `--allow`, the link for `control` or for an `agent`.
    pub fn link_for(&self, bearer: &str) -> &str {
        self.ready[format!("{bearer}_url")].as_str().unwrap()
    }

    /// The relay's `HOST:PORT`.
    pub fn address(&self) -> &str {
        self.link.split('/').nth(2).unwrap()
    }
}
