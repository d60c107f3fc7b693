//! A real browser, behind `viewer/test/browser/driver.mjs`.

use std::cell::RefCell;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Host, Process, process::memory_of};

pub struct BrowserDriver {
    process: RefCell<Process>,
    _home: TempDir,
}

impl BrowserDriver {
    /// `arguments` are the script's.
    pub fn start(host: &Host, arguments: &[&str]) -> Self {
        let (script, home) =
            (concat!(env!("CARGO_MANIFEST_DIR"), "/../../viewer/test/browser/driver.mjs"), TempDir::new().unwrap());
        let process = Process::start(host.command("node").arg(script).args(arguments).env("HOME", home.path()));
        Self { process: process.into(), _home: home }
    }

    pub fn ask(&self, command: Value) -> Value {
        let process = &mut *self.process.borrow_mut();
        process.write_line(&command.to_string());
        let mut answer: Value = serde_json::from_str(&process.line()).unwrap();
        assert!(answer["error"].is_null(), "{}: {}", command[0], answer["error"]);
        answer["value"].take()
    }

    /// The most bytes that any of Chromium's tabs has had resident.
    pub fn peak_tab_memory(&self) -> u64 {
        let is_tab = |pid: &u32| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains("--type=renderer"))
        };
        self.process
            .borrow()
            .descendants()
            .into_iter()
            .filter(is_tab)
            .map(|pid| memory_of(pid, "VmHWM:"))
            .max()
            .unwrap()
    }
}
