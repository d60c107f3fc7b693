//! No route leads a secret into a demonstration.

use std::{fs, path::Path};

use framewire_engine::{
    Input,
    builtin::{self, BrowserAction, DesktopCall, DesktopRequest},
};
use framewire_rig::Shop;
use serde_json::json;
use tempfile::TempDir;

use super::{Person, connect, share, words};
use crate::support::from_png;

const SECRET_FIELDS: [&str; 8] = ["Word", "Phrase", "Digits", "Fresh", "API key", "Hinted", "Named", "Framed"];

/// Every file under `folder`, with its name.
fn files(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let read = |entry: fs::DirEntry| match fs::read(entry.path()) {
        Ok(bytes) => vec![(entry.path().display().to_string(), bytes)],
        Err(_) => files(&entry.path()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(read).collect()
}

fn enter(person: &mut Person, route: usize, secret: &str) {
    match route % 3 {
        0 => person.type_keys(secret),
        1 => person.send(&[Input::Paste { text: secret.to_owned().into() }]),
        // As an input method revises what it has composed.
        _ => {
            person.send(&[Input::Text { text: "かな".into() }]);
            person.press(&["Backspace"]);
            person.press(&["Backspace"]);
            person.send(&[Input::Text { text: secret.into() }]);
        }
    }
}

fn type_secrets_by_every_route(seed: u64) {
    let (shop, folder) = (Shop::start(), TempDir::new().unwrap());
    let share = share(&folder, &["--source", "browser", "--", &shop.url("secrets")]);
    let (mut person, _) = connect(&share);
    let mut rng = fastrand::Rng::with_seed(seed);
    // Too short and too plain for the scanner.
    let mut secrets: Vec<String> = (0..16).map(|_| (0..9).map(|_| rng.lowercase()).collect()).collect();
    let mut fields = SECRET_FIELDS;
    rng.shuffle(&mut fields);
    person.see("Framed");
    person.start("Keep no secret");
    let first_route = rng.usize(..3);
    for (index, field) in fields.into_iter().enumerate() {
        let reveals_first = field == "Phrase" && rng.bool();
        if reveals_first {
            person.click("Reveal");
        }
        person.click(field);
        enter(&mut person, first_route + index, &secrets[index]);
        if field == "Phrase" && !reveals_first {
            person.click("Reveal");
            person.click(field);
            person.type_keys(&secrets[8]);
        }
    }
    person.click("First");
    person.send(&[Input::Text { text: format!("abc{}", secrets[9]) }]);
    person.click("Note");
    enter(&mut person, 1, &secrets[10]);
    person.click("button:Reveal");
    person.type_keys(&secrets[11]);
    // Without a pause, no screenshot is taken while a secret is in view.
    person.eyes.call("wait", json!({ "until": "still", "still_ms": 900, "timeout_ms": 1500 }));
    person.click("Named");

    let address = format!("{}?q={}&{}#{}", shop.url("secrets"), secrets[12], secrets[13], secrets[14])
        .replace("://", &format!("://u:{}@", secrets[15]));
    let call = DesktopCall::Browse { action: BrowserAction::Navigate, tab: 0, text: address };
    person.client.viewer.send_message(builtin::OPERATE, builtin::encode(&DesktopRequest { id: 0, call })).unwrap();
    person.client.idle_for(std::time::Duration::from_millis(100));
    assert_eq!(person.eyes.call("wait", json!({ "until": "gone", "element": secrets[10] }))["met"], true);
    let key = format!("ghp_{}", (0..36).map(|_| rng.alphanumeric()).collect::<String>());
    person.click("Note");
    person.send(&[Input::Text { text: format!("{}{key}", "word ".repeat(38)) }]);
    person.click("Reveal");
    secrets.extend([key[..9].to_owned(), key[30..].to_owned()]);
    let demonstration = person.finish();
    person.call(builtin::SKILLS, json!({ "call": "demonstration", "id": demonstration["id"] }));

    let steps = words(&demonstration);
    for name in ["word", "phrase", "digits", "fresh", "api-key", "hinted", "named", "note"] {
        assert!(steps.contains(&format!("the secret {name} ")), "seed {seed}: {name} in\n{steps}");
    }
    assert!(steps.contains("/secrets?q=\""), "{steps}");
    assert!(String::from_utf8_lossy(&person.messages).contains("Skipped the secret api-key."));
    let mut stored = files(share.state.path());
    let screenshots: Vec<_> = stored.iter().filter(|(name, _)| name.ends_with(".png")).collect();
    assert!(screenshots.len() >= 2);
    for (name, png) in screenshots {
        // The page shows what is typed in magenta.
        let is_magenta = |pixel: &[u8]| pixel[0] > 200 && pixel[2] > 200 && pixel[1] < 150;
        assert!(
            png.len() <= 200_000 && !from_png(png).view().to_rgb().chunks(3).any(is_magenta),
            "seed {seed}: {name}"
        );
    }
    stored.push(("the messages".into(), person.messages));
    for (name, bytes) in stored {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(secrets.iter().position(|secret| text.contains(&secret[2..])), None, "seed {seed}: {name}\n{steps}");
    }
}

#[test]
fn no_secret_is_in_any_file_or_message() {
    type_secrets_by_every_route(1);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn no_secret_is_in_any_file_or_message_with_more_seeds() {
    (2..8).for_each(type_secrets_by_every_route);
}

#[test]
fn text_for_a_terminal_is_withheld_until_a_person_supplies_it() {
    let folder = TempDir::new().unwrap();
    let share = share(
        &folder,
        &["--source", "virtual", "--", "env", "-C", folder.path().to_str().unwrap(), "xterm", "-e", "sh"],
    );
    let (mut person, mut agent) = connect(&share);
    framewire_rig::wait_until("xterm", || agent.call("windows", json!({}))["windows"][0]["focused"] == true);
    agent.call("teach_start", json!({ "title": "Touch" }));
    agent.call("type", json!({ "text": "touch taught\n" }));
    let demonstration = agent.call("teach_finish", json!({}));
    assert_eq!(words(&demonstration), "Type withheld text into a window of XTerm\nPress Enter in a window of XTerm\n");

    let mut approve = |changes| {
        let edits = json!({ "wording": { "title": "", "description": "" }, "changes": changes });
        person.attempt(builtin::SKILLS, json!({ "call": "approve", "id": demonstration["id"], "edits": edits }))
    };
    for changes in [json!([]), json!([[0, { "kind": "text", "text": "pay 4111 1111 1111 1111" }]])] {
        assert_eq!(approve(changes)["problem"]["code"], "invalid_argument");
    }
    assert_eq!(approve(json!([[0, { "kind": "text", "text": "touch supplied" }]]))["result"]["name"], "touch");
    agent.call("skill_run", json!({ "name": "touch" }));
    framewire_rig::wait_until("the file", || folder.path().join("supplied").exists());
}
