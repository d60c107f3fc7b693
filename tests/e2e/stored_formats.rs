//! What a release has stored, which every later one must open whole. `tests/samples` is never rewritten.

use std::{fs, path::Path, process::Command};

use framewire_protocol::Role;
use framewire_rig::{Agent, Computers, Host, Postgres, Relay, Share, binary, load::join};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{refusal, run, runtime};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/release-1");

fn copy_of(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    run(Command::new("cp").arg("-r").arg(Path::new(SAMPLES).join(name).join(".")).arg(folder.path()));
    folder
}

fn sample(name: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(SAMPLES).join(name)).unwrap()).unwrap()
}

/// Asserts that `answer` contains `expected`. A later release may add fields.
#[track_caller]
fn assert_holds(answer: &Value, expected: &Value, place: &str) {
    match (answer, expected) {
        (_, Value::Object(fields)) => {
            for (key, value) in fields {
                assert_holds(&answer[key], value, &format!("{place}/{key}"));
            }
        }
        (Value::Array(got), Value::Array(items)) if got.len() == items.len() => {
            for (got, item) in got.iter().zip(items) {
                assert_holds(got, item, place);
            }
        }
        _ => assert_eq!(answer, expected, "{place}"),
    }
}

#[test]
fn the_relays_database_and_settings_read_as_they_did() {
    let state = copy_of("relay");
    for (line, expected) in sample("answers.json").as_object().unwrap() {
        // The answers depend on the date: only the current month has a budget.
        let mut command = Command::new("faketime");
        command.args(["-m", "2026-12-31 12:00:00"]).arg(binary("framewire-relay")).env("DONT_FAKE_MONOTONIC", "1");
        command.args(line.split(' ')).args(["--json", "--state-dir", "."]).current_dir(&state);
        assert_holds(&serde_json::from_str(&run(&mut command)).unwrap(), expected, line);
    }
}

#[test]
fn stored_keys_links_and_renewed_tokens_still_work() {
    let relay = Relay::on(&Host::default(), "127.0.0.1:0", copy_of("relay"), &[]);
    let links = sample("links.json");
    let link = |name: &str| links[name].as_str().unwrap().replace("relay.example:7420", &relay.address);
    runtime().block_on(join(&link("controller"), Role::Controller)).unwrap();
    assert_eq!(refusal(&link("revoked"), Role::Viewer), "token_revoked");
    assert_eq!(refusal(&link("node"), Role::Node), "token_expired");
    let flags = ["--relay", &link("node"), "--source", "none", "--allow", "terminal"];
    let node = Share::with(Command::new(binary("framewire")), copy_of("node"), "", &flags);
    runtime().block_on(join(&node.link, Role::Viewer)).unwrap();
}

/// The sample is the first release's `relay.db` after `migrate`.
#[test]
fn tables_in_postgres_read_as_they_did() {
    let postgres = Postgres::start();
    postgres.query(include_str!("../samples/postgres-schema-1.sql"));
    let answers = sample("answers.json");
    for line in ["audit", "usage --month 2026-12 --by day,node,holder", "limit"] {
        let mut command = Command::new(binary("framewire-relay"));
        let state = TempDir::new().unwrap();
        command.args(line.split(' ')).args(["--json", "--database", &postgres.url(), "--state-dir"]).arg(state.path());
        let answer: Value = serde_json::from_str(&run(&mut command)).unwrap();
        let key = ["entries", "rows", "limits"].into_iter().find(|key| answers[line][key].is_array()).unwrap();
        assert_holds(&answer[key], &answers[line][key], line);
    }
    let relay = Relay::in_store(Some(postgres.url()), &[]);
    let links = sample("links.json");
    let link = |name: &str| links[name].as_str().unwrap().replace("relay.example:7420", &relay.address);
    runtime().block_on(join(&link("controller"), Role::Controller)).unwrap();
    assert_eq!(refusal(&link("revoked"), Role::Viewer), "token_revoked");
}

#[test]
fn a_stored_computer_wakes_with_its_home_its_commands_and_its_usage() {
    let state = TempDir::new().unwrap();
    let archive = Path::new(SAMPLES).join("../computer-format-1.tar.gz");
    run(Command::new("tar").arg("-xzf").arg(archive).current_dir(&state));
    let computers = Computers::with(Command::new(binary("framewire")), state, &[]);
    let expected = json!({ "state": "asleep", "wakes": 1, "commands": [{ "output": "kept\n", "exit_code": 0 }] });
    assert_holds(&computers.ask("show bob"), &expected, "show");
    let mut agent = Agent::start(computers.ask("links bob")["agent_url"].as_str().unwrap());
    let answer = agent.call("exec", json!({ "command": "cat link; stat -c %a note" }));
    assert_eq!(answer["stdout"], "kept\n640\n");
}
