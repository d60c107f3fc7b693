//! A click answers the one question that it was meant for.

use framewire_engine::ControlRequest;
use framewire_rig::{Agent, Share, wait_until};
use serde_json::json;

use super::page::Page;
use crate::support::{Browser, TestViewer};

#[test]
fn approve_works_at_once_and_a_double_click_answers_one_request() {
    let browser = Browser::start("chromium");
    let share = Share::start("", &["--source", "none", "--allow", "exec=ask"]);
    let tab = Page::open(&browser, share.link_for("control")).tab;
    let mut agent = Agent::start(share.link_for("agent"));
    let clicks_when_shown = "void new MutationObserver((_, observer) => { approve.click(); observer.disconnect(); })
        .observe(approval, { attributeFilter: ['hidden'] })";
    tab.evaluate(clicks_when_shown);
    assert_eq!(agent.call("exec", json!({ "command": "echo first" }))["stdout"], "first\n");

    agent.begin(["second", "third"].map(|word| ("exec", json!({ "command": format!("echo {word}") }))));
    let await_armed = |word| {
        tab.await_text("approval-subject", word);
        wait_until("the buttons", || tab.evaluate("refuse.disabled") == false);
    };
    await_armed("second");
    tab.await_true("/^● .* asks for approval – /.test(document.title)");
    tab.click("refuse", 1);
    await_armed("third");
    tab.click("refuse", 2);
    tab.click("approve", 1);
    let answers = agent.answers();
    assert_eq!([&answers[0]["code"], &answers[1]["stdout"]], ["not_approved", "third\n"]);
}

#[test]
fn the_next_askers_buttons_are_disabled_for_a_moment() {
    let browser = Browser::start("chromium");
    let share = Share::start("", &["--source", "none", "--allow", "exec"]);
    let page = Page::open(&browser, share.link_for("control"));
    page.take();
    let [mut first, mut second] = [1, 2].map(|count| {
        let mut asker = TestViewer::ready(share.link_for("control"));
        asker.viewer.request_control(ControlRequest::Ask);
        asker.until(|viewer, _| viewer.control().askers.len() == count);
        asker
    });
    wait_until("both", || page.tab.evaluate("view.state.control.askers.length") == 2);
    let clicks_twice = "new Promise((resolve) => {
        view.addEventListener('statechange', () => {
            if (view.state.control.askers.length === 1) resolve((decline.click(), decline.disabled));
        });
        decline.click();
    })";
    assert_eq!(page.tab.evaluate(clicks_twice), true);
    first.await_answer().unwrap_err();
    wait_until("the buttons", || page.tab.evaluate("decline.disabled") == false);
    page.tab.click("hand-over", 1);
    second.await_answer().unwrap();
}

#[test]
fn the_holder_extends_control_from_the_terminal_by_keyboard() {
    let browser = Browser::start("chromium");
    let share = super::terminal::share("", &["--source", "none", "--control-ceiling", "20s"]);
    let page = Page::open(&browser, share.link_for("control"));
    page.tab.await_text("terminal", "# ");
    page.take();
    page.tab.await_true("document.title.startsWith('● Your control is ending')");
    page.tab.chord(&["Control", "Alt", "Home"]);
    page.tab.press("Tab");
    page.tab.press("Enter");
    page.tab.await_true("view.state.control.isMine && !view.state.control.canExtend");
    assert_eq!(page.tab.evaluate("terminal.contains(document.activeElement)"), true);
}
