//! A real KWin without a screen, with PipeWire and KDE's portal.

use std::{os::unix::net::UnixStream, process::Command};

use framewire_codec::Size;
use tempfile::TempDir;

use crate::{Process, SessionDir, Share, binary, wait_until};

/// Two monitors of one size, side by side. The portal does not name them.
pub struct KWin {
    /// The portal's frontend comes first, so that it ends first.
    portals: Vec<Process>,
    _processes: (Process, [Process; 2], Process),
    pub home: SessionDir,
}

fn in_kde(mut command: Command) -> Command {
    command.envs([("XDG_CURRENT_DESKTOP", "KDE"), ("QT_QPA_PLATFORM", "wayland"), ("LIBGL_ALWAYS_SOFTWARE", "1")]);
    command
}

impl KWin {
    pub fn start(size: Size) -> Self {
        let (home, bus) = SessionDir::start();
        let pipewire = home.pipewire();
        // The installed program has a file capability, with which it does not start in a container.
        // A copy made in this process could still be open in another test's child, and so be busy.
        assert!(Command::new("cp").arg("/usr/bin/kwin_wayland").arg(home.path("")).status().unwrap().success());
        let mut command = in_kde(home.command(home.path("kwin_wayland")));
        command
            .env_remove("WAYLAND_DISPLAY")
            .envs([("KWIN_COMPOSE", "O2"), ("KWIN_WAYLAND_NO_PERMISSION_CHECKS", "1")]);
        let flags =
            format!("--virtual --no-lockscreen --output-count 2 --width {} --height {}", size.width, size.height);
        let compositor = Process::start(command.args(flags.split(' ')));
        wait_until("KWin", || UnixStream::connect(home.path("wayland-0")).is_ok());
        let mut kwin = Self { portals: Vec::new(), _processes: (compositor, pipewire, bus), home };
        kwin.await_name("org.kde.KWin");
        kwin.start_service("/usr/libexec/xdg-permission-store", "org.freedesktop.impl.portal.PermissionStore");
        let backend = format!("/usr/lib/{}-linux-gnu/libexec/xdg-desktop-portal-kde", std::env::consts::ARCH);
        kwin.start_service(&backend, "org.freedesktop.impl.portal.desktop.kde");
        kwin.start_service("/usr/libexec/xdg-desktop-portal", "org.freedesktop.portal.Desktop");
        kwin
    }

    fn await_name(&self, name: &str) {
        let question = ["--print-reply", "--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.GetNameOwner"];
        let ask = || self.home.command("dbus-send").args(question).arg(format!("string:{name}")).output().unwrap();
        wait_until(name, || ask().status.success());
    }

    fn start_service(&mut self, program: &str, name: &str) {
        self.portals.insert(0, Process::start(&mut in_kde(self.home.command(program))));
        self.await_name(name);
    }

    /// With input, which Plasma 5's portal grants without a dialog.
    pub fn share(&self) -> Share {
        let command = in_kde(self.home.command(binary("framewire")));
        Share::with(command, TempDir::new().unwrap(), ":0", &["--allow", "control,paste"])
    }
}
