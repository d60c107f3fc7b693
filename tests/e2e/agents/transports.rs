//! The ways to the tools other than MCP's earlier versions on stdin: its current one, HTTP, and `framewire call`.

use std::process::Command;

use framewire_rig::{Agent, Host, Process, Relay, Share, XServer, binary};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::run;
use crate::support::{SIZE, framewire, from_png, http};

const CURRENT_VERSION: &str = "2026-07-28";

#[test]
fn hosts_of_each_version_are_served_on_stdin_and_over_http_and_hear_of_changed_tools() {
    let relay = Relay::start(&[]);
    let link = relay.token(&["--node", "desk", "--role", "agent"]);
    let server = Process::start(Command::new(binary("framewire")).args(["mcp", "--json", "--http", "0", &link]));
    let ready: Value = serde_json::from_str(&server.line()).unwrap();
    let [url, token] = ["url", "token"].map(|name| ready[name].as_str().unwrap());
    assert!(url.starts_with("http://127.0.0.1:"));
    let agents = [
        Agent::connect(binary("framewire"), &[&link, "tests", CURRENT_VERSION]),
        Agent::connect(url, &[token, "tests", CURRENT_VERSION]),
        Agent::connect(url, &[token, "tests"]),
    ];
    let _share = Share::start("", &["--source", "none", "--relay", &relay.node_link("desk"), "--allow", "exec"]);
    for mut agent in agents {
        let tools = agent.changed_tools();
        let lists = |name: &str| tools.iter().any(|tool| tool["name"] == name);
        assert!(lists("computer_exec") && !lists("computer_click"));
        framewire_rig::wait_until("its turn", || agent.attempt("exec", run("echo é"))["stdout"] == "é\n");
    }

    let bearer = format!("Authorization: Bearer {token}");
    let ping = ["--json", r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#];
    let status = |headers: &[&str]| http(&Host::default(), url, &[headers, &ping].concat()).0;
    assert_eq!(status(&[]), 401);
    assert_eq!(status(&["-H", "Authorization: Bearer another-token-than-its-own"]), 401);
    for origin in ["Origin: https://example.org", "Origin: null", "Origin: http://127.0.0.1:1"] {
        assert_eq!(status(&["-H", &bearer, "-H", origin]), 403, "{origin}");
    }
}

#[test]
fn successive_calls_from_a_shell_share_frames_control_and_handles() {
    let server = XServer::start(SIZE);
    let folder = TempDir::new().unwrap();
    let share = Share::start(&server.display, &["--allow", "control,exec"]);
    let call = |arguments: &[&str]| {
        let output = framewire(&[&["call"], arguments].concat(), |command| {
            command
                .current_dir(&folder)
                .env("FRAMEWIRE_STATE_DIR", folder.path())
                .env("FRAMEWIRE_LINK", share.link_for("agent"))
        });
        (output.status.success(), serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default())
    };
    call(&["screenshot", &json!({ "max_width": SIZE.width / 2 }).to_string(), "--output", "half.png"]);
    assert_eq!(from_png(&std::fs::read(folder.path().join("half.png")).unwrap()).size().width, SIZE.width / 2);
    assert!(call(&["computer_move", r#"{"x": 10, "y": 20}"#]).0);
    assert_eq!(server.pointer().0 / 2, 10);
    assert_eq!(call(&["status"]).1["control"], "you");

    let (_, running) = call(&["exec", r#"{"command": "echo begun; sleep 99", "wait_ms": 0}"#]);
    let (_, stopped) = call(&["exec", &json!({ "handle": running["handle"], "stop": true }).to_string()]);
    assert_eq!([&running["ended"], &stopped["ended"]], ["running", "stopped"]);
    for arguments in [["click", "{x: 1}"], ["click", "{}"], ["fly", "{}"]] {
        let (has_succeeded, answer) = call(&arguments);
        assert_eq!((has_succeeded, &answer["code"]), (false, &json!("invalid_argument")), "{arguments:?}");
        assert_eq!((&answer["retryable"], &answer["applied"]), (&json!(false), &json!("no")), "{arguments:?}");
    }
    for arguments in ["--close", "status", "--close"] {
        assert!(call(&[arguments]).0, "{arguments}");
    }
    assert_eq!(share.event("control_ended")["reason"], "disconnected");

    share.process.freeze(true);
    let (_, unreachable) = call(&["status"]);
    assert_eq!((&unreachable["retryable"], &unreachable["applied"]), (&json!(true), &json!("no")), "{unreachable}");
}
