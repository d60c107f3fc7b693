//! `framewire mcp`, under the official MCP client.

use std::{ffi::OsStr, path::Path, process::Command};

use serde_json::{Value, json};

use crate::{Host, Process, binary};

/// A call's answer is its structured result, with its `summary`, its `image` in base64 and the `ms` that it took.
pub struct Agent {
    host: Process,
    server: u32,
}

impl Agent {
    pub fn start(link: &str) -> Self {
        Self::under("framewire-tests", link)
    }

    pub fn on(host: &Host, link: &str) -> Self {
        Self::run(host.command("node"), binary("framewire"), &[link, "framewire-tests"])
    }

    /// `host` is the name that the MCP client announces.
    pub fn under(host: &str, link: &str) -> Self {
        Self::of(&binary("framewire"), host, link)
    }

    pub fn of(framewire: &Path, host: &str, link: &str) -> Self {
        Self::connect(framewire, &[link, host])
    }

    /// `server` is the binary or an HTTP address. `arguments` are the link or the token, the host's name, and perhaps
    /// the only version of MCP to speak.
    pub fn connect(server: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        Self::run(Command::new("node"), server, arguments)
    }

    fn run(mut node: Command, server: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer/test/agent/host.mjs");
        let host = Process::start(node.arg(script).arg(server).args(arguments));
        Self { server: host.line().parse().unwrap(), host }
    }

    /// Waits until the server has announced a change of its tools.
    pub fn changed_tools(&mut self) -> Vec<Value> {
        self.host.write_line("changed");
        self.answers()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.host.write_line("list");
        self.answers()
    }

    /// Starts all the calls at once. Each call is the tool's name without `computer_`, and its arguments.
    pub fn begin<'a>(&mut self, calls: impl IntoIterator<Item = (&'a str, Value)>) {
        let calls = calls.into_iter().map(|(name, arguments)| json!([format!("computer_{name}"), arguments]));
        self.host.write_line(&calls.collect::<Value>().to_string());
    }

    /// Starts a call that the MCP client cancels after `milliseconds`.
    pub fn begin_with_timeout(&mut self, name: &str, arguments: Value, milliseconds: u32) {
        self.host.write_line(&json!([[format!("computer_{name}"), arguments, milliseconds]]).to_string());
    }

    pub fn answers(&self) -> Vec<Value> {
        serde_json::from_str(&self.host.line()).unwrap()
    }

    pub fn attempt(&mut self, name: &str, arguments: Value) -> Value {
        self.begin([(name, arguments)]);
        self.answers().remove(0)
    }

    /// Makes a call that must succeed.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let answer = self.attempt(name, arguments);
        assert!(answer["code"].is_null() && answer["thrown"].is_null(), "{name}: {answer}");
        answer
    }

    /// The server's resident bytes.
    pub fn memory(&self) -> u64 {
        crate::process::memory_of(self.server, "VmRSS:")
    }
}
