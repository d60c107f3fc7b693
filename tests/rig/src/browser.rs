//! A real browser, behind `viewer/test/browser/driver.mjs`.

use std::cell::RefCell;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Process, process::memory_of};

pub struct BrowserDriver {
    process: RefCell<Process>,
    _home: TempDir,
}

impl BrowserDriver {
    /// `arguments` are passed to the driver script.
    pub fn start(host: &Host, arguments: &[&str]) -> Self {
        // A test must not be heard on this machine's own output.
        Self::with_environment(host, arguments, &[("PULSE_SERVER".into(), "unix:/dev/null".into())])
    }

    pub fn with_environment(host: &Host, arguments: &[&str], environment: &[(String, String)]) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer/test/browser/driver.mjs");
        let home = TempDir::new().unwrap();
        let mut node = host.command("node");
        node.arg(script).args(arguments).envs(environment.iter().cloned()).env("HOME", home.path());
        let process = Process::start(&mut node);
        Self { process: process.into(), _home: home }
    }

    pub fn ask(&self, command: Value) -> Value {
        let process = &mut *self.process.borrow_mut();
        process.write_line(&command.to_string());
        let mut answer: Value = serde_json::from_str(&process.line()).unwrap();
        assert!(answer["error"].is_null(), "{}: {}", command[0], answer["error"]);
        answer["value"].take()
    }

    /// The process ids of Chromium's tabs.
    pub fn tabs(&self) -> Vec<u32> {
        self.process.borrow().descendants_with("--type=renderer")
    }

    /// The highest peak resident size of any tab, in bytes.
    pub fn peak_tab_memory(&self) -> u64 {
        self.tabs().into_iter().map(|pid| memory_of(pid, "VmHWM:")).max().unwrap()
    }

    /// Stops or continues all of the browser's processes.
    pub fn freeze(&self, is_frozen: bool) {
        self.process.borrow().signal_descendants("", if is_frozen { Signal::SIGSTOP } else { Signal::SIGCONT });
    }

    pub fn kill(self) {
        self.process.borrow().kill_descendants("");
    }
}
