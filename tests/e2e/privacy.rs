//! What a node keeps from the programs that it starts, and from the machine's other users.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use framewire_engine::Input;
use framewire_rig::{Agent, Share, XServer, binary, wait_for};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{SIZE, TestViewer, framewire};

/// A command that writes its own environment to `file`, and those of the node and the node's other children.
fn dump_environments(file: &str) -> String {
    format!(
        "(env; for id in $PPID $(pgrep -P $PPID); do tr '\\0' '\\n' </proc/$id/environ; done) >{file}.new; mv {file}.new {file}"
    )
}

#[test]
fn a_nodes_programs_get_the_usual_variables_and_those_named() {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new(binary("framewire"));
    command.current_dir(&folder).env("HOME", folder.path()).env("SHELL", "/bin/sh");
    command.envs([("API_KEY", "hunter2"), ("SSH_AUTH_SOCK", "/hunter2"), ("PASSED", "on"), ("LC_TIME", "C")]);
    let program = "env >desktop.new; mv desktop.new desktop; sleep 99";
    let named = ["--env", "PASSED", "--env", "SET=a=b", "--allow", "exec,terminal", "--listen", "127.0.0.1:0"];
    let desktop = ["--source", "virtual", "--monitors", "640x480", "--", "sh", "-c", program];
    let share = Share::with(command, TempDir::new().unwrap(), "", &[&named[..], &desktop].concat());

    Agent::start(share.link_for("agent")).call("exec", json!({ "command": dump_environments("command") }));
    let mut person = TestViewer::holding(share.link_for("control"));
    person.viewer.read_terminal(true);
    person.until(|_, event| matches!(event, framewire_engine::ViewerEvent::Terminal(_)));
    person.apply(&[Input::TerminalKeys { bytes: (dump_environments("terminal") + "\n").into() }]);
    for name in ["desktop", "command", "terminal"] {
        let seen = wait_for(name, || fs::read_to_string(folder.path().join(name)).ok());
        assert!(!seen.contains("hunter2"), "{name}: {seen}");
        for wanted in ["PASSED=on", "SET=a=b", "LC_TIME=C", "PATH=/", "HOME=/", "DISPLAY=:"] {
            assert!(seen.lines().any(|line| line.starts_with(wanted)), "{name} lacks {wanted}");
        }
    }
}

#[test]
fn a_link_comes_from_the_environment_and_what_is_saved_is_its_owners_alone() {
    let server = XServer::start(SIZE);
    let share = Share::start(&server.display, &[]);
    let folder = TempDir::new().unwrap();
    let with_link = |arguments: &[&str]| {
        let output = framewire(arguments, |command| {
            command.arg("--json").env("FRAMEWIRE_LINK", &share.link).current_dir(&folder)
        });
        serde_json::from_str::<Value>(String::from_utf8(output.stdout).unwrap().lines().last().unwrap()).unwrap()
    };
    assert_eq!(with_link(&["monitors"])["monitors"][0]["width"], SIZE.width);
    let recording = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/format-1.fwr");
    for arguments in [&["snapshot", "a.png"][..], &["export", recording, "b.png"], &["export", recording, "c.mp4"]] {
        assert_eq!(with_link(arguments)["event"], "saved");
        let file = folder.path().join(arguments[arguments.len() - 1]);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }

    let screen = XServer::start(SIZE);
    let _window = framewire_rig::Process::start(
        screen.command(binary("framewire")).arg("watch").env("FRAMEWIRE_LINK", &share.link),
    );
    screen.run("xdotool", &["search", "--sync", "--name", "framewire"]);
    let missing = framewire(&["snapshot", "a.png"], |command| command.env_remove("FRAMEWIRE_LINK"));
    assert!(String::from_utf8_lossy(&missing.stderr).contains("FRAMEWIRE_LINK"));
}

#[test]
fn the_shared_folder_holds_no_recording_and_no_profile() {
    let folder = TempDir::new().unwrap();
    let outside = TempDir::new().unwrap();
    let link = outside.path().join("link");
    std::os::unix::fs::symlink(folder.path(), &link).unwrap();
    let cases = [
        ("--record", Path::new("new/recordings"), "the recordings"),
        ("--record", &link.join("new"), "the recordings"),
        ("--profile", Path::new("profile"), "the browser's profile"),
        ("--profile", folder.path().parent().unwrap(), "the browser's profile"),
    ];
    for (flag, path, words) in cases {
        let output =
            framewire(&["share", "--allow", "files,exec", flag], |command| command.arg(path).current_dir(&folder));
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(error.contains(&format!("The shared folder holds {words}")), "{error}");
    }
}

#[test]
fn each_virtual_desktop_service_has_a_user_of_its_own() {
    let unit = include_str!("../../packaging/framewire/lib/systemd/system/framewire-virtual@.service");
    assert!(unit.lines().any(|line| line.starts_with("User=") && line.contains("%i")));
}
