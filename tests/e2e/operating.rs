//! An operator's settings and commands, on a running relay.

use std::{
    io::{Read, Write},
    process::Command,
    time::Duration,
};

use framewire_engine::{PresetName, code};
use framewire_rig::{Authority, Host, Relay, Share, Stage, XServer, binary, load, wait_for, wait_until};
use framewire_scenes::Scene;
use framewire_transport::{Message, Role};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::support::{Browser, SIZE, Watcher, assert_exact, framewire, http, play, refusal, runtime};

struct Desk {
    share: Share,
    stage: Stage,
    scene: Scene,
    server: XServer,
}

impl Desk {
    fn at(relay: &Relay) -> Self {
        let (server, scene) = (XServer::start(SIZE), Scene::switch(SIZE, 1));
        let (stage, share) =
            (Stage::open(&server, &scene), Share::start(&server.display, &["--relay", &relay.node_link("desk")]));
        Self { share, stage, scene, server }
    }

    fn watched_with(&self, link: &str) -> Watcher {
        let mut watcher = Watcher::connect(link);
        watcher.until_equal(&self.server);
        watcher
    }
}

#[test]
fn flags_override_the_environment_which_overrides_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let check = |text: &str| {
        std::fs::write(folder.path().join("relay.toml"), text).unwrap();
        let mut command = Command::new(binary("framewire-relay"));
        command.args(["serve", "--check", "--json", "--config", "relay.toml", "--max-nodes", "3"]).current_dir(&folder);
        let output =
            command.env("FRAMEWIRE_RELAY_MAX_NODES", "2").env("FRAMEWIRE_RELAY_MAX_VIEWERS", "2").output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let settings = check("\u{FEFF}max_nodes = 1\r\nmax_viewers = 1\r\nrelay_bandwidth = \"600kB/s\"\r\n");
    assert_eq!(
        ["max_nodes", "max_viewers", "relay_bandwidth", "viewing_time"].map(|key| &settings[key]),
        [&json!(3), &json!(2), &json!("4.8 Mbit/s"), &json!("4h")]
    );
    let error = check("\nrelay_bandwidth = \"5M\"");
    assert!(error["message"].as_str().unwrap().starts_with("relay.toml, line 2: \"5M\" is ambiguous"), "{error}");
}

#[test]
fn status_shows_who_watches_and_limit_and_pause_act_at_once() {
    let relay = Relay::start(&[]);
    let desk = Desk::at(&relay);
    let holder = "Zoë <b>'); DROP TABLE usage;--\u{1b}[2J";
    let mut watcher = desk.watched_with(&relay.token(&["--node", "desk", "--holder", holder]));
    let node = relay.ask(&["status"])["nodes"][0].take();
    assert_eq!(
        [&node["name"], &node["connection"]["preset"], &node["viewers"][0]["holder"]],
        ["desk", "native", holder]
    );
    assert!(node["viewers"][0]["delay_ms"].as_f64().unwrap() > 0.0);
    for command in ["status", "usage"] {
        let text = String::from_utf8(relay.run(&[command]).stdout).unwrap();
        assert!(text.contains("Zoë <b>") && !text.contains('\u{1b}'), "{text}");
    }

    relay.ask(&["limit", "--token", node["viewers"][0]["token"].as_str().unwrap(), "--preset", "steady"]);
    assert_eq!(watcher.until_preset(PresetName::Steady, 800), code::PRESET_LIMITED);
    relay.ask(&["limit", "--token", node["viewers"][0]["token"].as_str().unwrap(), "--reset"]);
    assert_eq!(watcher.until_preset(PresetName::Native, SIZE.width), "");
    relay.ask(&["limit", "--token", node["connection"]["token"].as_str().unwrap(), "--preset", "smooth"]);
    watcher.until_preset(PresetName::Smooth, 960);
    relay.ask(&["limit", "--token", node["connection"]["token"].as_str().unwrap(), "--reset"]);
    assert!(!relay.run(&["revoke", "--token", "abc"]).status.success());
    assert!(String::from_utf8_lossy(&relay.run(&["revoke", "--holder", "Zoe"]).stderr).contains("no holder"));
    assert_eq!(relay.ask(&["limit", "--node", "desk", "--bandwidth", "8 Mbit/s"])["limits"][0]["bandwidth"], 8_000_000);
    let allowance = relay.ask(&["status"])["nodes"][0]["viewers"][0]["allowance"].as_u64().unwrap();
    assert!(allowance.abs_diff(8_000_000) < 1_000_000, "{allowance}");

    for scope in [&["--node", "desk"][..], &[]] {
        relay.ask(&[&["pause"], scope].concat());
        watcher.until_interrupted(code::PAUSED);
        wait_until("capture to stop", || !desk.share.process.thread_names().contains(&"fw-monitor".into()));
        play(&desk.stage, &desk.scene);
        relay.ask(&["pause", "--resume"]);
        assert_exact(&desk.server, || watcher.exact());
    }
}

