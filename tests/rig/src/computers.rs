//! A running `framewire computer serve`, and its other commands.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Process, binary};

pub struct Computers {
    pub process: Process,
    /// The `ready` event.
    pub ready: Value,
    pub state: TempDir,
    /// Where its other commands run.
    pub host: Host,
}

impl Computers {
    /// On any free port of loopback, unless `arguments` name a relay.
    pub fn start(arguments: &[&str]) -> Self {
        Self::with(Command::new(binary("framewire")), TempDir::new().unwrap(), arguments)
    }

    /// `command` is the binary, with whatever environment it is to have.
    pub fn with(mut command: Command, state: TempDir, arguments: &[&str]) -> Self {
        command.args(["computer", "serve", "--json"]).args(arguments).env("FRAMEWIRE_STATE_DIR", state.path());
        if !arguments.iter().any(|argument| ["--listen", "--relay"].contains(argument)) {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let process = Process::start(&mut command);
        let ready: Value = serde_json::from_str(&process.line()).unwrap();
        assert_eq!(ready["event"], "ready", "{ready}");
        Self { process, ready, state, host: Host::default() }
    }

    /// Starts a supervisor that has ended again, with the same state folder and address.
    pub fn again(self, command: Command, arguments: &[&str]) -> Self {
        let address = self.ready["url"].as_str().unwrap().split('/').nth(2).unwrap();
        Self::with(command, self.state, &[arguments, &["--listen", address]].concat())
    }

    /// Runs `framewire computer LINE`, which is split at spaces. Returns its answer, or its error.
    pub fn attempt(&self, line: &str) -> Value {
        let mut command = self.host.command(binary("framewire"));
        command.args(["computer", "--json"]).args(line.split(' ')).env("FRAMEWIRE_STATE_DIR", self.state.path());
        let output = command.output().unwrap();
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{line}: {}", String::from_utf8_lossy(&output.stderr)))
    }

    /// Like [`Self::attempt`], for a command that must succeed.
    #[track_caller]
    pub fn ask(&self, line: &str) -> Value {
        let answer = self.attempt(line);
        assert!(answer["code"].is_null(), "{line}: {answer}");
        answer
    }

    /// `line` is the name and any flags. Returns the links to watch, to control and for the agent.
    #[track_caller]
    pub fn create(&self, line: &str) -> [String; 3] {
        let created = self.ask(&format!("create {line}"));
        ["watch_url", "control_url", "agent_url"].map(|key| created[key].as_str().unwrap().into())
    }

    pub fn state_of(&self, name: &str) -> String {
        self.ask(&format!("show {name}"))["state"].as_str().unwrap().into()
    }
}
