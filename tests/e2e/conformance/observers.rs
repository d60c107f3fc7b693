//! How the suite observes a desktop: through the engine's viewer, or under Wine through the source itself.

use framewire_engine::{Picture, Rect, View, Viewer, ViewerEvent};
use framewire_rig::{Process, XServer, wait_until};
use framewire_scenes::differing_pixels;
use tempfile::TempDir;

use crate::support::TestViewer;

/// Receives the captured desktop.
pub(super) trait Observer {
    fn monitors(&mut self) -> Vec<(String, Rect)>;

    fn look_at(&mut self, monitor: &str);

    /// Waits for the pixels to arrive without requesting them.
    fn await_picture(&mut self, reference: &Picture);

    /// Waits until the pointer is at this position and has a shape.
    fn await_pointer(&mut self, x: u32, y: u32);
}

impl Observer for TestViewer {
    fn monitors(&mut self) -> Vec<(String, Rect)> {
        self.until(|_, event| matches!(event, ViewerEvent::Watching(_)));
        self.listed()
    }

    fn look_at(&mut self, monitor: &str) {
        self.viewer.set_monitor(Some(monitor));
        self.until(|_, event| matches!(event, ViewerEvent::Watching(watched) if watched.name == monitor));
    }

    fn await_picture(&mut self, reference: &Picture) {
        self.until_showing(reference);
    }

    fn await_pointer(&mut self, x: u32, y: u32) {
        let is_there = |viewer: &Viewer| viewer.pointer() == Some((x, y)) && viewer.pointer_shape().is_some();
        if !is_there(&self.viewer) {
            self.until(|viewer, _| is_there(viewer));
        }
    }
}

pub(super) struct Wine {
    probe: Process,
    folder: TempDir,
    monitor: (String, Rect),
}

impl Wine {
    pub(super) fn start(server: &XServer) -> Self {
        let probe = std::env::var("FRAMEWIRE_PROBE").expect("FRAMEWIRE_PROBE");
        let folder = TempDir::new().unwrap();
        Self {
            probe: Process::start(server.command("wine").arg(probe).current_dir(&folder)),
            folder,
            monitor: Default::default(),
        }
    }

    fn ask(&mut self, question: &str) -> String {
        self.probe.write_line(question);
        self.probe.line()
    }
}

impl Observer for Wine {
    fn monitors(&mut self) -> Vec<(String, Rect)> {
        let monitor = |text: &str| {
            let words: Vec<_> = text.split([' ', 'x']).collect();
            let [x, y, width, height] = [1, 2, 3, 4].map(|at| words[at].parse().unwrap());
            (words[0].into(), Rect::new(x, y, width, height))
        };
        self.ask("monitors").split_terminator(';').map(monitor).collect()
    }

    fn look_at(&mut self, monitor: &str) {
        self.monitor = self.monitors().into_iter().find(|(name, _)| name == monitor).unwrap();
    }

    fn await_picture(&mut self, reference: &Picture) {
        wait_until("the picture", || {
            self.ask(&self.monitor.0.clone());
            let bytes = std::fs::read(self.folder.path().join("picture")).unwrap();
            let pixels: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
            let size = reference.size();
            differing_pixels(View::new(&pixels, size, size.width as usize), reference.view()) == 0
        });
    }

    fn await_pointer(&mut self, x: u32, y: u32) {
        let place = format!("{} {} ", self.monitor.1.x + x, self.monitor.1.y + y);
        wait_until("the pointer", || self.ask("pointer").strip_prefix(&place).is_some_and(|opaque| opaque != "0"));
    }
}