#[test]
fn a_revocation_cuts_at_once_and_outlasts_a_crash_as_do_limits_and_usage() {
    let mut relay = Relay::start(&[]);
    let mut desk = Desk::at(&relay);
    let [first, second, other] =
        ["ada", "ada", "bo"].map(|holder| relay.token(&["--node", "desk", "--holder", holder]));
    let [mut by_token, mut by_holder, mut spared] = [&first, &second, &other].map(|link| desk.watched_with(link));
    assert_eq!(relay.ask(&["revoke", "--token", &first])["cut"], 1);
    assert_eq!(by_token.ending(), code::TOKEN_REVOKED);
    assert_exact(&desk.server, || by_holder.exact());
    assert_eq!(relay.ask(&["revoke", "--holder", "ada"])["cut"], 1);
    assert_eq!(by_holder.ending(), code::TOKEN_REVOKED);
    assert!(!relay.run(&["token", "--node", "desk", "--holder", "ada"]).status.success());
    relay.ask(&["limit", "--bandwidth", "50mbit"]);
    let usage = relay.ask(&["usage", "--by", "holder"]);
    let sent = |row: usize| usage["rows"][row]["sent"].as_u64().unwrap();
    assert!(
        sent(0) > sent(1) && sent(1) > 100_000 && usage["rows"][2]["received"].as_u64().unwrap() > 100_000,
        "{usage}"
    );
    assert!(usage["projected"].as_u64() >= usage["sent"].as_u64());

    relay.process.kill();
    assert!(relay.ask(&["usage"])["sent"].as_u64() >= usage["sent"].as_u64());
    let relay = relay.again(&[]);
    assert!([&first, &second].iter().all(|link| refusal(link, Role::Viewer) == code::TOKEN_REVOKED));
    assert_eq!(relay.ask(&["status"])["bandwidth"], 50_000_000);
    assert_exact(&desk.server, || spared.exact());

    relay.ask(&["revoke", "--token", relay.ask(&["status"])["nodes"][0]["connection"]["token"].as_str().unwrap()]);
    assert_eq!(desk.share.event("error")["code"], code::TOKEN_REVOKED);
    assert!(!desk.share.process.wait().success());
    assert_eq!(refusal(&desk.share.link, Role::Viewer), code::TOKEN_REVOKED);
}

#[test]
fn under_a_tight_cap_a_still_picture_becomes_exact_unasked() {
    let (relay, size) = (Relay::start(&["--relay-bandwidth", "200kbit"]), framewire_engine::Size::new(400, 260));
    let server = XServer::start(size);
    let (_stage, share) = (
        Stage::open(&server, &Scene::pan(size, 1)),
        Share::start(&server.display, &["--relay", &relay.node_link("desk")]),
    );
    Watcher::connect(&share.link).until_equal(&server);
}

#[test]
fn a_budget_that_runs_out_lowers_the_presets_and_says_so() {
    let relay = Relay::start(&["--monthly-budget", "50 kB"]);
    let desk = Desk::at(&relay);
    assert_eq!(Watcher::connect(&desk.share.link).until_preset(PresetName::Steady, 800), code::BUDGET_SPENT);
    assert!(relay.process.stderr().contains("of the monthly budget is spent"));
    assert!(["usage", "status"].iter().all(|command| relay.ask(&[command])["warning"].is_string()));
}

#[test]
fn nodes_viewers_connections_and_viewings_are_held_to_their_limits() {
    let relay = Relay::start(&["--max-nodes", "1", "--max-viewers", "1", "--connections-per-minute", "6"]);
    let (tasks, viewer) = (runtime(), relay.token(&["--node", "a"]));
    let _first = [(&relay.node_link("a"), Role::Node), (&viewer, Role::Viewer)]
        .map(|(link, role)| tasks.block_on(load::join(link, role)).unwrap());
    assert_eq!([refusal(&relay.node_link("b"), Role::Node), refusal(&viewer, Role::Viewer)], [code::RELAY_FULL; 2]);
    assert!((0..6).any(|_| refusal(&viewer, Role::Viewer) == code::RATE_LIMITED));

    let (relay, browser) = (Relay::start(&["--viewing-time", "3s"]), Browser::start("chromium"));
    let desk = Desk::at(&relay);
    assert_eq!(Watcher::connect(&desk.share.link).ending(), code::VIEWING_ENDED);
    let tab = browser.open(&desk.share.link);
    assert_eq!(tab.in_phase("failed")["problem"]["code"], code::VIEWING_ENDED);
    tab.evaluate("document.getElementById('view').shadowRoot.getElementById('retry').click()");
    tab.in_phase("live");
}

