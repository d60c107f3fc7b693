//! Every mix of the first release's relay, node and viewer with today's.

#![cfg(target_os = "linux")]

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use framewire_engine::Size;
use framewire_rig::{Agent, Form, Process, Share, XServer, binary};
use serde_json::{Value, json};
use tempfile::TempDir;

const SIZE: Size = Size::new(800, 500);

fn program(name: &str, is_released: bool) -> PathBuf {
    if !is_released {
        return binary(name);
    }
    Path::new(&std::env::var_os("FRAMEWIRE_RELEASED").expect("run scripts/test-released")).join(name)
}

fn watch_and_drive(is_relay_released: bool, is_node_released: bool, is_viewer_released: bool) {
    let server = XServer::start(SIZE);
    let _manager = server.manage_windows();
    let form = Form::open(server.command(Form::PYTHON), SIZE.rect());
    form.await_value("active", true);

    let state = TempDir::new().unwrap();
    let relay_command = |arguments: &[&str]| {
        let mut command = Command::new(program("framewire-relay", is_relay_released));
        command.args(arguments).arg("--json").arg("--state-dir").arg(state.path());
        command
    };
    let relay = Process::start(&mut relay_command(&["serve", "--listen", "127.0.0.1:0"]));
    relay.line();
    let token = |role| {
        let output = relay_command(&["token", "--node", "desk", "--role", role]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["link"].as_str().unwrap().to_owned()
    };
    let flags = ["--relay", &token("node"), "--allow", "control,exec"];
    let node = Command::new(program("framewire", is_node_released));
    let share = Share::with(node, TempDir::new().unwrap(), &server.display, &flags);

    let viewer = program("framewire", is_viewer_released);
    for link in [&share.link, &token("viewer")] {
        let output =
            Command::new(&viewer).args(["snapshot", "--json", link, "a.png"]).current_dir(&state).output().unwrap();
        let saved: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!([&saved["event"], &saved["width"]], [&json!("saved"), &json!(SIZE.width)], "{saved}");
    }
    for (link, typed) in [(share.link_for("control"), "a"), (&token("agent"), "aa")] {
        let mut agent = Agent::of(&viewer, "framewire-tests", link);
        agent.call("key", json!({ "keys": "a" }));
        form.await_value("text", typed);
        assert_eq!(agent.call("exec", json!({ "command": "echo ran", "request_id": typed }))["stdout"], "ran\n");
        drop(agent);
        share.event("control_ended");
    }
}

#[test]
fn released_nodes_and_viewers_work_with_todays_relay() {
    watch_and_drive(false, true, true);
    watch_and_drive(false, true, false);
    watch_and_drive(false, false, true);
}

#[test]
fn todays_nodes_and_viewers_work_with_the_released_relay() {
    watch_and_drive(true, false, false);
    watch_and_drive(true, true, false);
    watch_and_drive(true, false, true);
}
