//! What outlasts a relay's crash, its drain and its restart.

use std::fs;

use framewire_engine::{Input, ViewerEvent, code};
use framewire_rig::{Agent, Cluster, Gate, Relay, Share, XServer, is_running, wait_for, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{audited, items};
use crate::support::{Browser, SIZE, TestViewer, assert_exact};

/// Runs a command across `disturb`, and checks that it ran once and that all of its output came back.
fn assert_command_outlasts(agent: &mut Agent, folder: &TempDir, disturb: impl FnOnce()) {
    let [started, go] = ["started", "go"].map(|name| folder.path().join(name));
    let command = "echo before; echo >>started; until [ -e go ]; do sleep 0.05; done; echo after";
    agent.begin([("computer_exec", json!({ "command": command, "timeout_ms": 50_000 }))]);
    wait_until("the command", || started.exists());
    disturb();
    fs::write(&go, "").unwrap();
    let answer = agent.answers().remove(0).to_string();
    assert!(answer.contains("before\\nafter") && !answer.contains("\"isError\":true"), "{answer}");
    assert_eq!(fs::read_to_string(&started).unwrap(), "\n");
    fs::remove_file(started).and(fs::remove_file(go)).unwrap();
}

fn share(server: &XServer, link: &str, folder: &TempDir) -> Share {
    let folder = folder.path().to_str().unwrap();
    Share::start(&server.display, &["--relay", link, "--allow", "control,exec", "--folder", folder])
}

fn assert_control_returns(client: &mut TestViewer) {
    client.until(|viewer, _| !viewer.has_control());
    client
        .until(|viewer, event| viewer.has_control() && *event != ViewerEvent::Pointer && !viewer.monitors().is_empty());
    assert_eq!(client.apply(&[Input::Move { monitor: 0, x: 1, y: 1 }]), "");
}

#[test]
fn the_picture_control_and_the_recording_outlast_a_drain_and_a_kill() {
    let (server, folder) = (XServer::start(SIZE), TempDir::new().unwrap());
    let mut cluster = Cluster::start(3, &["--record"]);
    let _share = share(&server, &cluster.node_link(0, "desk"), &folder);
    let mut holder = TestViewer::holding(&cluster.token(0, &["--node", "desk", "--role", "controller"]));
    let mut watcher = TestViewer::ready(&cluster.token(1, &["--node", "desk"]));
    std::thread::scope(|scope| {
        scope.spawn(|| assert!(cluster.relays[0].process.terminate().success()));
        holder.until_interrupted(code::MOVED);
        holder.until(|viewer, _| viewer.has_control());
    });
    assert_exact(&server, || watcher.exact());

    let home = cluster.home_of("desk").unwrap();
    cluster.relays[home].process.kill();
    assert_control_returns(&mut holder);
    assert_exact(&server, || watcher.exact());
    let last = &cluster.relays[3 - home];
    wait_until("a recording there", || !items(&last.ask(&["recordings"])["recordings"]).is_empty());
    assert_eq!(audited(last, "event", &["--event", "refused"]), [""; 0]);
}

#[test]
fn a_command_outlasts_the_kill_of_the_agents_relay_and_the_drain_of_the_nodes() {
    let (server, folder) = (XServer::start(SIZE), TempDir::new().unwrap());
    let mut cluster = Cluster::start(3, &[]);
    let _share = share(&server, &cluster.node_link(0, "desk"), &folder);
    let mut agent = Agent::start(&cluster.token(1, &["--node", "desk", "--role", "agent", "--holder", "bot"]));
    assert_command_outlasts(&mut agent, &folder, || _ = cluster.relays[1].process.kill());
    assert_command_outlasts(&mut agent, &folder, || assert!(cluster.relays[0].process.terminate().success()));
    assert_eq!(cluster.home_of("desk"), Some(2));
    wait_until("the audit of its end", || {
        audited(&cluster.relays[2], "detail", &["--event", "channel"])
            .iter()
            .any(|detail| detail.starts_with("[exit 0]"))
    });
    assert!(!audited(&cluster.relays[2], "reason", &["--event", "task-ended"]).contains(&"stopped".into()));

    // The one relay that is left is in no list that the clients have.
    agent.begin([("computer_exec", json!({ "command": "echo $$ >pid; exec sleep 599", "timeout_ms": 599_000 }))]);
    let pid = wait_for("the command", || fs::read_to_string(folder.path().join("pid")).ok()?.trim().parse().ok());
    cluster.relays[2].process.terminate();
    cluster.restart(2);
    wait_until("the agent to be back", || {
        audited(&cluster.relays[2], "event", &["--holder", "bot"]).last().is_some_and(|event| event == "control-taken")
    });
    assert!(is_running(pid));
    cluster.ask(&["revoke", "--holder", "bot"]);
    assert!(agent.answers()[0].to_string().contains(code::TOKEN_REVOKED));
    wait_until("the command's end", || !is_running(pid));
}

#[test]
fn control_and_a_command_outlast_the_restart_of_a_single_relay() {
    let (server, folder) = (XServer::start(SIZE), TempDir::new().unwrap());
    let mut relay = Relay::start(&[]);
    let share = share(&server, &relay.node_link("desk"), &folder);
    let mut agent = Agent::start(share.link_for("agent"));
    assert_command_outlasts(&mut agent, &folder, || {
        relay.process.terminate();
        relay.restart(&[]);
    });
    let mut holder = TestViewer::holding(share.link_for("control"));
    // The node hears whom to reserve control for just after it has given it, and before this input.
    assert_eq!(holder.apply(&[Input::Move { monitor: 0, x: 2, y: 2 }]), "");
    relay.process.kill();
    relay.restart(&[]);
    // Until the person is back, control is kept from the agent.
    let mut watcher = TestViewer::connect(&share.link);
    watcher.until(|viewer, _| viewer.control().holder.is_some());
    assert_control_returns(&mut holder);
}

#[test]
fn a_page_moves_to_another_relay_with_its_control() {
    let (server, folder) = (XServer::start(SIZE), TempDir::new().unwrap());
    let mut cluster = Cluster::start(3, &[]);
    let _share = share(&server, &cluster.node_link(2, "desk"), &folder);
    let browser = Browser::start("chromium");
    let tab = browser.open(&cluster.token(0, &["--node", "desk", "--role", "controller", "--holder", "ada"]));
    tab.await_phase("live");
    tab.click("take", 1);
    let taken = |cluster: &Cluster| audited(&cluster.relays[0], "event", &["--event", "control-taken"]).len();
    wait_until("control", || taken(&cluster) == 1);
    cluster.relays[0].process.terminate();
    wait_until("control again", || taken(&cluster) == 2);
    let viewer = cluster.ask(&["status"])["nodes"][0]["viewers"][0].clone();
    assert_eq!(viewer["transport"], "WebTransport");
    let serving = (1..3).find(|&index| viewer["relay"] == cluster.url(index)).unwrap();
    cluster.relays[serving].process.kill();
    wait_until("control a third time", || taken(&cluster) == 3);
    assert_exact(&server, || tab.exact());
}

#[test]
fn clients_that_fell_back_to_websocket_return_to_udp() {
    let server = XServer::start(SIZE);
    let gate = Gate::before("");
    let port = gate.address.rsplit(':').next().unwrap();
    let relay = Relay::start(&["--url", &format!("http://{}", gate.address), "--udp-port", port]);
    gate.set_target(&relay.address);
    gate.set_udp_open(false);
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&share.link);
    let mut client = TestViewer::ready(&share.link);
    tab.await_phase("live");
    let transports = || {
        let node = &relay.ask(&["status"])["nodes"][0];
        let clients = items(&node["viewers"]).iter().chain([&node["connection"]]);
        let mut names: Vec<_> = clients.map(|client| client["transport"].as_str().unwrap_or("").to_owned()).collect();
        names.sort();
        names
    };
    assert_eq!(transports(), ["WebSocket"; 3]);
    gate.set_udp_open(true);
    wait_until("UDP", || {
        client.idle_for(std::time::Duration::from_millis(200));
        transports() == ["QUIC", "QUIC", "WebTransport"]
    });
    assert_exact(&server, || client.exact());
}
