//! A real sway without a screen.

use std::{
    os::unix::{
        fs::{chown, symlink},
        net::UnixStream,
        process::CommandExt,
    },
    process::Command,
};

use framewire_codec::Size;
use tempfile::TempDir;

use crate::{Process, SessionDir, Share, binary, wait_for, wait_until};

/// sway refuses to run as root.
const NOBODY: u32 = 65534;

/// The monitors are `HEADLESS-1`, `HEADLESS-2` and so on.
pub struct Sway {
    pub compositor: Option<Process>,
    outputs: usize,
    _bus: Process,
    pub home: SessionDir,
}

impl Sway {
    /// Each monitor has a mode, and further settings in sway's syntax, such as `position 0 0 transform 90`.
    pub fn start(monitors: &[(Size, &str)]) -> Self {
        let (home, bus) = SessionDir::start();
        let mut config = String::from("xwayland disable\nswaybg_command -\ndefault_border none\n");
        for ((size, settings), number) in monitors.iter().zip(1..) {
            config += &format!("output HEADLESS-{number} mode {size} {settings}\n");
        }
        std::fs::write(home.path("sway.conf"), config).unwrap();
        chown(home.path(""), Some(NOBODY), None).unwrap();
        // sway never takes the first name, which the session's other programs use.
        symlink("wayland-1", home.path("wayland-0")).unwrap();
        let mut sway = Self { compositor: None, outputs: monitors.len(), _bus: bus, home };
        sway.start_compositor();
        sway
    }

    pub fn start_compositor(&mut self) {
        let mut command = self.home.command("sway");
        command.uid(NOBODY).gid(NOBODY).env_remove("WAYLAND_DISPLAY").env("SWAYSOCK", self.home.path("sway.sock"));
        command.envs([("WLR_BACKENDS", "headless"), ("WLR_RENDERER", "pixman"), ("WLR_LIBINPUT_NO_DEVICES", "1")]);
        command.env("WLR_HEADLESS_OUTPUTS", self.outputs.to_string());
        self.compositor = Some(Process::start(command.arg("--config").arg(self.home.path("sway.conf"))));
        wait_until("sway", || UnixStream::connect(self.home.path("wayland-0")).is_ok());
        wait_for("sway's control socket", || UnixStream::connect(self.home.path("sway.sock")).ok());
        self.run("nop");
    }

    /// Runs a command of sway's.
    pub fn run(&self, command: &str) {
        let output = Command::new("swaymsg").arg("-s").arg(self.home.path("sway.sock")).arg(command).output().unwrap();
        assert!(output.status.success(), "{command}: {output:?}");
    }

    /// DISPLAY is set, as XWayland would.
    pub fn share(&self, arguments: &[&str]) -> Share {
        Share::with(self.home.command(binary("framewire")), TempDir::new().unwrap(), ":0", arguments)
    }
}
