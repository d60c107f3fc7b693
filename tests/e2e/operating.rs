//! An operator's settings and commands, on a running relay.

use std::{
    io::{Read, Write},
    process::Command,
    time::Duration,
};

use framewire_engine::{PresetName, code};
use framewire_protocol::{Message, Role};
use framewire_rig::{
    CertificateAuthority, Host, Relay, SceneWindow, Share, XServer, binary, load, wait_for, wait_until,
};
use framewire_scenes::Scene;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::support::{Browser, SIZE, TestViewer, assert_exact, framewire, http, play, refusal, runtime};

struct SharedDesktop {
    share: Share,
    scene_window: SceneWindow,
    scene: Scene,
    server: XServer,
}

impl SharedDesktop {
    fn at(relay: &Relay) -> Self {
        let server = XServer::start(SIZE);
        let scene = Scene::switch(SIZE, 1);
        let scene_window = SceneWindow::open(&server, &scene);
        let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
        Self { share, scene_window, scene, server }
    }

    fn watched_with(&self, link: &str) -> TestViewer {
        let mut client = TestViewer::connect(link);
        client.until_matches_server(&self.server);
        client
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
    let desktop = SharedDesktop::at(&relay);
    let holder = "Zoë <b>'); DROP TABLE usage;--\u{1b}[2J";
    let mut client = desktop.watched_with(&relay.token(&["--node", "desk", "--holder", holder]));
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
    assert_eq!(client.until_preset(PresetName::Steady, 800), code::PRESET_LIMITED);
    relay.ask(&["limit", "--token", node["viewers"][0]["token"].as_str().unwrap(), "--reset"]);
    assert_eq!(client.until_preset(PresetName::Native, SIZE.width), "");
    relay.ask(&["limit", "--token", node["connection"]["token"].as_str().unwrap(), "--preset", "smooth"]);
    client.until_preset(PresetName::Smooth, 960);
    relay.ask(&["limit", "--token", node["connection"]["token"].as_str().unwrap(), "--reset"]);
    assert!(!relay.run(&["revoke", "--token", "abc"]).status.success());
    assert!(String::from_utf8_lossy(&relay.run(&["revoke", "--holder", "Zoe"]).stderr).contains("no holder"));
    assert_eq!(relay.ask(&["limit", "--node", "desk", "--bandwidth", "8 Mbit/s"])["limits"][0]["bandwidth"], 8_000_000);
    let allowance = relay.ask(&["status"])["nodes"][0]["viewers"][0]["allowance"].as_u64().unwrap();
    assert!(allowance.abs_diff(8_000_000) < 1_000_000, "{allowance}");

    for scope in [&["--node", "desk"][..], &[]] {
        relay.ask(&[&["pause"], scope].concat());
        client.until_interrupted(code::PAUSED);
        wait_until("capture to stop", || !desktop.share.process.thread_names().contains(&"fw-monitor".into()));
        play(&desktop.scene_window, &desktop.scene);
        relay.ask(&["pause", "--resume"]);
        assert_exact(&desktop.server, || client.exact());
    }
}

#[test]
fn a_revocation_cuts_at_once_and_outlasts_a_crash_as_do_limits_and_usage() {
    let mut relay = Relay::start(&[]);
    let mut desktop = SharedDesktop::at(&relay);
    let [first, second, other] =
        ["ada", "ada", "bo"].map(|holder| relay.token(&["--node", "desk", "--holder", holder]));
    let [mut by_token, mut by_holder, mut spared] = [&first, &second, &other].map(|link| desktop.watched_with(link));
    assert_eq!(relay.ask(&["revoke", "--token", &first])["cut"], 1);
    assert_eq!(by_token.end_code(), code::TOKEN_REVOKED);
    assert_exact(&desktop.server, || by_holder.exact());
    assert_eq!(relay.ask(&["revoke", "--holder", "ada"])["cut"], 1);
    assert_eq!(by_holder.end_code(), code::TOKEN_REVOKED);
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
    assert_exact(&desktop.server, || spared.exact());

    relay.ask(&["revoke", "--token", relay.ask(&["status"])["nodes"][0]["connection"]["token"].as_str().unwrap()]);
    assert_eq!(desktop.share.event("error")["code"], code::TOKEN_REVOKED);
    assert!(!desktop.share.process.wait().success());
    assert_eq!(refusal(&desktop.share.link, Role::Viewer), code::TOKEN_REVOKED);
}

#[test]
fn under_a_tight_cap_a_still_picture_becomes_exact_unasked() {
    let relay = Relay::start(&["--relay-bandwidth", "200kbit"]);
    let size = framewire_engine::Size::new(400, 260);
    let server = XServer::start(size);
    let _scene_window = SceneWindow::open(&server, &Scene::pan(size, 1));
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    TestViewer::connect(&share.link).until_matches_server(&server);
}

#[test]
fn a_budget_that_runs_out_lowers_the_presets_and_says_so() {
    let relay = Relay::start(&["--monthly-budget", "50 kB"]);
    let desktop = SharedDesktop::at(&relay);
    assert_eq!(TestViewer::connect(&desktop.share.link).until_preset(PresetName::Steady, 800), code::BUDGET_SPENT);
    assert!(relay.process.stderr().contains("of the monthly budget is spent"));
    assert!(["usage", "status"].iter().all(|command| relay.ask(&[command])["warning"].is_string()));
}

#[test]
fn nodes_viewers_connections_and_viewings_are_held_to_their_limits() {
    let relay = Relay::start(&["--max-nodes", "1", "--max-viewers", "1", "--connections-per-minute", "6"]);
    let executor = runtime();
    let viewer = relay.token(&["--node", "a"]);
    let _first = [(&relay.node_link("a"), Role::Node), (&viewer, Role::Viewer)]
        .map(|(link, role)| executor.block_on(load::join(link, role)).unwrap());
    assert_eq!([refusal(&relay.node_link("b"), Role::Node), refusal(&viewer, Role::Viewer)], [code::RELAY_FULL; 2]);
    assert!((0..6).any(|_| refusal(&viewer, Role::Viewer) == code::RATE_LIMITED));

    let relay = Relay::start(&["--viewing-time", "3s"]);
    let browser = Browser::start("chromium");
    let desktop = SharedDesktop::at(&relay);
    assert_eq!(TestViewer::connect(&desktop.share.link).end_code(), code::VIEWING_ENDED);
    let tab = browser.open(&desktop.share.link);
    assert_eq!(tab.await_phase("failed")["problem"]["code"], code::VIEWING_ENDED);
    tab.evaluate("document.getElementById('view').shadowRoot.getElementById('retry').click()");
    tab.await_phase("live");
}

#[test]
fn health_is_public_but_metrics_and_commands_need_a_secret() {
    let relay = Relay::start(&[]);
    let here = Host::default();
    let desktop = SharedDesktop::at(&relay);
    let _watcher = desktop.watched_with(&desktop.share.link);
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
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", port as u16)).unwrap();
    let mut answer = String::new();
    stream.write_all(b"[\"guess\",\"Status\"]\n").unwrap();
    assert_eq!(stream.read_to_string(&mut answer).unwrap(), 0);
    let second = relay.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(String::from_utf8_lossy(&second.stderr).contains("Another relay is running"));
}

#[test]
fn sigterm_tells_the_viewers_why() {
    let mut relay = Relay::start(&[]);
    let desktop = SharedDesktop::at(&relay);
    let browser = Browser::start("chromium");
    let mut client = desktop.watched_with(&desktop.share.link);
    let tab = browser.open(&desktop.share.link);
    tab.await_phase("live");
    assert!(relay.process.terminate().success());
    client.until_interrupted(code::RELAY_STOPPING);
    wait_until("the page to say why", || tab.text("status").contains("The relay has stopped"));
}

#[test]
fn a_busy_quic_client_that_writes_to_a_stopped_relay_still_reads_why() {
    let mut relay = Relay::start(&[]);
    let runtime = runtime();
    let link = relay.token(&["--node", "desk"]);
    let mut connection = runtime.block_on(load::join(&link, Role::Viewer)).unwrap();
    assert!(relay.process.terminate().success());
    wait_until("a write to fail", || {
        connection.sender().send(Message::Heartbeat { round_trip: 0 });
        runtime.block_on(async { timeout(Duration::ZERO, connection.sender().finished()).await }).is_ok()
    });
    let problem = std::iter::repeat_with(|| runtime.block_on(connection.receive())).find_map(Result::err);
    assert_eq!(problem.unwrap().code(), code::RELAY_STOPPING);
}

#[test]
fn a_real_certificate_needs_no_pin_is_reloaded_when_renewed_and_leaves_pinned_links_working() {
    let mut relay = Relay::start(&[]);
    let [old, new] = [(); 2].map(|()| CertificateAuthority::default());
    let pinned = relay.node_link("desk");
    relay.process.terminate();
    old.issue("127.0.0.1");
    let relay = relay.again(&["--certificate", &old.file("chain.pem"), "--certificate-key", &old.file("key.pem")]);
    let server = XServer::start(SIZE);
    let _share = Share::start(&server.display, &["--relay", &pinned]);
    let link = relay.token(&["--node", "desk"]);
    assert!(!link.contains("pin="));
    let picture = old.file("picture.png");
    let snapshot = |authority: &CertificateAuthority, link: &str| {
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
    let elsewhere = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let origin = format!("http://{}", elsewhere.address);
    for (allowed, outcome) in [("https://app.example", code::ORIGIN_REFUSED), (&origin, code::NODE_OFFLINE)] {
        let relay = Relay::start(&["--origins", allowed]);
        let tab = browser.open(&origin);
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
