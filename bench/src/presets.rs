//! The bandwidth of each preset on each scene.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_engine::{PresetName, Size};
use framewire_protocol::Role;
use framewire_rig::{SceneWindow, Share, XServer, load, wait_until};
use framewire_scenes::{Scene, art::Theme};
use framewire_transport::Sender;
use tokio::runtime::Runtime;

use crate::{
    client::{background_runtime, play},
    gate::Gate,
};

const SIZE: Size = Size::new(1920, 1080);

/// Totals since a viewer connected.
#[derive(Clone, Copy)]
struct Traffic {
    bytes: u64,
    updates: usize,
}

/// A viewer that is pinned to one preset, and counts updates without decoding them.
struct CountingViewer {
    sender: Sender,
    updates: Arc<AtomicUsize>,
}

impl CountingViewer {
    fn start(runtime: &Runtime, link: &str, preset: PresetName) -> Self {
        let connection = runtime.block_on(load::join(link, Role::Viewer)).unwrap();
        let updates = Arc::new(AtomicUsize::new(0));
        let viewer = Self { sender: connection.sender().clone(), updates: updates.clone() };
        runtime.spawn(load::watch(connection, preset.as_str(), move |_| {
            updates.fetch_add(1, Relaxed);
        }));
        viewer
    }

    fn traffic(&self) -> Traffic {
        Traffic { bytes: self.sender.traffic().received, updates: self.updates.load(Relaxed) }
    }
}

fn measure(name: &str, scene: &Scene, gate: &mut Gate) {
    let server = XServer::start(SIZE);
    let runtime = background_runtime();
    let window = SceneWindow::open(&server, scene);
    let share = Share::start(&server.display, &[]);
    let viewers = PresetName::ALL.map(|preset| CountingViewer::start(&runtime, &share.link, preset));
    let traffic = || viewers.each_ref().map(CountingViewer::traffic);
    wait_until("the opening screen to settle", || {
        let before = traffic().map(|traffic| traffic.updates);
        sleep(Duration::from_secs(3));
        !before.contains(&0) && before == traffic().map(|traffic| traffic.updates)
    });

    let before = traffic();
    let start = Instant::now();
    play(scene, |step| window.paint(step, false));
    let seconds = start.elapsed().as_secs_f64();
    let after = traffic();

    let bytes = |index: usize| after[index].bytes - before[index].bytes;
    for (index, preset) in PresetName::ALL.into_iter().enumerate().rev() {
        let first_kilobytes = before[index].bytes as f64 / 1000.0;
        let kilobits = bytes(index) as f64 / 125.0 / seconds;
        let updates = (after[index].updates - before[index].updates) as f64 / seconds;
        println!("{name:8}{preset:8}{first_kilobytes:9.0}{kilobits:10.0}{updates:11.1}");
    }
    // The presets are listed from the lowest up.
    for (index, pair) in PresetName::ALL.windows(2).enumerate() {
        gate.check(bytes(index) < bytes(index + 1), format!("{name}: fewer bytes at {} than at {}", pair[0], pair[1]));
    }
}

/// Returns whether each step down sent fewer bytes, on every scene.
pub(crate) fn run() -> bool {
    let scenes = [
        ("typing", Scene::typing(SIZE, Theme::DARK, 120)),
        ("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 300])),
        ("drag", Scene::drag(SIZE, 300)),
        ("switch", Scene::switch(SIZE, 20)),
        ("film", Scene::film(SIZE, Size::new(1280, 720), 250)),
    ];
    println!("scene   preset   first_kB    kbit/s  updates/s");
    let mut gate = Gate::default();
    for (name, scene) in scenes {
        measure(name, &scene, &mut gate);
    }
    gate.passed()
}
