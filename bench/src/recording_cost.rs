//! Two nodes share one desktop at the same time, each with a viewer. One of them is recorded.

use std::time::{Duration, Instant};

use framewire_engine::Size;
use framewire_rig::{Relay, Share, Stage, XServer};
use framewire_scenes::{Scene, art::Theme};
use tempfile::TempDir;

use crate::client::{Client, play};

const SIZE: Size = Size::new(1920, 1080);
const LENGTH: Duration = Duration::from_secs(20);
/// Each with new nodes: two alike differ by up to 5% for as long as they run.
const ROUNDS: usize = 3;
/// Typing brings a seek point only every few minutes, and must pay for its share of them.
const TYPING_LENGTH: Duration = Duration::from_secs(360);
const MOST_ADDED: f64 = 0.1;
/// Of a core. `share` is also the relay, and syncs the file each second, however little the node does.
const WRITER: f64 = 0.0005;

/// Each node's share of a core.
fn watch(stage: &Stage, scene: &Scene, length: Duration, [plain, recorded]: [Share; 2]) -> [f64; 2] {
    let cpu = || [&plain, &recorded].map(|share| share.process.cpu_time());
    let measure = |clients: [&Client; 2]| {
        clients.into_iter().for_each(Client::await_picture);
        // The recorder joins a viewer's lane once that has lasted a little.
        std::thread::sleep(Duration::from_secs(5));
        let (before, start) = (cpu(), Instant::now());
        while start.elapsed() < length {
            play(scene, |step| stage.paint(step, false));
        }
        [0, 1].map(|node| (cpu()[node] - before[node]).div_duration_f64(start.elapsed()))
    };
    Client::follow(
        &plain.link,
        |_| {},
        |first| Client::follow(&recorded.link, |_| {}, |second| measure([first, second])).0,
    )
    .0
}

fn round(scene: &Scene, recorder: &str, length: Duration) -> [f64; 2] {
    let (desk, folder) = (XServer::start(SIZE), TempDir::new().unwrap());
    let stage = Stage::open(&desk, scene);
    let relays = (recorder == "relay").then(|| [&[][..], &["--record"]].map(Relay::start));
    let shares = match &relays {
        Some(relays) => {
            relays.each_ref().map(|relay| Share::start(&desk.display, &["--relay", &relay.node_link("desk")]))
        }
        None => {
            [&[][..], &["--record", folder.path().to_str().unwrap()]].map(|flags| Share::start(&desk.display, flags))
        }
    };
    watch(&stage, scene, length, shares)
}

pub(crate) fn run(only: Option<&str>) -> bool {
    println!("scene   recorded by   cpu_%  recorded_%  added_%");
    let scenes = [
        ("typing", Scene::typing(SIZE, Theme::DARK, 360)),
        ("scroll", Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); 600])),
        ("drag", Scene::drag(SIZE, 600)),
        ("film", Scene::named("film", SIZE).unwrap()),
    ];
    let mut passed = true;
    let chosen = scenes.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
    for ((name, scene), recorder) in chosen.flat_map(|scene| [(scene, "relay"), (scene, "share")]) {
        let (rounds, length) = if *name == "typing" { (1, TYPING_LENGTH) } else { (ROUNDS, LENGTH) };
        let figures: Vec<_> = (0..rounds).map(|_| round(scene, recorder, length)).collect();
        let [plain, recorded] = [0, 1].map(|node| figures.iter().map(|each| each[node]).sum::<f64>() / rounds as f64);
        let added = recorded / plain - 1.0;
        println!("{name:8}{recorder:11}{:8.2}{:12.2}{:9.1}", 100.0 * plain, 100.0 * recorded, 100.0 * added);
        passed &= recorded <= plain * (1.0 + MOST_ADDED) + if recorder == "share" { WRITER } else { 0.0 };
    }
    passed
}
