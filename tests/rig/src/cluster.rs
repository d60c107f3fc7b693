//! Relays that share one Postgres. Each reaches that, and is reached by the others, through a gate.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Gate, Host, Postgres, Relay, binary, wait_until};

pub struct Cluster {
    pub relays: Vec<Relay>,
    /// For each relay, unless the cluster has no gates.
    pub database_gates: Vec<Gate>,
    pub peer_gates: Vec<Gate>,
    pub postgres: Postgres,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Cluster {
    pub fn start(count: usize, arguments: &[&str]) -> Self {
        Self::with(count, true, arguments, Vec::new())
    }

    /// A benchmark has no gates, which would add their own delay.
    pub fn with(count: usize, has_gates: bool, arguments: &[&str], environment: Vec<(String, String)>) -> Self {
        let postgres = Postgres::start();
        let gates = |target: &str| (0..count).filter(|_| has_gates).map(|_| Gate::before(target)).collect();
        let mut cluster = Self {
            relays: Vec::new(),
            database_gates: gates(&postgres.address),
            peer_gates: gates("127.0.0.1:1"),
            postgres,
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            environment,
        };
        cluster.relays =
            (0..count).map(|index| cluster.launch(index, "127.0.0.1:0", TempDir::new().unwrap())).collect();
        cluster.await_whole();
        cluster
    }

    fn launch(&self, index: usize, listen: &str, state: TempDir) -> Relay {
        let database = self.database_gates.get(index).map_or(&self.postgres.address, |gate| &gate.address);
        let mut command = Command::new(binary("framewire-relay"));
        command.envs(self.environment.clone()).env("FRAMEWIRE_RELAY_DATABASE", Postgres::url_at(database, "postgres"));
        if let Some(gate) = self.peer_gates.get(index) {
            command.env("FRAMEWIRE_RELAY_PEER_URL", &gate.address);
        }
        let arguments: Vec<_> = self.arguments.iter().map(String::as_str).collect();
        let mut relay = Relay::with(command, &Host::default(), listen, state, &arguments);
        self.peer_gates.get(index).inspect(|gate| gate.set_target(&relay.address));
        relay.environment = self.environment.clone();
        relay.environment.push(("FRAMEWIRE_RELAY_DATABASE".into(), self.postgres.url()));
        relay
    }

    /// Starts a relay that has ended again, with the same address and folder.
    pub fn restart(&mut self, index: usize) {
        let state = std::mem::replace(&mut self.relays[index].state, TempDir::new().unwrap());
        self.relays[index] = self.launch(index, &self.relays[index].address, state);
    }

    /// Waits until each relay hears from every other, and reaches the database.
    pub fn await_whole(&self) {
        wait_until("the cluster to be whole", || {
            let output = self.relays[0].run(&["status", "--json"]);
            let status: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
            let is_ready = |relay: &&Value| relay["peers"] == self.relays.len() - 1 && relay["has_database"] == true;
            status["relays"]
                .as_array()
                .is_some_and(|relays| relays.iter().filter(is_ready).count() == self.relays.len())
        });
    }

    /// Runs a command that must succeed, and returns its `--json` output.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Value {
        self.relays[0].ask(arguments)
    }

    pub fn url(&self, index: usize) -> String {
        format!("http://{}", self.relays[index].address)
    }

    /// A link that leads to this relay.
    #[track_caller]
    pub fn token(&self, index: usize, arguments: &[&str]) -> String {
        self.relays[0].token(&[arguments, &["--url", &self.url(index)]].concat())
    }

    #[track_caller]
    pub fn node_link(&self, index: usize, name: &str) -> String {
        self.token(index, &["--role", "node", "--node", name, "--group", "lab"])
    }

    /// The relay that the node is connected to.
    pub fn home_of(&self, node: &str) -> Option<usize> {
        let status = self.ask(&["status"]);
        let mut nodes = status["nodes"].as_array()?.iter();
        let url = &nodes.find(|listed| listed["name"] == node)?["relay"];
        (0..self.relays.len()).find(|&index| *url == self.url(index))
    }
}
