//! Limits, approval, expiry, and a computer's skills.

use std::fs;

use framewire_engine::builtin;
use framewire_rig::{Agent, Computers, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Person, connect, share};
use crate::support::audit_details;

fn teach(agent: &mut Agent, keys: &str, repeat: u32) -> Value {
    agent.call("teach_start", json!({ "title": "Press <keys>" }));
    agent.call("key", json!({ "keys": keys, "repeat": repeat }));
    agent.call("teach_finish", json!({}))
}

#[test]
fn a_limit_loses_nothing_only_a_person_approves_and_the_rest_expires() {
    let folder = TempDir::new().unwrap();
    let share = share(&folder, &["--source", "virtual", "--name", "desk", "--", "true"]);
    let (mut person, mut agent) = connect(&share);
    assert_eq!(
        person.attempt(builtin::TEACH, json!({ "call": "start", "title": "x" }))["problem"]["code"],
        "not_in_control"
    );
    let long = teach(&mut agent, "F6 F7 F8", 70);
    assert_eq!((long["steps"].as_array().unwrap().len(), &long["ended"]), (200, &json!("step_limit")));

    let short = teach(&mut agent, "F6", 1);
    let propose = |title: &str| json!({ "demonstration": short["id"], "title": title, "description": "Presses F6." });
    for title in ["", &"x".repeat(81), "Two\nlines", "Use AKIAQWERTYUIOP123456"] {
        assert_eq!(agent.attempt("skill_propose", propose(title))["code"], "invalid_argument", "{title}");
    }
    agent.call("skill_propose", propose("Better"));
    assert_eq!(agent.attempt("skill_run", json!({ "name": "press-keys" }))["code"], "invalid_argument");
    let approval = json!({ "call": "approve", "id": short["id"], "edits": { "wording": { "title": "", "description": "" }, "changes": [] } });
    let mut impostor = Person::new(share.link_for("agent"), share.link_for("agent"));
    assert_eq!(impostor.attempt(builtin::SKILLS, approval)["problem"]["code"], "not_allowed");
    assert_eq!(person.approve(&short, &[]), json!({ "name": "press-keys", "taken": null }));
    assert_eq!(
        person.approve(&teach(&mut agent, "F7", 1), &[]),
        json!({ "name": "press-keys-2", "taken": "press-keys" })
    );
    assert_eq!(audit_details(&share.state, &["framewire.skills:approve"]).len(), 2);

    let kept = share.state.path().join("skills/desk/demonstrations");
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let [recent, old] = [29, 31].map(|days| kept.join(format!("a{}-x.json", now - days * 86400)));
    for copy in [&recent, &old] {
        fs::copy(kept.join(format!("{}.json", long["id"].as_str().unwrap())), copy).unwrap();
    }
    let listing = agent.call("skills", json!({}));
    assert_eq!(["skills", "demonstrations"].map(|key| listing[key].as_array().unwrap().len()), [2, 2]);
    assert!(recent.exists() && !old.exists());
}

#[test]
fn the_sample_of_the_stored_format_opens_also_as_windows_saves_it() {
    let folder = TempDir::new().unwrap();
    let share = share(&folder, &["--source", "virtual", "--name", "desk", "--", "true"]);
    let (_, mut agent) = connect(&share);
    let kept = share.state.path().join("skills/desk/skills");
    fs::create_dir_all(&kept).unwrap();
    let sample = include_str!("../../samples/skill-format-1.json");
    let windows = format!("\u{FEFF} {}", sample.replace('\n', " \r\n"));
    let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [sample.into(), windows.into_bytes(), utf_16] {
        fs::write(kept.join("find-an-order.json"), bytes).unwrap();
        let skill = &agent.call("skills", json!({}))["skills"][0];
        assert_eq!((&skill["name"], &skill["parameters"]), (&json!("find-an-order"), &json!(["order"])));
    }
}

#[test]
fn a_computers_skills_outlast_its_sleep_and_its_reset() {
    let computers = Computers::start(&[]);
    let [_, control, link] = computers.create("ada --allow control,exec,teach");
    let mut agent = Agent::start(&link);
    agent.call("teach_start", json!({ "title": "Unfinished" }));
    wait_until("xterm", || agent.call("windows", json!({}))["windows"][0]["focused"] == true);
    agent.call("key", json!({ "keys": "Enter" }));
    computers.ask("sleep ada");

    let demonstration = agent.call("skills", json!({}))["demonstrations"][0].clone();
    Person::new(&control, &link).approve(&demonstration, &[]);
    computers.ask("reset ada --confirm ada");
    assert_eq!(agent.call("skills", json!({}))["skills"][0]["name"], "unfinished");
    assert_eq!(computers.ask("show ada")["wakes"], 1);
    assert_eq!(agent.call("skill_run", json!({ "name": "unfinished" }))["completed"], 1);
}
