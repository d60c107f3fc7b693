//! X servers with programs on them.

use std::time::Duration;

use framewire_engine::{Rect, Size};
use framewire_rig::{Form, Process, SceneWindow, XServer, wait_until};
use framewire_scenes::Scene;
use tempfile::TempDir;

/// Odd in both dimensions, and not a multiple of the tile size.
pub(crate) const SIZE: Size = Size::new(1001, 701);

/// Paints a scene at its own pace.
pub(crate) fn play(scene_window: &SceneWindow, scene: &Scene) {
    for step in &scene.steps {
        std::thread::sleep(Duration::from_secs(1) / scene.rate.max(25));
        scene_window.paint(step, false);
    }
}

/// A terminal over a photograph.
pub(crate) struct Desktop {
    _terminal: Process,
    _wallpaper: SceneWindow,
    pub(crate) server: XServer,
}

impl Desktop {
    pub(crate) fn start() -> Self {
        let server = XServer::start(SIZE);
        let wallpaper = SceneWindow::open(&server, &Scene::pan(SIZE, 1));
        let terminal =
            server.launch("xterm", &["-fa", "Monospace", "-fs", "11", "-geometry", "70x24+40+30", "-e", "sh"]);
        server.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "100", "100"]);
        Self { _terminal: terminal, _wallpaper: wallpaper, server }
    }

    /// Types a command into the terminal, and waits until it has run.
    pub(crate) fn type_command(&self, line: &str) {
        let folder = TempDir::new().unwrap();
        let done = folder.path().join("done");
        self.server.run("xdotool", &["type", "--delay", "3", &format!("{line}; touch {}\n", done.display())]);
        wait_until("the typed command to run", || done.exists());
    }
}

/// A form that has the keyboard, under a window manager.
pub(crate) struct FormDesktop {
    pub(crate) form: Form,
    _manager: Process,
    pub(crate) server: XServer,
}

impl FormDesktop {
    pub(crate) const SIZE: Size = Size::new(800, 500);
    pub(crate) fn start() -> Self {
        Self::on(XServer::start(Self::SIZE), Self::SIZE.rect())
    }

    pub(crate) fn on(server: XServer, monitor: Rect) -> Self {
        let _manager = server.manage_windows();
        let form = Form::open(server.command(Form::PYTHON), monitor);
        form.await_value("active", true);
        Self { form, _manager, server }
    }
}
