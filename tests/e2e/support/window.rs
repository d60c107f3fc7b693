//! `framewire watch`, on an X server of its own.

use framewire_engine::Size;
use framewire_rig::{Process, XServer, binary, wait_until};

pub(crate) struct NativeWindow {
    pub(crate) process: Process,
    _manager: Process,
    pub(crate) server: XServer,
}

impl NativeWindow {
    /// `target` is a link or a recording.
    pub(crate) fn open(target: &str, environment: &[(String, String)]) -> Self {
        Self::on(XServer::start(Size::new(1000, 700)), target, environment)
    }

    pub(crate) fn on(server: XServer, target: &str, environment: &[(String, String)]) -> Self {
        let _manager = server.manage_windows();
        let mut command = server.command(binary("framewire"));
        command.args(["watch", target]).env("LC_ALL", "C.UTF-8").envs(environment.iter().cloned());
        let window = Self { process: Process::start(&mut command), _manager, server };
        window.on_window("windowactivate --sync");
        window
    }

    /// `line` is split at spaces.
    pub(crate) fn xdotool(&self, line: &str) -> String {
        self.server.run("xdotool", &line.split(' ').collect::<Vec<_>>())
    }

    pub(crate) fn on_window(&self, line: &str) -> String {
        self.xdotool(&format!("search --sync --onlyvisible --name framewire {line}"))
    }

    pub(crate) fn title(&self) -> String {
        self.on_window("getwindowname")
    }

    pub(crate) fn take_control(&self) {
        self.xdotool("key t");
        wait_until("control", || self.title().contains("you have control"));
    }
}
