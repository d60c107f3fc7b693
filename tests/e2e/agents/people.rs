//! What people see of an agent in the page and the player, and how they help it.

use std::process::Command;

use framewire_rig::{Process, Shop, binary, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{await_element, click, run, start_in_folder};
use crate::support::Browser;

#[test]
fn a_person_helps_in_the_browser_and_reviews_the_run_afterwards() {
    let shop = Shop::start();
    let recordings = TempDir::new().unwrap();
    let arguments = ["--source", "browser", "--record", recordings.path().to_str().unwrap(), "--", &shop.url("login")];
    let (_folder, mut share, mut agent) = start_in_folder("", "control,exec", &arguments);
    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("{}&name=Ada", share.link_for("control")));
    tab.await_phase("live");
    click(&mut agent, "User");
    agent.call("type", json!({ "text": "typed by the agent" }));
    agent.call("exec", run("printf '<b>%s</b>' out put"));
    tab.evaluate("document.getElementById('activity-details').open = true");
    tab.await_text("activity-list", "<b>out</b><b>put</b>");

    agent.begin([("ask_human", json!({ "message": "Pay <i>this</i>" }))]);
    tab.await_text("assist-text", "Pay <i>this</i>");
    tab.assert_passes_axe();
    let press = |id: &str| {
        wait_until(id, || {
            tab.evaluate(&format!("{{ const it = document.getElementById('{id}'); it.click(); !it.offsetWidth }}"))
                == true
        });
    };
    press("assist-decline");
    let outcome = |answer: &Value| format!("{} {:.3}", answer["outcome"], answer["person"].as_str().unwrap());
    assert_eq!(outcome(&agent.answers()[0]), r#""declined" Ada"#);

    agent.begin([("ask_human", json!({ "message": "Please open the terms" }))]);
    tab.await_text("assist-text", "Please open the terms");
    press("assist-take");
    tab.await_true("!address.readOnly && address.value.endsWith('/login')");
    tab.click_on("address");
    tab.type_keys(&format!("{}\n", shop.url("terms")));
    tab.await_text("browser-tabs", "terms");
    tab.click_on("document.getElementById('browser-back')");
    tab.await_text("browser-tabs", "login");
    tab.click_on("document.getElementById('browser-forward')");
    tab.await_text("browser-tabs", "terms");
    press("assist-done");
    assert_eq!(outcome(&agent.answers()[0]), r#""helped" Ada"#);
    await_element(&mut agent, "All sales are final.");

    let watcher = browser.open(&share.link);
    watcher.await_phase("live");
    assert_eq!(watcher.evaluate("document.getElementById('activity').hidden && address.value === ''"), true);
    assert!(share.process.terminate().success());

    let replay = Process::start(Command::new(binary("framewire")).args(["replay", "--json"]).arg(recordings.path()));
    let ready: Value = serde_json::from_str(&replay.line()).unwrap();
    let player = browser.open(ready["replay_url"].as_str().unwrap());
    for words in ["Clicked at", "Typed 18 characters", "printf '<b>%s</b>' out put"] {
        player.await_text("actions", words);
    }
    assert!(!player.text("actions").contains("typed by"));
    player.assert_passes_axe();
    player.evaluate("if (view.settings.isPlaying) play.click()");
    for row in ["actions.querySelector('code').parentElement", "actions.querySelector('button')"] {
        player.click_on(row);
        player.await_true(&format!("!view.isSeeking && {row}.ariaCurrent === 'true'"));
    }
}
