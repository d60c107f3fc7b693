//! What holds for SQLite and for Postgres alike, and the copies between them.

use framewire_engine::{PresetName, code};
use framewire_protocol::Role;
use framewire_rig::{Host, Postgres, Relay, Share, XServer, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{audited, get, items};
use crate::support::{SIZE, TestViewer, refusal};

macro_rules! in_both_stores {
    ($($test:ident),*) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(None) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(Some(super::Postgres::start().url())) })*
        }
    };
}

in_both_stores!(rules_act_at_once_and_outlast_a_crash, usage_audit_and_recordings_are_kept_and_can_be_queried);

fn rules_act_at_once_and_outlast_a_crash(database: Option<String>) {
    let server = XServer::start(SIZE);
    let mut relay = Relay::in_store(database, &[]);
    let _share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
    let holder = format!("O'Neil \\ {}", "long ".repeat(500)).trim().to_owned();
    let [kept, by_id, by_holder] = ["", "", &holder].map(|holder| relay.token(&["--node", "desk", "--holder", holder]));
    let mut clients = [&kept, &by_id, &by_holder].map(|link| TestViewer::ready(link));
    assert_eq!(relay.ask(&["revoke", "--token", &by_id])["cut"], 1);
    assert_eq!(relay.ask(&["revoke", "--holder", &holder])["cut"], 1);
    assert_eq!([clients[1].end_code(), clients[2].end_code()], [code::TOKEN_REVOKED; 2]);
    relay.ask(&["limit", "--node", "desk", "--bandwidth", "8mbit"]);
    relay.ask(&["limit", "--node", "desk", "--preset", "steady"]);
    clients[0].until_preset(PresetName::Steady, 800);
    relay.ask(&["pause", "--node", "desk"]);
    clients[0].until_interrupted(code::PAUSED);

    relay.process.kill();
    relay.restart(&[]);
    assert_eq!([&by_id, &by_holder].map(|link| refusal(link, Role::Viewer)), [code::TOKEN_REVOKED; 2]);
    let limits = json!([{ "scope": "node", "name": "desk", "preset": "steady", "bandwidth": 8_000_000 }]);
    assert_eq!(relay.ask(&["limit"])["limits"], limits);
    TestViewer::connect(&kept).until_interrupted(code::PAUSED);
    relay.ask(&["pause", "--resume"]);
    relay.ask(&["limit", "--node", "desk", "--reset"]);
    relay.ask(&["revoke", "--holder", &holder, "--undo"]);
    assert_eq!(TestViewer::connect(&by_holder).exact().size(), SIZE);
}

fn usage_audit_and_recordings_are_kept_and_can_be_queried(database: Option<String>) {
    let server = XServer::start(SIZE);
    let mut relay = Relay::in_store(database, &["--record"]);
    let mut share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    let ada = relay.ask(&["token", "--node", "desk", "--role", "controller", "--holder", "ada"]);
    let link = ada["link"].as_str().unwrap();
    let mut client = TestViewer::holding(link);
    client.exact();
    // Postgres stores no zero byte.
    let _named = TestViewer::ready(&format!("{}&name=a%00b", relay.token(&["--node", "desk"])));
    assert_eq!(refusal(link, Role::Node), code::TOKEN_INVALID);
    let usage = relay.ask(&["usage", "--by", "holder,token"]);
    let row = items(&usage["rows"]).iter().find(|row| row["holder"] == "ada").unwrap();
    assert!(row["token"] == ada["id"] && row["sent"].as_u64() > Some(1000) && row["node"].is_null(), "{usage}");
    wait_until("a recording", || relay.ask(&["recordings"])["recordings"][0]["duration"].as_u64() > Some(0));

    relay.process.kill();
    share.process.kill();
    relay.restart(&[]);
    let events = ["joined", "control-taken", "refused", "control-ended", "left"];
    assert_eq!(audited(&relay, "event", &["--token", ada["id"].as_str().unwrap()]), events);
    assert_eq!(
        audited(&relay, "reason", &["--holder", "ada", "--event", "left,refused"]),
        ["token_invalid", "relay_restarted"]
    );
    assert_eq!(audited(&relay, "event", &["--node", "other"]), [""; 0]);
    assert_eq!(audited(&relay, "event", &["--until", "1h"]), [""; 0]);
    let last = relay.ask(&["audit", "--since", "1h", "--last", "2"]);
    assert_eq!((items(&last["entries"]).len(), &last["has_earlier"]), (2, &json!(true)));
    assert!(relay.ask(&["usage"])["sent"].as_u64() >= usage["sent"].as_u64());
    assert_eq!(relay.ask(&["status"])["nodes"][0]["problem"]["code"], code::NODE_OFFLINE);

    let recording = relay.ask(&["recordings"])["recordings"][0].clone();
    let id = recording["id"].as_str().unwrap();
    let player = relay.token(&["--node", "desk", "--replay"]);
    assert_eq!(get(&format!("http://{}/n/desk/recordings/{id}", relay.address), &player).0, 200);
    relay.ask(&["recordings", "--delete", id]);
    assert_eq!(relay.ask(&["recordings"])["recordings"], json!([]));
    assert!(!std::path::Path::new(recording["file"].as_str().unwrap()).exists());
}

