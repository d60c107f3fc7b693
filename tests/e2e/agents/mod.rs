//! `framewire mcp`, driven by the official MCP client.

mod desktop;
mod input;
mod people;
mod python;
mod screenshots;
mod sharing;
mod tasks;
mod transports;
mod web;

use base64::prelude::*;
use framewire_engine::Picture;
use framewire_rig::{Agent, Share, XServer};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::from_png;

fn start(server: &XServer, allow: &str) -> (Share, Agent) {
    let share = Share::start(&server.display, &["--allow", allow]);
    let agent = Agent::start(share.link_for("agent"));
    (share, agent)
}

/// A share with a new folder as `--folder`.
fn start_in_folder(display: &str, allow: &str, more: &[&str]) -> (TempDir, Share, Agent) {
    let folder = TempDir::new().unwrap();
    let share =
        Share::start(display, &[&["--allow", allow, "--folder", folder.path().to_str().unwrap()], more].concat());
    let agent = Agent::start(share.link_for("agent"));
    (folder, share, agent)
}

fn run(command: &str) -> Value {
    json!({ "command": command })
}

fn on(element: &str) -> Value {
    json!({ "element": element })
}

/// Waits until an element is visible, and returns it.
#[track_caller]
fn await_element(agent: &mut Agent, element: &str) -> Value {
    let waited = agent.call("wait", json!({ "element": element, "timeout_ms": 30_000 }));
    assert_eq!(waited["met"], true, "no {element} among {}", agent.call("elements", json!({ "all": true })));
    waited["element"].clone()
}

/// Clicks an element once it is visible.
#[track_caller]
fn click(agent: &mut Agent, element: &str) {
    await_element(agent, element);
    agent.call("click", on(element));
}

fn at((x, y): (u32, u32)) -> Value {
    json!({ "x": x, "y": y })
}

fn image(answer: &Value) -> Picture {
    from_png(&BASE64_STANDARD.decode(answer["image"].as_str().unwrap()).unwrap())
}

/// Summarises a failed call: the error code, whether the call was applied, and whether it is retryable.
fn failure(answer: &Value) -> String {
    assert!(answer["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{answer}");
    let [code, applied] = ["code", "applied"].map(|name| answer[name].as_str().unwrap());
    format!("{code} {applied}{}", if answer["retryable"].as_bool().unwrap() { " retryable" } else { "" })
}
