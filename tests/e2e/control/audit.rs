//! The relay's audit log.

use framewire_engine::Role;
use framewire_rig::{Relay, Share, XServer};

use super::{SIZE, text};
use crate::support::{TestViewer, refusal};

const NAME: &str = "<b>Zoë</b>'); DROP TABLE audit;\u{1b}[2J";

fn audit_lines(relay: &Relay, filter: &[&str]) -> Vec<String> {
    let entries = relay.ask(&[&["audit"], filter].concat());
    let line = |entry: &serde_json::Value| {
        ["role", "event", "reason"].map(|name| entry[name].as_str().unwrap()).join(" ").trim().into()
    };
    entries["entries"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn the_audit_logs_joins_control_and_refusals_and_survives_a_crash() {
    let server = XServer::start(SIZE);
    let mut relay = Relay::start(&[]);
    let mut share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    let watch_link = relay.token(&["--node", "desk", "--holder", "onlooker"]);
    let mut client = TestViewer::ready(&watch_link);
    let mut holder = TestViewer::holding(&relay.token(&["--node", "desk", "--role", "controller", "--holder", NAME]));
    holder.apply(&[text("a secret")]);
    for _ in 0..3 {
        client.apply(&[text("a secret")]);
    }
    refusal(&watch_link.replace("/n/desk", "/n/other"), Role::Viewer);
    refusal(&watch_link.replace("token=e", "token=f"), Role::Viewer);
    let shown = audit_lines(&relay, &[]);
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
    drop((client, holder));
    assert_eq!(audit_lines(&relay, &[]), shown);
    let relay = relay.again(&[]);
    let ended = ["controller control-ended session-ended", "controller left relay_restarted"];
    assert_eq!(audit_lines(&relay, &["--holder", NAME, "--last", "2"]), ended);
    assert_eq!(audit_lines(&relay, &["--node", "other", "--since", "1h"]), expected[4..]);
    assert_eq!(
        audit_lines(&relay, &["--event", "joined,left", "--holder", "onlooker"]),
        ["viewer joined", "viewer left relay_restarted"]
    );
    assert!(audit_lines(&relay, &["--until", "2020-01-01"]).is_empty());

    let table = String::from_utf8(relay.run(&["audit"]).stdout).unwrap();
    assert!(table.contains("<b>Zoë</b>") && !table.contains('\u{1b}'), "{table}");
    for file in std::fs::read_dir(relay.state.path()).unwrap().flatten().filter(|file| file.path().is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("a secret"));
    }
}
