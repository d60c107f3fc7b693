//! Homes in an object store, between two hosts.

use framewire_engine::Role;
use framewire_rig::{Agent, Computers, ObjectStore, wait_for, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::shell;
use crate::support::refusal;

const ARGUMENTS: [&str; 2] = ["--storage", ObjectStore::ADDRESS];

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn a_home_moves_between_hosts_whole_and_survives_kills() {
    let store = ObjectStore::start();
    let [mut first, mut second] =
        [(); 2].map(|()| Computers::with(store.client(), TempDir::new().unwrap(), &ARGUMENTS));
    let agent_at = |host: &Computers| Agent::start(host.ask("links ada")["agent_url"].as_str().unwrap());
    first.create("ada --quota 500MB");
    assert_eq!(second.attempt("create ada")["code"], "name_in_use");
    let mut agent = agent_at(&first);
    shell(&mut agent, "seq 999999 >a; chmod 741 a; ln a hard; ln -s a soft; truncate -s 3G sparse; echo end >>sparse");
    let describe = "stat -c '%N %a %h %s %b %Y' a hard soft sparse; md5sum a; tail -c 4 sparse";
    let before = shell(&mut agent, describe);
    assert_eq!(second.attempt("wake ada")["code"], "wake_refused");
    assert_eq!(first.ask("sleep ada")["home"], "saved");
    // A refusal is repeated for a second.
    wait_until("a wake", || second.attempt("wake ada")["state"] == "awake");
    assert_eq!(shell(&mut agent_at(&second), describe), before);
    assert_eq!(first.attempt("wake ada")["code"], "wake_refused");

    // Killed while it saves, which is after its state has changed.
    let mut agent = agent_at(&second);
    shell(&mut agent, "head -c 200000000 /dev/urandom >large; md5sum large >sum");
    agent.begin([("power", json!({ "action": "sleep" }))]);
    let asleep = || Some(second.ask("list")["computers"][0].take()).filter(|ada| ada["state"] == "asleep");
    assert_eq!(wait_for("the snapshot", asleep)["home"], "unsaved");
    second.process.kill();
    let second = second.again(store.client(), &ARGUMENTS);
    wait_until("the snapshot", || second.ask("show ada")["home"] == "saved");

    // Killed while it restores.
    let folder = std::fs::read_dir(first.state.path().join("computers")).unwrap().flatten().map(|entry| entry.path());
    let partial = folder.filter(|path| path.join("home.img").exists()).last().unwrap().join("home.img.new");
    let mut agent = agent_at(&first);
    agent.begin([("screenshot", json!({}))]);
    wait_until("the restore", || partial.exists());
    first.process.kill();
    let first = first.again(store.client(), &ARGUMENTS);
    let mut agent = agent_at(&first);
    assert_eq!((shell(&mut agent, "md5sum -c sum"), shell(&mut agent, describe)), ("large: OK".into(), before));
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn a_deletion_ends_the_links_of_every_host_for_good() {
    let store = ObjectStore::start();
    let [first, mut second] = [(); 2].map(|()| Computers::with(store.client(), TempDir::new().unwrap(), &ARGUMENTS));
    let link_of = |answer: serde_json::Value| answer["agent_url"].as_str().unwrap().to_owned();
    first.create("ada");
    let mut old = link_of(second.ask("links ada"));
    shell(&mut Agent::start(&old), "echo kept >file");
    second.ask("sleep ada");

    for is_old_link_used in [true, false] {
        first.ask("delete ada");
        let undeleted = link_of(first.ask("undelete ada"));
        assert_eq!(shell(&mut Agent::start(&undeleted), "cat file"), "kept");
        first.ask("sleep ada");
        if is_old_link_used {
            let mut agent = Agent::start(&old);
            agent.begin([(); 3].map(|()| ("power", json!({ "action": "reset", "confirm": "ada" }))));
            assert!(agent.answers().iter().all(|answer| answer["code"].is_string()));
        }
        let new = link_of(second.ask("links ada"));
        assert_eq!(refusal(&old, Role::Agent), "token_revoked");
        assert_eq!(shell(&mut Agent::start(&new), "cat file"), "kept");
        second.ask("sleep ada");
        old = new;
    }

    // A host looks at its start, without being asked.
    second.process.terminate();
    first.ask("delete ada");
    let second = second.again(store.client(), &ARGUMENTS);
    wait_until("the deletion", || second.ask("list")["deleted"][0]["name"] == "ada");
    assert_eq!(second.attempt("links ada")["code"], "computer_unknown");
}

/// Restarts a host as if it had deleted its computers over 30 days ago.
fn with_expired_deletions(mut host: Computers, store: &ObjectStore) -> Computers {
    host.process.terminate();
    for entry in std::fs::read_dir(host.state.path().join("computers")).unwrap() {
        let path = entry.unwrap().path().join("computer.json");
        let Ok(text) = std::fs::read_to_string(&path) else { continue };
        let mut record: serde_json::Value = serde_json::from_str(&text).unwrap();
        record["deleted_at"] = 1.into();
        std::fs::write(path, record.to_string()).unwrap();
    }
    host.again(store.client(), &ARGUMENTS)
}

#[test]
#[ignore = "needs SeaweedFS; scripts/test --full runs it"]
fn a_host_purges_and_restores_by_what_the_store_says() {
    let store = ObjectStore::start();
    let [first, second] = [(); 2].map(|()| Computers::with(store.client(), TempDir::new().unwrap(), &ARGUMENTS));
    first.create("ada --quota 500MB");
    second.ask("links ada");
    let second = with_expired_deletions(second, &store);
    wait_until("the live computer's return", || second.ask("list")["computers"][0]["name"] == "ada");

    first.ask("delete ada");
    let second = with_expired_deletions(second, &store);
    wait_until("the store's time", || second.ask("list")["deleted"][0] == first.ask("list")["deleted"][0]);

    // The first host has two deleted computers of this name, and the second undeletes the earlier one.
    let earlier = first.ask("list")["deleted"][0].take();
    first.create("ada --quota 600MB");
    first.ask("delete ada");
    second.ask("undelete ada");
    assert_eq!(first.ask("show ada")["disk_quota"], earlier["disk_quota"].as_u64().unwrap());
}
