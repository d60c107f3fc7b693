//! A site on loopback with a login and a form of several pages.

use std::process::Command;

use serde_json::Value;

use crate::Process;

pub struct Shop {
    process: Process,
    address: String,
}

impl Shop {
    /// That of the user `ada`.
    pub const PASSWORD: &str = "correct hörse 7!";

    pub fn start() -> Self {
        let process =
            Process::start(Command::new("python3").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/shop.py")));
        Self { address: process.line(), process }
    }

    pub fn url(&self, page: &str) -> String {
        format!("{}/{page}", self.address)
    }

    /// The fields of the next form that is sent to it, other than a correct login.
    pub fn received(&self) -> Value {
        serde_json::from_str(&self.process.line()).unwrap()
    }
}
