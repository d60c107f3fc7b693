//! Teaching and review in the page, and from the player.

use framewire_rig::{Agent, Shop, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::share;
use crate::support::{Browser, Tab};

fn press(tab: &Tab<'_>, id: &str) {
    tab.activate_by_keyboard(&format!("document.getElementById('{id}')"));
}

#[test]
fn a_person_teaches_and_reviews_in_the_page_and_makes_a_skill_of_an_agents_run() {
    let (shop, folder, recordings) = (Shop::start(), TempDir::new().unwrap(), TempDir::new().unwrap());
    let share = share(
        &folder,
        &["--record", recordings.path().to_str().unwrap(), "--source", "browser", "--", &shop.url("login")],
    );
    let mut agent = Agent::start(share.link_for("agent"));
    agent.call("wait", json!({ "element": "User", "timeout_ms": 30_000 }));
    let browser = Browser::start("chromium");
    let watcher = browser.open(&share.link);
    let tab = browser.open(&format!("{}&name=Ada", share.link_for("control")));
    tab.await_phase("live");
    press(&tab, "skills");
    press(&tab, "teach");
    tab.await_text("toast-message", "Only the holder of control can teach");
    press(&tab, "take");
    tab.await_true("view.state.control.isMine");
    assert_eq!(tab.evaluate("toast.hidden"), true);
    press(&tab, "teach");
    tab.type_keys("Sign <b>in</b>\n");
    tab.await_text("teaching-text", "is teaching “Sign <b>in</b>”: 1 step");
    tab.await_true("document.activeElement === view");
    tab.type_keys("\tada\twrong");
    tab.await_text("teaching-notice", "Skipped the secret password.");
    watcher.await_text("teaching-text", "3 steps");
    assert_eq!(watcher.evaluate("skills.hidden && document.getElementById('teaching-buttons').hidden"), true);
    tab.assert_passes_axe();

    press(&tab, "teach-finish");
    tab.await_text("review-steps", "2. Type \"ada\" into the field \"User\"");
    tab.await_true("review.querySelector('img')?.naturalWidth > 0");
    tab.evaluate("{ const use = review.querySelectorAll('select')[1]; use.value = 'parameter'; for (const type of ['input', 'change']) use.dispatchEvent(new Event(type, { bubbles: true })) }");
    tab.await_text("review-status", "Parameters: user. Secrets: password.");
    tab.assert_passes_axe();
    tab.activate_by_keyboard("review.querySelectorAll('[type=checkbox]')[2]");
    wait_until("the draft", || !tab.text("review-status").contains("Secrets"));
    press(&tab, "review-approve");
    tab.await_text("toast-message", "Approved as the skill sign-b-in-b.");
    press(&tab, "take");
    agent.call("wait", json!({ "until": "control" }));
    assert_eq!(
        agent.call("skills", json!({ "name": "sign-b-in-b" }))["skills"][0]["steps"].as_array().unwrap().len(),
        2
    );

    agent.call("browser", json!({ "action": "navigate", "url": shop.url("ticket") }));
    agent.call("type", json!({ "element": "textbox:Subject", "text": "From a run" }));
    drop(agent);
    let stored = || {
        std::fs::read_dir(share.state.path().join("skills"))
            .unwrap()
            .flatten()
            .flat_map(|node| std::fs::read_dir(node.path().join("demonstrations")).unwrap())
            .count()
    };
    wait_until("the run's end", || stored() == 1);
    let replay = browser.open(share.link_for("replay"));
    replay.await_text("actions", "Typed 10 characters");
    press(&replay, "make-skill");
    replay.await_text("make-skill-note", "This link cannot make skills");
    let player = browser.open(&share.link_for("control").replace("/n/", "/r/"));
    player
        .evaluate("navigation.onnavigate = (event) => { window.next = event.destination.url; event.preventDefault() }");
    press(&player, "make-skill");
    let review = browser.open(player.evaluate("window.next").as_str().unwrap());
    review.await_text("review-steps", "Type \"From a run\" into the field \"Subject\"");
}
