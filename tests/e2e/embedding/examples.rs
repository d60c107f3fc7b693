//! The engine's examples, against a relay.

use std::process::Command;

use framewire_rig::{Process, Relay, binary};

use crate::support::{Desktop, assert_exact, snapshot};

#[test]
fn share_shares_the_desktop_that_it_runs_on() {
    let relay = Relay::start(&[]);
    let desktop = Desktop::start();
    let mut command = Command::new(binary("examples/share"));
    command.env("DISPLAY", &desktop.server.display).env_remove("WAYLAND_DISPLAY");
    let share = Process::start(command.env("FRAMEWIRE_NODE_LINK", relay.node_link("desk")));
    let link = share.line();
    assert_exact(&desktop.server, || snapshot(&link));
}

#[test]
fn drive_draws_on_framebuffer_and_reads_its_ink_back() {
    let relay = Relay::start(&[]);
    let pad =
        Process::start(Command::new(binary("examples/framebuffer")).env("FRAMEWIRE_NODE_LINK", relay.node_link("pad")));
    let mut drive = Process::start(Command::new(binary("examples/drive")).arg(pad.line()));
    assert_eq!(drive.line(), "800x480 #FFD040");
    assert!(drive.wait().success());
}
