//! Demonstrations, their review, and the skills that they become.

mod page;
mod person;
mod replay;
mod secrets;
mod storage;

use std::fs;

use framewire_rig::{Agent, Share, Shop};
use serde_json::Value;
use tempfile::TempDir;

use self::person::Person;

/// With the shop's password as the secret `password`.
fn share(folder: &TempDir, arguments: &[&str]) -> Share {
    let secret = folder.path().join("password");
    fs::write(&secret, Shop::PASSWORD).unwrap();
    let secret = format!("password={}", secret.display());
    let allow = [
        "--allow",
        "control,paste,resize,exec,teach",
        "--secret",
        &secret,
        "--folder",
        folder.path().to_str().unwrap(),
    ];
    Share::start("", &[&allow, arguments].concat())
}

fn connect(share: &Share) -> (Person, Agent) {
    (Person::new(share.link_for("control"), share.link_for("agent")), Agent::start(share.link_for("agent")))
}

/// The steps in words, each on a line.
fn words(demonstration: &Value) -> String {
    demonstration["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| format!("{}\n", step["text"].as_str().unwrap()))
        .collect()
}
