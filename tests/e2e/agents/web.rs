//! Tasks in a browser source, done with the tools alone.

use std::{fs, path::Path};

use framewire_rig::{Agent, Share, Shop, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{await_element, click, failure, on, start_in_folder};
use crate::support::audit_details;

/// A folder with the shop's password, as Notepad saves it, and the value of `--secret` that names it.
fn secret() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("password.txt");
    fs::write(&file, format!("\u{FEFF}{}\r\n", Shop::PASSWORD)).unwrap();
    (folder, format!("shop={}", file.display()))
}

fn sign_in(agent: &mut Agent) {
    await_element(agent, "User");
    assert_eq!(failure(&agent.attempt("type", json!({ "element": "User", "secret": "shop" }))), "invalid_argument no");
    agent.call("type", json!({ "element": "User", "text": "ada" }));
    agent.call("type", json!({ "element": "Password", "text": "a wrong one" }));
    agent.call("type", json!({ "secret": "shop" }));
    let listed = agent.call("elements", json!({ "all": true }));
    let field = |role| listed["elements"].as_array().unwrap().iter().find(|element| element["role"] == role).unwrap();
    assert_eq!([&field("textbox")["value"], &field("password")["value"]], [&json!("ada"), &Value::Null]);
    agent.call("click", on("button:Sign in"));
    await_element(agent, "Your order");
}

/// Waits until the tabs have these titles, the active one with a star.
#[track_caller]
fn await_tabs(agent: &mut Agent, wanted: &[&str]) -> Value {
    let title =
        |tab: &Value| format!("{}{}", tab["title"].as_str().unwrap(), if tab["active"] == true { "*" } else { "" });
    wait_for(&format!("the tabs {wanted:?}"), || {
        let tabs = agent.call("browser", json!({}))["tabs"].take();
        (tabs.as_array().unwrap().iter().map(title).collect::<Vec<_>>() == wanted).then_some(tabs)
    })
}