fn contents(relay: &Relay) -> [Value; 4] {
    let nodes = relay.ask(&["status"])["nodes"].clone();
    let usage = relay.ask(&["usage", "--by", "day,node,holder,token"])["rows"].clone();
    [relay.ask(&["audit"]), usage, relay.ask(&["limit"]), nodes]
}

#[test]
fn a_state_moves_whole_into_postgres_and_through_a_backup_into_either_store() {
    let (server, postgres) = (XServer::start(SIZE), Postgres::start());
    let mut relay = Relay::start(&["--record"]);
    let node = relay.node_link("desk");
    let mut share = Share::start(&server.display, &["--relay", &node]);
    let [kept, revoked] = [(); 2].map(|()| relay.token(&["--node", "desk"]));
    TestViewer::connect(&kept).exact();
    relay.ask(&["revoke", "--token", &revoked]);
    relay.ask(&["limit", "--bandwidth", "80mbit"]);
    wait_until("a recording", || relay.ask(&["recordings"])["recordings"][0]["duration"].as_u64() > Some(0));
    let error = |output: std::process::Output| String::from_utf8(output.stderr).unwrap();
    assert!(error(relay.run(&["migrate", "--database", &postgres.url()])).contains("Stop it first"));
    share.process.interrupt();
    relay.process.terminate();
    relay.restart(&[]);
    let (before, recordings) = (contents(&relay), relay.ask(&["recordings"]));
    relay.process.terminate();

    assert!(error(relay.run(&["serve", "--database", &postgres.url()])).contains("migrate"));
    relay.ask(&["migrate", "--database", &postgres.url()]);
    assert!(error(relay.run(&["serve"])).contains("--database"));
    relay.environment.push(("FRAMEWIRE_RELAY_DATABASE".into(), postgres.url()));
    relay.restart(&[]);
    assert_eq!((contents(&relay), relay.ask(&["recordings"])), (before.clone(), recordings));

    let folder = TempDir::new().unwrap();
    let backup = folder.path().join("backup").display().to_string();
    relay.ask(&["backup", &backup]);
    assert!(error(relay.run(&["backup", &backup])).contains("already holds"));
    assert!(error(relay.run(&["restore", &backup])).contains("already holds"));
    for environment in [vec![("FRAMEWIRE_RELAY_DATABASE".into(), postgres.create_database("second"))], Vec::new()] {
        relay.process.terminate();
        (relay.environment, relay.state) = (environment, TempDir::new().unwrap());
        relay.ask(&["restore", &backup]);
        relay = Relay::with_environment(relay.environment, &Host::default(), &relay.address, relay.state, &[]);
        assert_eq!(contents(&relay), before);
        assert_eq!(refusal(&revoked, Role::Viewer), code::TOKEN_REVOKED);
        let _share = Share::start(&server.display, &["--relay", &node]);
        assert_eq!(TestViewer::connect(&kept).exact().size(), SIZE);
        assert_eq!(audited(&relay, "event", &["--event", "joined"]).len(), 2);
    }
}
