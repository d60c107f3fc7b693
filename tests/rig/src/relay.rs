//! A running `framewire-relay serve`, and its other commands.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Process, binary};

/// The state folder outlives the process, so that the relay can be restarted.
pub struct Relay {
    pub process: Process,
    /// The listening address, as `HOST:PORT`.
    pub address: String,
    pub state: TempDir,
    /// For its commands, and for its next run.
    pub environment: Vec<(String, String)>,
    host: Host,
}

impl Relay {
    /// On any free port of loopback.
    pub fn start(arguments: &[&str]) -> Self {
        Self::on(&Host::default(), "127.0.0.1:0", TempDir::new().unwrap(), arguments)
    }

    pub fn on(host: &Host, listen: &str, state: TempDir, arguments: &[&str]) -> Self {
        Self::with(host.command(binary("framewire-relay")), host, listen, state, arguments)
    }

    /// With its state in this Postgres, or else in its folder.
    pub fn in_store(database: Option<String>, arguments: &[&str]) -> Self {
        let environment = Vec::from_iter(database.map(|url| ("FRAMEWIRE_RELAY_DATABASE".into(), url)));
        Self::with_environment(environment, &Host::default(), "127.0.0.1:0", TempDir::new().unwrap(), arguments)
    }

    pub fn with_environment(
        environment: Vec<(String, String)>,
        host: &Host,
        listen: &str,
        state: TempDir,
        arguments: &[&str],
    ) -> Self {
        let mut command = host.command(binary("framewire-relay"));
        command.envs(environment.clone());
        Self { environment, ..Self::with(command, host, listen, state, arguments) }
    }

    /// `command` is the binary, with whatever environment it is to have.
    pub fn with(mut command: Command, host: &Host, listen: &str, state: TempDir, arguments: &[&str]) -> Self {
        command.args(["serve", "--json", "--listen", listen, "--state-dir"]).arg(state.path()).args(arguments);
        let process = Process::start(&mut command);
        let ready: Value = serde_json::from_str(&process.line()).unwrap();
        let address = ready["listen"].as_str().unwrap_or_else(|| panic!("{ready}")).into();
        Self { address, process, state, environment: Vec::new(), host: host.clone() }
    }

    /// Starts a relay that has ended again, with the same address and state.
    pub fn again(self, arguments: &[&str]) -> Self {
        Self::with_environment(self.environment, &self.host, &self.address, self.state, arguments)
    }

    /// Like [`Self::again`], in place.
    pub fn restart(&mut self, arguments: &[&str]) {
        let state = std::mem::replace(&mut self.state, TempDir::new().unwrap());
        *self = Self::with_environment(self.environment.clone(), &self.host, &self.address, state, arguments);
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        let mut command = self.host.command(binary("framewire-relay"));
        command
            .envs(self.environment.clone())
            .args(arguments)
            .arg("--state-dir")
            .arg(self.state.path())
            .output()
            .unwrap()
    }

    /// Runs a command that must succeed, and returns its `--json` output.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Value {
        let output = self.run(&[arguments, &["--json"]].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    #[track_caller]
    pub fn token(&self, arguments: &[&str]) -> String {
        self.ask(&[&["token"], arguments].concat())["link"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn node_link(&self, name: &str) -> String {
        self.token(&["--role", "node", "--node", name, "--holder", "node"])
    }
}
