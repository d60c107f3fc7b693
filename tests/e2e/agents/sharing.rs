//! An agent that shares control with people, and reconnects.

use framewire_engine::ControlRequest;
use framewire_rig::{Agent, Relay, Share, XServer, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{at, failure, start};
use crate::support::{FormDesktop, SIZE, TestViewer, framewire, free_port};

#[test]
fn a_person_takes_over_at_once_and_the_agent_waits_for_the_return() {
    let desktop = FormDesktop::start();
    let (share, mut agent) = start(&desktop.server, "control");
    let mut person = TestViewer::ready(&format!("{}&name=Ada", share.link_for("control")));
    let endless: String = ('一'..).take(20_000).collect();
    agent.begin([("type", json!({ "text": endless }))]);
    desktop.form.until(|state| state["text"] != "");
    person.take().unwrap();
    assert_eq!(failure(&agent.answers()[0]), "paused unknown retryable");
    let refused = agent.attempt("click", at((1, 1)));
    assert!(
        failure(&refused) == "paused no retryable" && refused["message"].as_str().unwrap().starts_with("Ada"),
        "{refused}"
    );
    assert_eq!(agent.call("status", json!({}))["control"], "person");
    agent.call("screenshot", json!({}));
    assert_eq!(agent.call("wait", json!({ "until": "control", "timeout_ms": 100 }))["met"], false);

    agent.begin([("wait", json!({ "until": "control", "timeout_ms": 60_000 }))]);
    person.viewer.request_control(ControlRequest::GiveBack);
    assert_eq!(agent.answers()[0]["met"], true);
    agent.call("move", at((7, 8)));
    // An agent that uses a control link is still treated as an agent.
    let mut second = Agent::start(share.link_for("control"));
    assert_eq!(failure(&second.attempt("move", at((1, 1)))), "control_held no retryable");
    assert_eq!(second.call("wait", json!({ "until": "control", "timeout_ms": 100 }))["met"], false);
    assert_eq!(desktop.server.pointer(), (7, 8));
}

#[test]
fn an_agent_retakes_control_after_a_timeout_and_a_long_call_is_not_idle() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &["--allow", "control,exec", "--control-idle", "2s"]);
    let mut agent = Agent::start(share.link_for("agent"));
    assert_eq!(agent.call("exec", json!({ "command": "sleep 3" }))["exit_code"], 0);
    assert_eq!(share.event("control_ended")["reason"], "idle");
    agent.call("move", at((7, 8)));
    assert_eq!(server.pointer(), (7, 8));
}

#[test]
fn a_command_outlasts_the_ceiling_and_typing_stops_when_the_host_gives_up() {
    let desktop = FormDesktop::start();
    let share = Share::start(&desktop.server.display, &["--allow", "control,exec", "--control-ceiling", "4s"]);
    let mut agent = Agent::start(share.link_for("agent"));
    assert_eq!(agent.call("exec", json!({ "command": "sleep 4.2" }))["exit_code"], 0);
    agent.call("exec", json!({ "command": "true" }));
    assert_eq!(share.event("control_ended")["reason"], "given-back");

    let (_share, mut agent) = start(&desktop.server, "control");
    agent.begin_with_timeout("type", json!({ "text": ('一'..).take(20_000).collect::<String>() }), 200);
    assert!(agent.answers()[0]["thrown"].is_string());
    wait_until("its turn", || agent.attempt("type", json!({ "text": "." }))["applied"] == "yes");
    let typed = desktop.form.until(|state| state["text"].as_str().unwrap().ends_with('.'));
    assert!(typed["text"].as_str().unwrap().chars().count() < 10_000);
}

#[test]
fn mcp_starts_before_the_relay_and_lists_only_allowed_tools() {
    let server = XServer::start(SIZE);
    let address = format!("127.0.0.1:{}", free_port());
    let mut relay = Relay::on(&Default::default(), &address, TempDir::new().unwrap(), &[]);
    let link = relay.token(&["--node", "desk", "--role", "agent"]);
    let forged = framewire(&["mcp", &link.replace("token=e", "token=f")], |command| command);
    assert!(!forged.status.success() && String::from_utf8_lossy(&forged.stderr).contains("token_invalid"));
    relay.process.terminate();
    let mut agent = Agent::start(&link);
    assert!(failure(&agent.attempt("move", at((1, 1)))).ends_with(" no retryable"));
    assert_eq!(agent.tools().len(), 27);
    let relay = relay.again(&[]);
    wait_until("the relay", || agent.attempt("screenshot", json!({}))["code"] == "node_offline");
    let _share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    wait_until("the node", || agent.attempt("move", at((7, 8)))["applied"] == "yes");
    let tools = agent.tools();
    assert_eq!(tools.len(), 19);
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/agents.md")).unwrap();
    for tool in &tools {
        let names = tool["inputSchema"]["properties"]
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .chain(tool["name"].as_str());
        for name in names {
            assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        }
    }
    relay.ask(&["revoke", "--token", &link]);
    wait_until("the revocation", || agent.attempt("move", at((1, 1)))["code"] == "token_revoked");
    assert_eq!(failure(&agent.attempt("status", json!({}))), "token_revoked no");
}
