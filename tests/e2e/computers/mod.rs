//! `framewire computer`, with real sandboxes.

mod isolation;
mod lifecycle;
mod page;
mod storage;

use framewire_rig::Agent;
use serde_json::json;

/// Runs a command, and returns its output and errors.
#[track_caller]
fn shell(agent: &mut Agent, command: &str) -> String {
    agent.call("exec", json!({ "command": format!("exec 2>&1; {command}") }))["stdout"].as_str().unwrap().trim().into()
}
