//! Any relay serves any link, with one set of rules.

use framewire_engine::{Input, PresetName, ViewerEvent, code};
use framewire_protocol::{Message, Role};
use framewire_rig::{Cluster, SceneWindow, Share, XServer, wait_until};
use framewire_scenes::{Scene, art::Theme};
use framewire_transport::Dialer;
use serde_json::Value;

use super::{audited, get, items, metric};
use crate::support::{SIZE, TestViewer, assert_exact, play, refusal, runtime};

#[test]
fn another_relay_serves_the_picture_and_control_and_a_lane_crosses_once() {
    let server = XServer::start(SIZE);
    let scene = Scene::typing(SIZE, Theme::DARK, 20);
    let window = SceneWindow::open(&server, &scene);
    let cluster = Cluster::start(2, &["--public-metrics"]);
    let link = cluster.token(1, &["--node", "desk", "--role", "controller", "--holder", "ada"]);
    let mut first = TestViewer::connect(&link);
    first.until_interrupted(code::NODE_OFFLINE);
    let share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk"), "--allow", "control"]);
    assert_exact(&server, || first.exact());
    let for_one = metric(&cluster.relays[0], "peer_sent_bytes_total");

    // The node's own link works there too.
    let printed = share.link.replace(&cluster.relays[0].address, &cluster.relays[1].address);
    let mut others = [(); 8].map(|()| TestViewer::connect(&printed));
    others.iter_mut().for_each(|other| other.until_matches_server(&server));
    play(&window, &scene);
    others.iter_mut().chain([&mut first]).for_each(|client| client.until_matches_server(&server));
    let for_nine = metric(&cluster.relays[0], "peer_sent_bytes_total");
    assert!(for_nine < 3 * for_one, "{for_one} bytes for one, {for_nine} for nine");

    first.take().unwrap();
    assert_eq!(first.apply(&[Input::Move { monitor: 0, x: 30, y: 40 }]), "");
    assert!(server.run("xdotool", &["getmouselocation"]).starts_with("x:30 y:40"));
    let status = cluster.ask(&["status"]);
    let viewer = &status["nodes"][0]["viewers"][0];
    assert_eq!([&viewer["relay"], &viewer["transport"], &viewer["address"]], [&cluster.url(1), "QUIC", "127.0.0.1"]);
    assert_eq!(
        audited(&cluster.relays[0], "event", &["--holder", "ada"]),
        ["joined", "left", "joined", "control-taken"]
    );
    let usage = cluster.ask(&["usage", "--by", "holder"]);
    assert!(usage["sent"].as_u64() > Some(5 * for_one), "{usage}");
    let (_, listed) = get(&format!("{}/g/lab/nodes", cluster.url(1)), &cluster.token(1, &["--group", "lab"]));
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()["nodes"][0]["viewers"], 9);
}

