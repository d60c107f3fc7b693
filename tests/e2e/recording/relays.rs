//! A relay that records.

use std::path::{Path, PathBuf};

use framewire_engine::{Recording, Size, code};
use framewire_recording::Reader;
use framewire_rig::{Host, LinkConditions, Relay, SceneWindow, Shaper, Share, XServer, wait_for, wait_until};
use framewire_scenes::{Scene, art::photograph};
use serde_json::{Value, json};

use super::Checkpoint;
use crate::support::{SIZE, TestViewer, framewire, http, play};

#[test]
fn a_relay_records_across_node_restarts_and_lists_serves_and_deletes() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[nodes.desk]\nrecord = true\n[nodes.small]\nrecord = true\nrecord_preset = 'steady'")
        .unwrap();
    let mut relay = Relay::start(&["--config", config.path().to_str().unwrap()]);
    let server = XServer::start(SIZE);
    let scene = Scene::switch(SIZE, 1);
    let scene_window = SceneWindow::open(&server, &scene);
    let share = |name: &str| Share::start(&server.display, &["--relay", &relay.node_link(name), "--label", "run 1"]);
    let [mut desk, _small, other] = ["desk", "small", "other"].map(share);
    assert_eq!([&desk.ready["recorded"], &other.ready["recorded"]], [true, false]);
    let listed = |node: &str| relay.ask(&["recordings", "--node", node])["recordings"].as_array().unwrap().clone();
    let file_of = |entry: &Value| Path::new(entry["file"].as_str().unwrap()).to_owned();
    let [entry, small] = ["desk", "small"].map(|node| wait_for("a recording", || listed(node).pop()));
    let first = Checkpoint::in_file(&file_of(&entry), &server);
    wait_until("a small picture", || {
        Recording::open(&file_of(&small), None).is_ok_and(|file| file.picture().size().width == 800)
    });

    desk.process.interrupt();
    play(&scene_window, &scene);
    let desk = share("desk");
    let second = Checkpoint::in_file(&file_of(&entry), &server);
    for checkpoint in [first, second] {
        checkpoint.assert_exported_from(&file_of(&entry));
    }
    assert_eq!((listed("desk").len(), listed("other").len(), &entry["label"]), (1, 0, &json!("run 1")));

    let id = entry["id"].as_str().unwrap();
    let get = |link: &str, path: &str| {
        let token = link.split("token=").nth(1).unwrap().split('&').next().unwrap();
        let arguments = ["--header", &format!("Authorization: Bearer {token}"), "--output", "/dev/null"];
        http(&Host::default(), &format!("http://{}/n/{path}", relay.address), &arguments).0
    };
    let [replay, foreign] = ["desk", "small"].map(|node| relay.token(&["--node", node, "--holder", "ada", "--replay"]));
    for path in [String::new(), format!("/{id}"), format!("/{id}/0")].map(|rest| format!("desk/recordings{rest}")) {
        assert_eq!([&replay, &desk.link, &foreign].map(|link| get(link, &path)), [200, 403, 403], "{path}");
    }
    assert_eq!([id, "..%2Frelay.db"].map(|id| get(&foreign, &format!("small/recordings/{id}/0"))), [404, 404]);
    wait_until("the audit", || relay.ask(&["audit"]).to_string().contains("replayed"));
    relay.ask(&["revoke", "--holder", "ada"]);
    assert_eq!(get(&replay, "desk/recordings"), 403);

    let mut client = TestViewer::connect(&desk.link);
    assert!(!relay.run(&["recordings", "--delete", id, "unknown"]).status.success() && file_of(&entry).exists());
    assert_eq!(relay.ask(&["recordings", "--delete", id])["deleted"], json!([id]));
    let next = wait_for("a new file", || listed("desk").pop());
    Checkpoint::in_file(&file_of(&next), &server);
    client.until_matches_server(&server);
    assert!(!file_of(&entry).exists() && relay.process.terminate().success());
    assert_eq!(relay.ask(&["recordings", "--node", "desk"])["recordings"][0]["finished"], true);
}

#[test]
fn a_still_photograph_is_recorded_once_from_behind_a_narrow_uplink() {
    let size = Size::new(1600, 900);
    let relay = Relay::start(&["--record"]);
    let server = XServer::start(size);
    let _scene_window =
        SceneWindow::open(&server, &Scene { pictures: vec![photograph(size, 1, 0.0)], steps: Vec::new(), rate: 1 });
    let (_shaper, link) = Shaper::before(&relay.node_link("desk"), LinkConditions::at(40_000_000));
    let _share = Share::start(&server.display, &["--relay", &link]);
    let file =
        wait_for("a recording", || relay.ask(&["recordings"])["recordings"][0]["file"].as_str().map(PathBuf::from));
    Checkpoint::in_file(&file, &server);
    let outline = wait_for("the time for a second seek point", || {
        Reader::open(&file, "").and_then(|mut reader| reader.outline()).ok().filter(|outline| outline.duration > 13_000)
    });
    assert!(file.metadata().unwrap().len() > 600_000, "too small to bring on a seek point");
    assert_eq!(outline.seek_points.len(), 1);
}

#[test]
fn record_with_relay_points_to_the_relays_setting() {
    let link = Relay::start(&[]).node_link("desk");
    let output = framewire(&["share", "--json", "--record", "here", "--relay", &link], |command| command);
    let error: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        error["code"] == code::INVALID_ARGUMENT && error["hint"].as_str().unwrap().contains("record = true"),
        "{error}"
    );
}
