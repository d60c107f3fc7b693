//! `framewire doctor --self-test`.

use std::process::Command;

use framewire_engine::Size;
use framewire_rig::{Process, Sway, XServer, binary};
use serde_json::Value;

const SIZE: Size = Size::new(801, 601);

/// Returns the checks before the encoders', each as `check: status detail`.
fn desktop_checks(mut command: Command, flags: &[&str]) -> Vec<String> {
    let doctor =
        Process::start(command.args(["doctor", "--json", "--self-test", "--listen", "127.0.0.1:0"]).args(flags));
    let lines = std::iter::repeat_with(|| serde_json::from_str::<Value>(&doctor.line()).unwrap());
    let describe = |line: Value| format!("{}: {} {}", line["check"], line["status"], line["detail"]).replace('"', "");
    lines.take_while(|line| line["check"] != "port").map(describe).collect()
}

#[track_caller]
fn assert_has(checks: &[String], starts: &[&str]) {
    for start in starts {
        assert!(checks.iter().any(|check| check.starts_with(start)), "{start} in {checks:#?}");
    }
}

#[test]
fn the_window_is_captured_and_controlled_on_x11_but_only_with_consent() {
    let server = XServer::start(SIZE);
    let _manager = server.manage_windows();
    let checks = desktop_checks(server.command(binary("framewire")), &["--yes"]);
    assert_has(&checks, &["capture: ok 0 pixels", "damage: ok", "input: ok", "cursor: ok its position"]);

    server.move_pointer(3, 4);
    let checks = desktop_checks(server.command(binary("framewire")), &[]);
    assert_has(&checks, &["version: ok", "window: absent"]);
    assert_eq!(server.pointer(), (3, 4));
}

#[test]
fn the_window_is_captured_and_controlled_on_sway_and_on_a_virtual_desktop() {
    let sway = Sway::start(&[(SIZE, "")]);
    let checks = desktop_checks(sway.home.command(binary("framewire")), &["--yes"]);
    assert_has(&checks, &["capture: ok", "damage: ok", "input: ok", "cursor: ok drawn"]);
    let checks =
        desktop_checks(sway.home.command(binary("framewire")), &["--source", "virtual", "--monitors", "2x640x480"]);
    assert_has(&checks, &["capture: ok 0 pixels", "damage: ok", "input: ok", "cursor: ok its position"]);
}

#[test]
fn no_input_is_sent_if_the_window_does_not_fill_a_monitor() {
    // Without a window manager, nothing makes the window full-screen.
    let server = XServer::start(Size::new(1500, 1000));
    server.move_pointer(3, 4);
    assert_has(&desktop_checks(server.command(binary("framewire")), &["--yes"]), &["capture: failed"]);
    assert_eq!(server.pointer(), (3, 4));
}