fn holds(file: &Path, text: &str) -> bool {
    fs::read(file).unwrap_or_default().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn an_order_is_placed_on_several_pages_and_the_password_stays_on_the_node() {
    let shop = Shop::start();
    let (private, secret) = secret();
    let recordings = private.path().join("recordings");
    let arguments = ["--source", "browser", "--secret", &secret, "-vv", "--record", recordings.to_str().unwrap()];
    let (_folder, mut share, mut agent) = start_in_folder("", "control,files", &arguments);
    agent.call("write_file", json!({ "path": "plan.txt", "content": "sketch" }));
    agent.call("browser", json!({ "url": shop.url("order") }));
    sign_in(&mut agent);

    click(&mut agent, "Country");
    click(&mut agent, "Japan");
    await_element(&mut agent, "combobox:Japan");
    agent.call("type", json!({ "element": "Month Delivery", "text": "03142027" }));
    click(&mut agent, "Show date picker Delivery");
    click(&mut agent, "Monday, March 15, 2027");
    agent.call("wait", json!({ "until": "gone", "element": "Show next month" }));
    click(&mut agent, "Drawing: No file chosen");
    click(&mut agent, "plan.txt");
    await_element(&mut agent, "Drawing: plan.txt");

    click(&mut agent, "Read the terms");
    await_element(&mut agent, "All sales are final.");
    let tabs = await_tabs(&mut agent, &["order", "terms*"]);
    agent.call("browser", json!({ "action": "switch_tab", "tab": tabs[0]["id"] }));
    agent.call("scroll", json!({ "element": "Your order", "direction": "down", "amount": 30 }));
    click(&mut agent, "I agree");
    click(&mut agent, "Send");
    await_element(&mut agent, "OK");
    assert_eq!(agent.call("browser", json!({}))["dialog"], json!({ "kind": "confirm", "message": "Send the order?" }));
    agent.call("click", on("OK"));
    let order = json!({ "country": "Japan", "delivery": "2027-03-15", "drawing": "sketch", "agreed": "on" });
    assert_eq!(shop.received(), order);
    click(&mut agent, "Download the receipt");
    wait_until("the download", || agent.attempt("read_file", json!({ "path": "receipt.txt" }))["content"] == "Paid.");

    agent.call("browser", json!({ "url": shop.url("private") }));
    await_element(&mut agent, "Username");
    agent.call("type", json!({ "element": "Username", "text": "ada" }));
    agent.call("type", json!({ "element": "Password", "secret": "shop" }));
    agent.call("click", on("button:Sign in"));
    await_element(&mut agent, "heading:Private");

    agent.call("browser", json!({ "url": shop.url("tricky") }));
    click(&mut agent, "Attachment");
    click(&mut agent, "receipt.txt");
    assert_eq!(shop.received()["did"], "receipt.txt");

    let audit = audit_details(&share.state, &[""]).join("\n");
    assert!(share.process.terminate().success());
    let events: String = std::iter::from_fn(|| share.process.try_line()).collect();
    let recording = fs::read_dir(recordings).unwrap().flatten().map(|entry| entry.path()).find(|path| path.is_file());
    let recording = recording.unwrap();
    assert!(
        holds(&recording, "Typed 3 characters") && !holds(&recording, "a wrong one") && !holds(&recording, "hörse")
    );
    assert!(![audit, events, share.process.stderr()].concat().contains("hörse"));
}

#[test]
fn the_usual_keys_and_pop_ups_work_and_the_browser_opens_nothing_of_the_nodes() {
    let shop = Shop::start();
    let (_folder, _share, mut agent) =
        start_in_folder("", "control,resize", &["--source", "browser", "--", &shop.url("ask")]);
    let keys = |agent: &mut Agent, keys: &str| agent.call("key", json!({ "keys": keys }));
    click(&mut agent, "Ask");
    await_element(&mut agent, "OK");
    agent.call("type", json!({ "text": "Bo\n" }));
    assert_eq!(shop.received(), json!({ "name": "Bo" }));
    click(&mut agent, "Pop up");
    await_element(&mut agent, "All sales are final.");
    await_tabs(&mut agent, &["ask", "terms*"]);
    keys(&mut agent, "ctrl+w");
    await_tabs(&mut agent, &["ask*"]);

    keys(&mut agent, "ctrl+l");
    agent.call("type", json!({ "text": format!("{}\n", shop.url("terms")) }));
    await_tabs(&mut agent, &["terms*"]);
    keys(&mut agent, "alt+Left");
    await_tabs(&mut agent, &["ask*"]);
    assert_eq!(agent.call("browser", json!({ "action": "forward" }))["tabs"][0]["title"], "terms");

    agent.call("display", json!({ "width": 900, "height": 500 }));
    wait_until("the page to fit", || await_element(&mut agent, "heading:Terms")["bounds"]["width"] == 900 - 16);
    for url in ["file:///etc/passwd", "chrome://settings"] {
        assert_eq!(failure(&agent.attempt("browser", json!({ "url": url }))), "invalid_argument no");
    }
    assert_eq!(agent.attempt("browser", json!({ "url": "127.0.0.1:9" }))["code"], "navigation_failed");
    keys(&mut agent, "ctrl+j");
    await_element(&mut agent, "is blocked");
    agent.call("browser", json!({ "url": "data:text/html,<input type=file aria-label=File>" }));
    click(&mut agent, "File: No file chosen");
    await_element(&mut agent, "No file can be uploaded");
}

/// What is the same with a window and without.
fn work_on_a_tricky_page(agent: &mut Agent, shop: &Shop) {
    let opened = agent.call("browser", json!({ "action": "new_tab", "url": shop.url("tricky") }));
    assert_eq!(opened["tabs"][1]["title"], "tricky");
    for tab in [0, 1] {
        let switched = agent.call("browser", json!({ "action": "switch_tab", "tab": opened["tabs"][tab]["id"] }));
        assert_eq!(switched["tabs"][tab]["active"], true);
    }
    click(agent, "use of it");
    assert_eq!(shop.received()["did"], "link");
    agent.call("drag", json!({ "from": on("Card"), "to": on("Bin") }));
    assert_eq!(shop.received()["did"], "drop");
    agent.call("click", on("Styled"));
    assert_eq!(shop.received()["did"], "tick");
    let covered = agent.attempt("click", on("Save"));
    assert!(covered["message"].as_str().is_some_and(|text| text.contains("We use cookies")), "{covered}");
    agent.call("click", on("We use cookies"));
    agent.call("click", on("Save"));
    assert_eq!(shop.received()["did"], "save");

    agent.call("click", on("Rename"));
    agent.call("browser", json!({ "action": "accept_dialog" }));
    await_tabs(agent, &["order", "suggested*"]);
    assert_eq!(agent.call("browser", json!({ "action": "close_tab" }))["dialog"]["kind"], "beforeunload");
    agent.call("browser", json!({ "action": "accept_dialog" }));
    await_tabs(agent, &["order*"]);
}

#[test]
fn a_login_outlasts_a_node_that_is_killed() {
    let shop = Shop::start();
    let (private, secret) = secret();
    let profile = private.path().join("profile");
    let order = shop.url("order");
    let arguments = ["--allow", "control", "--secret", &secret, "--profile", profile.to_str().unwrap(), "--", &order];
    let mut share = Share::start("", &arguments);
    sign_in(&mut Agent::start(share.link_for("agent")));
    wait_until("the cookie to be saved", || holds(&profile.join("Default/Cookies"), "127.0.0.1session"));
    share.process.freeze(true);
    share.process.kill_descendants("");
    share.process.kill();
    // As in a container, which has another name each time.
    fs::remove_file(profile.join("SingletonLock")).unwrap();
    std::os::unix::fs::symlink("another-host-7", profile.join("SingletonLock")).unwrap();

    let share = Share::start("", &arguments);
    let mut agent = Agent::start(share.link_for("agent"));
    await_element(&mut agent, "Your order");
    await_tabs(&mut agent, &["order*"]);
    work_on_a_tricky_page(&mut agent, &shop);
}

#[test]
fn without_a_window_a_dialog_is_named_as_what_is_in_the_way() {
    let shop = Shop::start();
    let (_private, secret) = secret();
    let arguments = ["--source", "browser", "--secret", &secret, "--", "--headless", &shop.url("order")];
    let (_folder, _share, mut agent) = start_in_folder("", "control", &arguments);
    sign_in(&mut agent);
    agent.call("browser", json!({ "action": "new_tab", "url": shop.url("ask") }));
    click(&mut agent, "Ask");
    let refused = agent.attempt("click", json!({ "x": 300, "y": 300 }));
    assert!(refused["message"].as_str().is_some_and(|text| text.contains("Your name?")), "{refused}");
    agent.call("browser", json!({ "action": "accept_dialog", "text": "Bo" }));
    assert_eq!(shop.received(), json!({ "name": "Bo" }));

    agent.call("browser", json!({ "url": shop.url("repeat") }));
    await_element(&mut agent, "Password");
    agent.call("type", json!({ "element": "Password", "secret": "shop" }));
    click(&mut agent, "Check");
    for (tool, arguments) in [("click", json!({ "x": 300, "y": 300 })), ("elements", json!({}))] {
        let refused = agent.attempt(tool, arguments);
        let message = refused["message"].as_str().unwrap_or_default();
        assert!(message.contains("Wrong: [secret shop]!") && message.len() < 1000, "{tool}: {refused}");
    }
    agent.call("browser", json!({ "action": "accept_dialog" }));
    agent.call("key", json!({ "keys": "ctrl+w" }));
    await_tabs(&mut agent, &["order*"]);
    work_on_a_tricky_page(&mut agent, &shop);
}
