//! A node's link, kept out of the process list.

use std::{fs, process::Command};

use framewire_rig::{Process, Relay, binary, wait_for};
use tempfile::TempDir;

use crate::support::framewire;

fn share(folder: &TempDir) -> Command {
    let mut command = Command::new(binary("framewire"));
    command
        .args(["share", "--json", "--encoder", "none"])
        .env("FRAMEWIRE_STATE_DIR", folder.path())
        .current_dir(folder);
    command
}

#[test]
fn the_node_link_is_read_from_a_file_in_any_common_encoding() {
    let relay = Relay::start(&[]);
    let folder = TempDir::new().unwrap();
    let utf_16 = |text: String| format!("\u{FEFF}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let printed = relay.run(&["token", "--role", "node", "--node", "c"]);
    let files: [(_, Vec<u8>); 3] = [
        ("a", format!("\u{FEFF}# The lab's relay\r\n\r\n  '{}'\r\n", relay.node_link("a")).into()),
        ("b", utf_16(relay.node_link("b"))),
        ("c", [printed.stderr, printed.stdout].concat()),
    ];
    for (name, contents) in files {
        fs::write(folder.path().join("the link"), contents).unwrap();
        let flags = ["--relay-file", "the link", "--source", "none", "--allow", "terminal"];
        let node = Process::start(share(&folder).args(flags).env("FRAMEWIRE_NODE_LINK", "overridden"));
        assert!(node.line().contains(&format!("{}/n/{name}#", relay.address)));
    }
    for (file, words) in
        [("/dev/null", "In /dev/null: This is not"), ("/absent", "cannot be read"), ("h#token=SECRET", "not a file")]
    {
        let error = String::from_utf8(framewire(&["share", "--relay-file", file], |command| command).stderr).unwrap();
        assert!(error.contains(words) && !error.contains("SECRET"), "{error}");
    }
}

#[test]
fn the_node_link_is_read_from_the_environment_and_not_inherited() {
    let relay = Relay::start(&[]);
    let folder = TempDir::new().unwrap();
    let flags =
        ["--source", "virtual", "--monitors", "640x480", "--", "sh", "-c", "env >draft; mv draft seen; sleep 99"];
    let node = Process::start(share(&folder).args(flags).env("FRAMEWIRE_NODE_LINK", relay.node_link("a")));
    assert!(node.line().contains(&format!("{}/n/a#", relay.address)));
    let seen = wait_for("the program", || fs::read_to_string(folder.path().join("seen")).ok());
    assert!(seen.contains("PATH=") && !seen.contains("token="));
}

#[test]
fn a_node_that_starts_before_its_relay_can_wait_for_it() {
    let mut relay = Relay::start(&[]);
    let folder = TempDir::new().unwrap();
    let link = relay.node_link("a");
    relay.process.kill();
    let flags = ["--wait", "--source", "none", "--allow", "terminal"];
    let node = Process::start(share(&folder).args(flags).env("FRAMEWIRE_NODE_LINK", link));
    wait_for("its word", || node.stderr().contains("waiting for the relay").then_some(()));
    let relay = relay.again(&[]);
    assert!(node.line().contains(&format!("{}/n/a#", relay.address)));
}