#[test]
fn only_the_clusters_secret_makes_a_peer_and_a_name_has_one_node() {
    let server = XServer::start(SIZE);
    let cluster = Cluster::start(2, &[]);
    let link = cluster.node_link(0, "desk");
    let _share = Share::start(&server.display, &["--relay", &link]);
    let to = cluster.postgres.query(&format!("SELECT id FROM framewire.relays WHERE url = '{}'", cluster.url(0)));
    for secret in ["", crate::support::token_of(&link)] {
        let answer = runtime().block_on(async {
            let mut connection = Dialer::default().dial(&link.parse().unwrap(), Role::Viewer).await.unwrap();
            let (secret, to) = (secret.into(), to.clone());
            connection.sender().send(Message::PeerHello { secret, from: "x".into(), to, node: "desk".into() });
            connection.receive().await
        });
        assert_eq!(answer.unwrap_err().code(), code::TOKEN_INVALID);
    }
    assert_eq!(refusal(&cluster.node_link(1, "desk"), Role::Node), code::NAME_IN_USE);
    assert_eq!(cluster.home_of("desk"), Some(0));

    let folder = tempfile::TempDir::new().unwrap();
    let mut twin = std::process::Command::new(framewire_rig::binary("framewire-relay"));
    twin.args(["serve", "--listen", "127.0.0.1:0", "--database", &cluster.postgres.url(), "--state-dir"])
        .arg(folder.path());
    let refusal = twin.args(["--peer-url", &cluster.peer_gates[0].address]).output().unwrap().stderr;
    assert!(String::from_utf8(refusal).unwrap().contains("is running with the peer_url"));
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn between_relays_that_cannot_reach_each_other_a_viewer_goes_to_its_node_and_a_lease_holds() {
    let server = XServer::start(SIZE);
    let cluster = Cluster::start(2, &[]);
    let _share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let (twin, mut client) = (cluster.node_link(1, "desk"), TestViewer::ready(&cluster.token(1, &["--node", "desk"])));
    cluster.peer_gates.iter().for_each(|gate| gate.set_open(false));
    client.until_interrupted(code::NODE_OFFLINE);
    assert_exact(&server, || client.exact());
    assert_eq!(refusal(&twin, Role::Node), code::NAME_IN_USE);
}

#[test]
fn a_relay_that_sets_no_retention_keeps_to_the_clusters() {
    let mut cluster = Cluster::start(1, &[]);
    let _keeping = framewire_rig::Relay::in_store(Some(cluster.postgres.url()), &["--record", "--retention", "90d"]);
    let add = |id: &str, days: u32| {
        let started = format!("extract(epoch FROM now() - interval '{days} days') * 1000");
        cluster
            .postgres
            .query(&format!("INSERT INTO framewire.recordings VALUES ('{id}', 'desk', '', {started}, 'x')"));
    };
    add("kept", 20);
    add("old", 100);
    cluster.relays[0].process.terminate();
    let relay = cluster.relays.remove(0);
    let _relay = relay.again(&["--record"]);
    wait_until("a sweep", || {
        cluster.postgres.query("SELECT id FROM framewire.recordings WHERE is_deleted = 0") == "kept"
    });
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn rules_reach_a_relay_by_any_one_path_and_the_budget_counts_every_relays_bytes() {
    let server = XServer::start(SIZE);
    let _window = SceneWindow::open(&server, &Scene::typing(SIZE, Theme::DARK, 1));
    let cluster = Cluster::start(2, &["--monthly-budget", "1GB"]);
    let _share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let [mut first, mut second, mut third] = ["a", "b", "c"].map(|holder| {
        let mut client = TestViewer::connect(&cluster.token(0, &["--node", "desk", "--holder", holder]));
        client.exact();
        client
    });
    // Neither the command nor the other relay gets through, but the database does.
    cluster.peer_gates[0].set_open(false);
    cluster.ask(&["revoke", "--holder", "a"]);
    assert_eq!(first.end_code(), code::TOKEN_REVOKED);
    cluster.peer_gates[0].set_open(true);
    cluster.await_whole();
    // Only the other relay does.
    cluster.database_gates[0].set_open(false);
    let raise = "UPDATE framewire.facts SET value = value + 1 WHERE name = 'rules_version'";
    cluster.postgres.query(&format!("INSERT INTO framewire.revocations VALUES ('holder', 'b', 0); {raise}"));
    assert_eq!(second.end_code(), code::TOKEN_REVOKED);
    cluster.database_gates[0].set_open(true);

    let today = "to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD')";
    cluster.postgres.query(&format!("INSERT INTO framewire.usage VALUES ({today}, 'other', '', '', 1000000000, 0)"));
    assert_eq!(third.until_preset(PresetName::Steady, 800), code::BUDGET_SPENT);
}

#[test]
fn streaming_goes_on_without_the_database_and_a_relay_cut_off_from_it_gives_up_a_node_that_is_taken_over() {
    let server = XServer::start(SIZE);
    let mut cluster = Cluster::start(2, &["--record"]);
    let [at_first, at_second] = [0, 1].map(|index| cluster.node_link(index, "desk"));
    let viewer = cluster.token(1, &["--node", "desk", "--holder", "ada"]);
    cluster.postgres.kill();
    let first = Share::start(&server.display, &["--relay", &at_first]);
    let mut client = TestViewer::connect(&viewer);
    assert_exact(&server, || client.exact());
    cluster.postgres.restart();
    cluster.await_whole();
    assert_eq!(audited(&cluster.relays[0], "event", &["--holder", "ada"]).last().unwrap(), "joined");
    wait_until("the lease and the recording", || {
        let lease = "SELECT url FROM framewire.leases JOIN framewire.relays ON relay = id WHERE is_held";
        cluster.postgres.query(lease) == cluster.url(0)
            && !items(&cluster.ask(&["recordings"])["recordings"]).is_empty()
    });

    // The first relay still reaches its node, but nothing else.
    cluster.database_gates[0].set_open(false);
    cluster.peer_gates.iter().for_each(|gate| gate.set_open(false));
    client.until_interrupted(code::NODE_OFFLINE);
    let _second = Share::start(&server.display, &["--relay", &at_second]);
    client.until(|_, event| matches!(event, ViewerEvent::Watching(_)));
    cluster.peer_gates.iter().for_each(|gate| gate.set_open(true));
    assert!(first.event("interrupted").to_string().contains("taken this node over"));
    assert_eq!(cluster.home_of("desk"), Some(1));
}