#[test]
fn health_is_public_but_metrics_and_commands_need_a_secret() {
    let (relay, here) = (Relay::start(&[]), Host::default());
    let desk = Desk::at(&relay);
    let _watcher = desk.watched_with(&desk.share.link);
    let url = |path| format!("http://{}/{path}", relay.address);
    assert_eq!(
        [http(&here, &url("healthz"), &[]).0, http(&here, &url("metrics"), &["--oauth2-bearer", "guess"]).0],
        [200, 401]
    );
    let read = |name| std::fs::read_to_string(relay.state.path().join(name)).unwrap();
    let (_, page) = http(&here, &url("metrics"), &["--oauth2-bearer", &read("metrics-secret")]);
    assert!(page.contains("\nframewire_viewers{node=\"desk\",preset=\"native\"} 1\n"), "{page}");
    let public = Relay::start(&["--public-metrics"]);
    assert_eq!(http(&here, &format!("http://{}/metrics", public.address), &[]).0, 200);

    let endpoint = std::fs::read_dir(relay.state.path().join("running")).unwrap().next().unwrap().unwrap().path();
    let port = serde_json::from_slice::<Value>(&std::fs::read(endpoint).unwrap()).unwrap()["port"].as_u64().unwrap();
    let (mut stream, mut answer) = (std::net::TcpStream::connect(("127.0.0.1", port as u16)).unwrap(), String::new());
    stream.write_all(b"[\"guess\",\"Status\"]\n").unwrap();
    assert_eq!(stream.read_to_string(&mut answer).unwrap(), 0);
    let second = relay.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(String::from_utf8_lossy(&second.stderr).contains("Another relay is running"));
}

#[test]
fn sigterm_tells_the_viewers_why() {
    let mut relay = Relay::start(&[]);
    let (desk, browser) = (Desk::at(&relay), Browser::start("chromium"));
    let (mut watcher, tab) = (desk.watched_with(&desk.share.link), browser.open(&desk.share.link));
    tab.in_phase("live");
    assert!(relay.process.terminate().success());
    watcher.until_interrupted(code::RELAY_STOPPING);
    wait_until("the page to say why", || tab.text("status").contains("The relay has stopped"));
}

#[test]
fn a_busy_quic_client_that_writes_to_a_stopped_relay_still_reads_why() {
    let (mut relay, runtime) = (Relay::start(&[]), runtime());
    let link = relay.token(&["--node", "desk"]);
    let mut connection = runtime.block_on(load::join(&link, Role::Viewer)).unwrap();
    assert!(relay.process.terminate().success());
    wait_until("a write to fail", || {
        connection.sender().send(Message::Heartbeat { round_trip: 0 });
        runtime.block_on(async { timeout(Duration::ZERO, connection.sender().finished()).await }).is_ok()
    });
    let ending = std::iter::repeat_with(|| runtime.block_on(connection.receive())).find_map(Result::err);
    assert_eq!(ending.unwrap().code(), code::RELAY_STOPPING);
}

#[test]
fn a_real_certificate_needs_no_pin_is_reloaded_when_renewed_and_leaves_pinned_links_working() {
    let (mut relay, [old, new]) = (Relay::start(&[]), [(); 2].map(|()| Authority::default()));
    let pinned = relay.node_link("desk");
    relay.process.terminate();
    old.issue("127.0.0.1");
    let relay = relay.again(&["--certificate", &old.file("chain.pem"), "--certificate-key", &old.file("key.pem")]);
    let server = XServer::start(SIZE);
    let (_share, link) = (Share::start(&server.display, &["--relay", &pinned]), relay.token(&["--node", "desk"]));
    assert!(!link.contains("pin="));
    let picture = old.file("picture.png");
    let snapshot = |authority: &Authority, link: &str| {
        let output =
            framewire(&["snapshot", "--json", link, &picture, "--ca-file", &authority.file("ca.pem")], |command| {
                command
            });
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    assert_eq!(snapshot(&old, &format!("{link}&transport=websocket"))["event"], "saved");
    assert_eq!(snapshot(&new, &link)["code"], code::CERTIFICATE_REJECTED);

    new.issue("127.0.0.1");
    std::fs::copy(new.file("chain.pem"), old.file("chain.pem")).unwrap();
    wait_until("the half-made renewal to be noticed", || relay.process.stderr().contains("is not the key of"));
    assert_eq!(snapshot(&old, &link)["event"], "saved");
    std::fs::copy(new.file("key.pem"), old.file("key.pem")).unwrap();
    wait_for("the renewal", || (snapshot(&new, &link)["event"] == "saved").then_some(()));
}

#[test]
fn a_page_from_another_origin_connects_only_if_that_is_allowed() {
    let (elsewhere, browser) = (Relay::start(&[]), Browser::start("chromium"));
    let origin = format!("http://{}", elsewhere.address);
    for (allowed, outcome) in [("https://app.example", code::ORIGIN_REFUSED), (&origin, code::NODE_OFFLINE)] {
        let (relay, tab) = (Relay::start(&["--origins", allowed]), browser.open(&origin));
        // The page's policy keeps it from fetching over plain HTTP, as WebTransport needs.
        let link = relay.token(&["--node", "desk", "--url", &format!("https://{}", relay.address)]);
        for link in [format!("{link}&transport=websocket"), link] {
            tab.evaluate(&format!("document.getElementById('view').setAttribute('link', {})", json!(link)));
            let state = wait_for("an answer", || {
                Some(tab.evaluate("document.getElementById('view').state")).filter(|state| !state["problem"].is_null())
            });
            assert_eq!(state["problem"]["code"], outcome);
            assert!(
                outcome == code::ORIGIN_REFUSED || (state["transport"] == "WebSocket") == link.contains("websocket"),
                "{state}"
            );
        }
    }
}
