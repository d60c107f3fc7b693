//! Recordings in S3.

use framewire_rig::{Cluster, Gate, Host, ObjectStore, Relay, SceneWindow, Share, XServer, wait_for, wait_until};
use framewire_scenes::{Scene, art::Theme};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{get, items, metric};
use crate::support::{Browser, SIZE, TestViewer, assert_exact, assert_same, play};

fn listed(cluster: &Cluster, index: usize, link: &str) -> Value {
    let (_, list) = get(&format!("{}/n/desk/recordings", cluster.url(index)), link);
    serde_json::from_str::<Value>(&list).unwrap()["recordings"].take()
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn any_relay_plays_a_recording_while_it_grows_and_after_and_its_objects_go_before_its_entry() {
    let (server, store) = (XServer::start(SIZE), ObjectStore::start());
    let scene = Scene::typing(SIZE, Theme::DARK, 10);
    let window = SceneWindow::open(&server, &scene);
    let mut environment = ObjectStore::environment(&store.address);
    environment.push(("FRAMEWIRE_RELAY_STORAGE".into(), ObjectStore::ADDRESS.into()));
    let mut cluster = Cluster::with(2, false, &["--record"], environment);
    let mut share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let player = cluster.token(1, &["--node", "desk", "--replay"]);
    play(&window, &scene);
    let growing = wait_for("its parts", || listed(&cluster, 1, &player).get(0).cloned());
    let id = growing["id"].as_str().unwrap();
    assert_eq!(growing["growing"], true);
    assert_eq!(get(&format!("{}/n/desk/recordings/{id}", cluster.url(1)), &player).0, 200);

    share.process.interrupt();
    cluster.relays[0].process.terminate();
    assert_eq!(store.keys(), [format!("of/tests/recordings/{id}.fwr")]);
    assert_eq!(cluster.relays[0].state.path().join("recordings").read_dir().unwrap().count(), 0);
    assert_eq!(listed(&cluster, 1, &player)[0]["finished"], true);
    let browser = Browser::start("chromium");
    let tab = browser.open(&player);
    tab.await_true("view.moment.view.phase === 'live'");
    tab.evaluate("slider.value = slider.max; slider.dispatchEvent(new Event('input'))");
    tab.await_true("!view.isSeeking");
    assert_same(&tab.canvas(), &server.pixels());

    let mut without_store = cluster.relays.remove(0);
    without_store.environment.push(("AWS_ENDPOINT".into(), "http://127.0.0.1:1".into()));
    assert!(!without_store.run(&["recordings", "--delete", id]).status.success());
    assert_eq!(listed(&cluster, 0, &player), json!([]));
    assert_eq!(
        (cluster.postgres.query("SELECT count(*) FROM framewire.recordings"), store.keys().len()),
        ("1".into(), 1)
    );
    cluster.relays[0].process.terminate();
    cluster.restart(0);
    wait_until("the sweep", || cluster.postgres.query("SELECT count(*) FROM framewire.recordings") == "0");
    assert_eq!(store.keys(), [""; 0]);
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn an_outage_disturbs_no_viewer_and_makes_a_gap_only_once_the_spool_is_full() {
    let (server, store) = (XServer::start(SIZE), ObjectStore::start());
    let scene = Scene::typing(SIZE, Theme::DARK, 10);
    let window = SceneWindow::open(&server, &scene);
    let gate = Gate::before("127.0.0.1:1");
    let start = |spool| {
        let arguments = ["--record", "--public-metrics", "--storage", ObjectStore::ADDRESS, "--spool", spool];
        let environment = ObjectStore::environment(&gate.address);
        let relay =
            Relay::with_environment(environment, &Host::default(), "127.0.0.1:0", TempDir::new().unwrap(), &arguments);
        (Share::start(&server.display, &["--relay", &relay.node_link("desk")]), relay)
    };
    let relays = ["1GB", "1kB"].map(start);
    let mut clients = relays.each_ref().map(|(share, _)| TestViewer::ready(&share.link));
    let gaps = |relay: &Relay| {
        let id = relay.ask(&["recordings"])["recordings"][0]["id"].as_str()?.to_owned();
        let url = format!("http://{}/n/desk/recordings/{id}", relay.address);
        Some(get(&url, &relay.token(&["--node", "desk", "--replay"])).1.matches("the spool was full").count())
    };
    wait_until("a gap", || gaps(&relays[1].1) > Some(0));
    play(&window, &scene);
    clients.iter_mut().for_each(|client| assert_exact(&server, || client.exact()));
    assert!(metric(&relays[0].1, "spooled_bytes") > 1000 && store.keys().is_empty());

    gate.set_target(&store.address);
    wait_until("both to catch up", || store.keys().len() >= 2);
    let [_, (_, small)] = &relays;
    let length = || items(&small.ask(&["recordings"])["recordings"])[0]["bytes"].as_u64();
    let at_gap = length();
    wait_until("recording to go on", || length() > at_gap);
    assert_eq!(gaps(&relays[0].1), Some(0));
}
