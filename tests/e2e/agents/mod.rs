//! `framewire mcp`, driven by the official MCP client.

mod input;
mod screenshots;
mod sharing;
mod tasks;

use base64::prelude::*;
use framewire_engine::Picture;
use framewire_rig::{Agent, Share, XServer};
use serde_json::{Value, json};

use crate::support::from_png;

fn start(server: &XServer, allow: &str) -> (Share, Agent) {
    let share = Share::start(&server.display, &["--allow", allow]);
    let agent = Agent::start(share.link_for("agent"));
    (share, agent)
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
