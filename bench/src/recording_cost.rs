//! The CPU that recording adds. Two nodes share one desktop at once, each with a viewer, and one node is recorded.

use std::time::{Duration, Instant};

use framewire_engine::Size;
use framewire_rig::{Relay, SceneWindow, Share, XServer};
use framewire_scenes::{Scene, art::Theme};
use tempfile::TempDir;

use crate::{
    client::{Client, play},
    gate::Gate,
};

const SIZE: Size = Size::new(1920, 1080);
const DURATION: Duration = Duration::from_secs(20);
/// Each round starts new nodes, because two identical nodes differ by up to 5% for as long as they run.
const ROUNDS: usize = 3;
/// Typing writes a seek point only every few minutes, and the measurement must include that cost.
const TYPING_DURATION: Duration = Duration::from_secs(360);
const MAX_OVERHEAD: f64 = 0.1;

/// Returns the share of a core that the plain and the recorded node take.
fn watch(window: &SceneWindow, scene: &Scene, length: Duration, [plain, recorded]: [Share; 2]) -> [f64; 2] {
    let cpu = || [&plain, &recorded].map(|share| share.process.cpu_time());
    let measure = |clients: [&Client; 2]| {
        for client in clients {
            client.await_picture();
        }
        // The recorder joins a viewer's lane only after the lane has been open for a while.
        std::thread::sleep(Duration::from_secs(5));
        let before = cpu();
        let start = Instant::now();
        while start.elapsed() < length {
            play(scene, |step| window.paint(step, false));
        }
        [0, 1].map(|node| (cpu()[node] - before[node]).div_duration_f64(start.elapsed()))
    };
    let with_second_viewer =
        |first: &Client| Client::follow(&recorded.link, |_| {}, |second| measure([first, second])).0;
    Client::follow(&plain.link, |_| {}, with_second_viewer).0
}

fn round(scene: &Scene, recorder: &str, length: Duration) -> [f64; 2] {
    let desktop = XServer::start(SIZE);
    let folder = TempDir::new().unwrap();
    let window = SceneWindow::open(&desktop, scene);
    let relays = if recorder == "relay" { Some([Relay::start(&[]), Relay::start(&["--record"])]) } else { None };
    let shares = match &relays {
        Some(relays) => {
            relays.each_ref().map(|relay| Share::start(&desktop.display, &["--relay", &relay.node_link("desk")]))
        }
        None => {
            [&[][..], &["--record", folder.path().to_str().unwrap()]].map(|flags| Share::start(&desktop.display, flags))
        }
    };
    watch(&window, scene, length, shares)
}

pub(crate) fn run(only: Option<&str>) -> bool {
    println!("scene   recorded by   cpu_%  recorded_%  added_%");
    let scenes = [
        ("typing", Scene::typing(SIZE, Theme::DARK, 360)),
        ("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 600])),
        ("drag", Scene::drag(SIZE, 600)),
        ("film", Scene::named("film", SIZE).unwrap()),
    ];
    let mut gate = Gate::default();
    let chosen = scenes.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
    for ((name, scene), recorder) in chosen.flat_map(|scene| [(scene, "relay"), (scene, "share")]) {
        let (rounds, length) = if *name == "typing" { (1, TYPING_DURATION) } else { (ROUNDS, DURATION) };
        let figures: Vec<_> = (0..rounds).map(|_| round(scene, recorder, length)).collect();
        let [plain, recorded] = [0, 1].map(|node| figures.iter().map(|each| each[node]).sum::<f64>() / rounds as f64);
        let added = recorded / plain - 1.0;
        println!("{name:8}{recorder:11}{:8.2}{:12.2}{:9.1}", 100.0 * plain, 100.0 * recorded, 100.0 * added);
        gate.check(
            added <= MAX_OVERHEAD,
            format!("{name}, recorded by {recorder}: at most {}% more CPU", 100.0 * MAX_OVERHEAD),
        );
    }
    gate.passed()
}
