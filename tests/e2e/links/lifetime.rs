//! When a link expires or is revoked.

use std::{fs, time::Duration};

use framewire_engine::{Task, ViewerEvent, code};
use framewire_protocol::Role;
use framewire_rig::{Relay, Share, XServer, binary, is_running, wait_for, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{flags, is_admitted};
use crate::support::{Browser, SIZE, TestViewer, WallClock, refusal, token_of};

#[test]
fn a_printed_link_ends_with_its_run_even_after_a_crash_and_an_operators_does_not() {
    let relay = Relay::start(&[]);
    let node = relay.node_link("desk");
    let mut operators = TestViewer::connect(&relay.token(&["--node", "desk", "--role", "controller"]));
    for place in [&[][..], &["--relay", &node]] {
        let arguments = flags(&[&["--allow", "exec"], place].concat());
        let first = Share::start("", &arguments);
        let link = first.link_for("control").to_owned();
        let mut open = TestViewer::ready(&link);
        let mut second = first.restart("", &arguments);
        assert_eq!([open.end_code(), refusal(&link, Role::Viewer)], [code::TOKEN_REVOKED; 2]);

        let mut open = TestViewer::ready(&second.link);
        second.process.kill();
        let third = second.restart("", &[&arguments[..], &["--wait"]].concat());
        assert_eq!(open.end_code(), code::TOKEN_REVOKED);
        assert!(is_admitted(&third.link));
    }
    let _share = Share::start("", &flags(&["--allow", "terminal", "--relay", &node]));
    operators.until(|viewer, _| viewer.control().allowed.terminal);
}

#[test]
fn a_kept_link_outlasts_a_restart_and_gains_no_right() {
    let first = Share::start("", &flags(&["--keep-links", "--allow", "exec"]));
    let [control, watch] = [first.link_for("control"), &first.link].map(str::to_owned);
    let second = first.restart("", &flags(&["--keep-links", "--allow", "exec,terminal", "--watch-scope", "terminal"]));
    let allowed = |link: &str| {
        let mut client = TestViewer::holding(link);
        let names = client.viewer.control().allowed.names();
        client.viewer.read_terminal(true);
        let event = client.until(|_, event| matches!(event, ViewerEvent::Refused(_) | ViewerEvent::Terminal(_)));
        client.close();
        second.event("control_ended");
        (names, matches!(event, ViewerEvent::Terminal(_)))
    };
    assert_eq!(allowed(&control), (vec!["exec"], false));
    assert_eq!(allowed(second.link_for("control")), (vec!["terminal", "exec"], true));
    let mut client = TestViewer::ready(&watch);
    client.viewer.read_terminal(true);
    client.until(|_, event| matches!(event, ViewerEvent::Refused(_)));

    let _third = second.restart("", &flags(&["--allow", "exec"]));
    assert_eq!(refusal(&control, Role::Viewer), code::TOKEN_REVOKED);
}

#[test]
fn expiry_ends_control_and_its_command_and_the_page_clears_the_picture() {
    let server = XServer::start(SIZE);
    let browser = Browser::start("chromium");
    let folder = TempDir::new().unwrap();
    let clock = WallClock::new();
    let arguments = ["--allow", "exec,terminal", "--expires", "1h", "--folder", folder.path().to_str().unwrap()];
    let share = Share::with(clock.command(binary("framewire")), TempDir::new().unwrap(), &server.display, &arguments);
    let tab = browser.open(share.link_for("control"));
    tab.await_phase("live");
    tab.click("switch", 1);
    wait_until("the terminal", || !tab.text("terminal").trim().is_empty());
    let mut holder = TestViewer::holding(share.link_for("agent"));
    holder
        .viewer
        .start_task(Task::run("echo $$ >draft; mv draft pid; exec sleep 99", Duration::from_secs(99), ""))
        .unwrap();
    let pid = wait_for("the command", || fs::read_to_string(folder.path().join("pid")).ok()?.trim().parse().ok());
    tab.await_text("activity-latest", "sleep 99");

    clock.set("+2h");
    assert_eq!(holder.end_code(), code::TOKEN_EXPIRED);
    wait_until("the command to end", || !is_running(pid));
    let state = tab.await_phase("failed");
    assert_eq!([&state["problem"]["code"], &state["picture"]], [&json!(code::TOKEN_EXPIRED), &json!(null)]);
    assert_eq!(tab.evaluate("view.shadowRoot.querySelectorAll('canvas.picture').length"), 0);
    tab.await_text("status", "This link has expired");
    assert_eq!(tab.text("activity-list"), "");
    // The renewal was due by the wall clock too.
    assert!(is_admitted(share.event("link")["watch_url"].as_str().unwrap()));
}

#[test]
fn a_node_that_renews_its_token_outlasts_it_and_a_viewer_outlasts_its_own_only_with_a_new_one() {
    let relay = Relay::start(&[]);
    let node = relay.token(&["--role", "node", "--node", "desk", "--expires", "4s"]);
    let _share = Share::start("", &flags(&["--allow", "terminal", "--relay", &node]));
    let short = relay.token(&["--node", "desk", "--role", "controller", "--expires", "5s"]);
    let [mut plain, mut renewed] = [(); 2].map(|()| TestViewer::ready(&short));
    renewed.viewer.set_token(token_of(&relay.token(&["--node", "desk", "--role", "controller"])).into());
    assert_eq!(plain.end_code(), code::TOKEN_EXPIRED);
    renewed.until_interrupted(code::TOKEN_EXPIRED);
    renewed.until(|viewer, _| viewer.control().allowed.terminal);
    let left = relay.ask(&["audit", "--event", "left"]);
    assert!(left["entries"].as_array().unwrap().iter().all(|entry| entry["role"] != "node"), "{left}");
}

#[test]
fn a_link_that_a_mail_program_has_escaped_keeps_its_pin() {
    let share = Share::start("", &flags(&["--allow", "terminal"]));
    assert!(share.link.contains("&pin=") && is_admitted(&share.link.replace('&', "&amp;")));
}
