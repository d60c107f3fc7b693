//! Removing a viewer from a running share.

use std::process::Command;

use framewire_engine::code;
use framewire_protocol::Role;
use framewire_rig::{Relay, Share, XServer, binary, wait_until};
use serde_json::Value;

use super::{flags, is_admitted};
use crate::support::{Browser, SIZE, TestViewer, framewire, refusal, run, token_of};

pub(super) fn viewers(share: &Share, arguments: &[&str]) -> Value {
    let output =
        framewire(&["viewers", "--json"], |command| command.args(arguments).arg("--state-dir").arg(share.state.path()));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn names(share: &Share) -> Vec<String> {
    let listed = viewers(share, &[]);
    listed["viewers"].as_array().unwrap().iter().map(|viewer| viewer["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_removed_viewer_cannot_come_back_and_the_others_stay_even_through_a_reload_and_a_restart() {
    let server = XServer::start(SIZE);
    let browser = Browser::start("chromium");
    let arguments = ["--keep-links", "--allow", "control"];
    let share = Share::start(&server.display, &arguments);
    let old_link = share.link.clone();
    let mut removed = TestViewer::ready(&format!("{old_link}&name=Removed"));
    let mut stays = TestViewer::ready(&old_link);
    let tab = browser.open(&old_link);
    tab.await_phase("live");
    let mut holder = TestViewer::holding(share.link_for("control"));
    wait_until("the list", || names(&share).len() == 4);

    let ids = [stays.viewer.id(), holder.viewer.id()];
    let removal = viewers(&share, &["--remove", "removed"]);
    assert_eq!([removed.end_code(), refusal(&old_link, Role::Viewer)], [code::TOKEN_REVOKED; 2]);
    assert!(is_admitted(removal["watch_url"].as_str().unwrap()) && is_admitted(share.link_for("control")));
    assert_eq!(share.event("link")["watch_url"], removal["watch_url"]);
    stays.exact();
    holder.exact();
    assert_eq!(([stays.viewer.id(), holder.viewer.id()], holder.viewer.has_control()), (ids, true));

    wait_until("the page's new link", || {
        !tab.evaluate("location.hash").as_str().unwrap().contains(token_of(&old_link))
    });
    tab.reload();
    tab.await_phase("live");
    let _share = share.restart(&server.display, &arguments);
    assert_eq!(refusal(&old_link, Role::Viewer), code::TOKEN_REVOKED);
    stays.until_interrupted(code::SHARE_ENDED);
    stays.exact();
}

#[test]
fn at_a_relay_a_node_removes_its_own_viewers_and_names_the_command_for_the_operators() {
    let relay = Relay::start(&[]);
    let share = Share::start("", &flags(&["--allow", "terminal", "--relay", &relay.node_link("desk")]));
    let mut own = TestViewer::ready(share.link_for("control"));
    let _operators = TestViewer::ready(&relay.token(&["--node", "desk", "--holder", "ops"]));
    wait_until("the list", || names(&share).len() == 2);
    let refused = viewers(&share, &["--remove", "ops"]);
    assert!(refused["hint"].as_str().unwrap().contains("framewire-relay revoke --token"), "{refused}");
    for mistake in ["--remove", "--node"] {
        assert_eq!(viewers(&share, &[mistake, "nobody"])["code"], code::INVALID_ARGUMENT);
    }
    assert_eq!(viewers(&share, &["--remove", &format!("#{}", own.viewer.id().unwrap())])["event"], "removed");
    assert_eq!((own.end_code(), names(&share)), (code::TOKEN_REVOKED.into(), vec!["ops".into()]));
}

#[test]
fn the_relay_inside_share_takes_an_operators_revocation_and_pause() {
    let server = XServer::start(SIZE);
    let mut share = Share::start(&server.display, &["--keep-links"]);
    let admin = |arguments: &[&str]| {
        run(Command::new(binary("framewire-relay")).args(arguments).arg("--state-dir").arg(share.state.path()))
    };
    let mut client = TestViewer::ready(&share.link);
    admin(&["pause"]);
    client.until_interrupted(code::PAUSED);
    admin(&["revoke", "--token", &share.link]);
    assert_eq!([client.end_code(), refusal(&share.link, Role::Viewer)], [code::TOKEN_REVOKED; 2]);

    share.process.terminate();
    for name in ["relay.db", "rules.log"] {
        std::fs::remove_file(share.state.path().join(name)).unwrap();
    }
    let flags = ["share", "--keep-links", "--listen", "127.0.0.1:0", "--state-dir"];
    let restarted = framewire(&flags, |command| command.arg(share.state.path()));
    assert!(String::from_utf8_lossy(&restarted.stderr).contains("revoked tokens would work again"));
}
