//! The relay's record.

use framewire_engine::Role;
use framewire_rig::{Relay, Share, XServer};

use super::{SIZE, text};
use crate::support::{Watcher, refusal};

const NAME: &str = "<b>Zoë</b>'); DROP TABLE audit;\u{1b}[2J";

fn story(relay: &Relay, filter: &[&str]) -> Vec<String> {
    let entries = relay.ask(&[&["audit"], filter].concat());
    let line = |entry: &serde_json::Value| {
        ["role", "event", "reason"].map(|name| entry[name].as_str().unwrap()).join(" ").trim().into()
    };
    entries["entries"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn it_tells_who_watched_held_control_and_was_refused_and_survives_a_crash() {
    let (server, mut relay) = (XServer::start(SIZE), Relay::start(&[]));
    let mut share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    let watch_link = relay.token(&["--node", "desk", "--holder", "onlooker"]);
    let mut watcher = Watcher::ready(&watch_link);
    let mut holder = Watcher::holding(&relay.token(&["--node", "desk", "--role", "controller", "--holder", NAME]));
    holder.apply(&[text("a secret")]);
    (0..3).for_each(|_| _ = watcher.apply(&[text("a secret")]));
    refusal(&watch_link.replace("/n/desk", "/n/other"), Role::Viewer);
    refusal(&watch_link.replace("token=e", "token=f"), Role::Viewer);
    let shown = story(&relay, &[]);
    let expected = [
        "viewer joined",
        "controller joined",
        "controller control-taken",
        "viewer refused not_allowed",
        "viewer refused token_invalid",
    ];
    assert_eq!(shown, expected);

    relay.process.kill();
    share.process.kill();
    drop((watcher, holder));
    assert_eq!(story(&relay, &[]), shown);
    let relay = relay.again(&[]);
    let ended = ["controller control-ended session-ended", "controller left relay_restarted"];
    assert_eq!(story(&relay, &["--holder", NAME, "--last", "2"]), ended);
    assert_eq!(story(&relay, &["--node", "other", "--since", "1h"]), expected[4..]);
    assert_eq!(
        story(&relay, &["--event", "joined,left", "--holder", "onlooker"]),
        ["viewer joined", "viewer left relay_restarted"]
    );
    assert!(story(&relay, &["--until", "2020-01-01"]).is_empty());

    let table = String::from_utf8(relay.run(&["audit"]).stdout).unwrap();
    assert!(table.contains("<b>Zoë</b>") && !table.contains('\u{1b}'), "{table}");
    for file in std::fs::read_dir(relay.state.path()).unwrap().flatten().filter(|file| file.path().is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("a secret"));
    }
}
