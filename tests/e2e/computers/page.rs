//! The Computer panel.

use framewire_rig::{Agent, Computers};
use serde_json::json;

use super::shell;
use crate::support::Browser;

#[test]
fn a_person_wakes_inspects_and_resets_a_computer_that_a_watcher_cannot() {
    let computers = Computers::start(&[]);
    let [watch, control, link] = computers.create("ada --quota 100MB");
    let browser = Browser::start("chromium");
    let watcher = browser.open(&watch);
    watcher.await_text("status", "ada is asleep");
    watcher.click_on("document.getElementById('computer')");
    watcher.await_text("computer-home", "On this host only");
    assert_eq!(watcher.evaluate("wake.hidden && document.getElementById('computer-actions').hidden"), true);

    let tab = browser.open(&control);
    let press = |id: &str| tab.activate_by_keyboard(&format!("document.getElementById('{id}')"));
    press("wake");
    tab.await_phase("live");
    let mut agent = Agent::start(&link);
    shell(&mut agent, "head -c 30000000 /dev/urandom >kept; printf '<b>%s</b>' done");
    press("computer");
    tab.await_true("/^3\\d MB of 100 MB$/.test(document.getElementById('computer-disk').textContent)");
    press("computer-sleep");
    tab.await_text("computer-state", "Asleep");
    tab.await_text("computer-commands", "<b>done</b>");
    tab.assert_passes_axe();
    assert_eq!(watcher.text("computer-commands"), "");

    press("computer-reset");
    assert_eq!(tab.evaluate("document.getElementById('reset-submit').disabled"), true);
    tab.type_keys("ada\n");
    tab.await_text("toast-message", "has been reset");
    assert_eq!(agent.call("exec", json!({ "command": "test -e kept" }))["exit_code"], 1);
}
