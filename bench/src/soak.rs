//! Checks that the resources of a node, a relay and a browser tab stay flat while viewers come and go.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use framewire_codec::Size;
use framewire_engine::{Input, PresetName, Viewer, ViewerOptions};
use framewire_rig::{BrowserDriver, Host, Relay, SceneWindow, Share, Usage, XServer};
use framewire_scenes::Scene;
use serde_json::json;

use crate::{
    client::{Client, play, runtime},
    step_counter::StepCounter,
};

const SIZE: Size = Size::new(1280, 720);
const RATE: u32 = 15;
const SCENES: [&str; 4] = ["typing", "scroll", "film", "drag"];
/// The steps of each scene, so that every minute has the same work.
const STEPS: usize = 60 * RATE as usize / SCENES.len();

/// Each column's heading, and the growth that it is allowed on top of 10%.
const COLUMNS: [(&str, f64); 11] = [
    ("node MB", 5.0),
    ("files", 4.0),
    ("threads", 2.0),
    ("relay MB", 2.0),
    ("files", 2.0),
    ("threads", 1.0),
    ("tab MB", 10.0),
    ("files", 4.0),
    ("threads", 2.0),
    ("tab ms", 5.0),
    ("viewer ms", 2.0),
];

/// Concatenates the scenes.
fn combined_scene() -> Scene {
    let mut all = Scene { pictures: Vec::new(), steps: Vec::new(), rate: RATE };
    for scene in SCENES.map(|name| Scene::named(name, SIZE).unwrap()) {
        let opening = vec![framewire_scenes::Blit { picture: 0, from: SIZE.rect(), to: SIZE.rect() }];
        let steps = scene.steps.iter().chain(scene.steps.iter().rev()).cycle();
        for mut step in [&opening].into_iter().chain(steps).take(STEPS).cloned() {
            for blit in &mut step {
                blit.picture += all.pictures.len();
            }
            all.steps.push(step);
        }
        all.pictures.extend(scene.pictures);
    }
    all
}

/// Watches for up to 4 s, at any preset and on either transport. Some viewers take control, and some never close.
async fn visit(link: &str, rng: &mut Rng) {
    let mut options = ViewerOptions::default();
    let transport = ["", "&transport=websocket"][rng.usize(..2)];
    options.preset = rng.choice([None, None, Some(PresetName::Sharp), Some(PresetName::Steady)]).flatten();
    let mut viewer = Viewer::connect(format!("{link}{transport}").parse().unwrap(), options).await.unwrap();
    let stay = Duration::from_millis(rng.u64(..4000));
    let mut wants_control = rng.bool();
    let watch = async {
        loop {
            viewer.next_event().await.unwrap();
            if viewer.control().allowed.control && wants_control {
                wants_control = false;
                viewer.request_control(framewire_engine::ControlRequest::Take);
                viewer.send_input(&[Input::Move { monitor: 0, x: rng.u32(..SIZE.width), y: 300 }]);
            }
        }
    };
    _ = tokio::time::timeout(stay, watch).await;
    if rng.bool() {
        viewer.close().await;
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the medians of each minute, and returns whether the last sixth of the run stayed near the first.
fn report(minutes: &[Vec<f64>]) -> bool {
    let print = |name: &str, row: &[f64]| {
        println!("{name:>7}{}", row.iter().map(|value| format!("{value:>10.1}")).collect::<String>());
    };
    let medians = |rows: &[Vec<f64>]| -> Vec<_> {
        (0..COLUMNS.len()).map(|column| median(rows.iter().map(|row| row[column]))).collect()
    };
    println!(" minute{}", COLUMNS.map(|(name, _)| format!("{name:>10}")).concat());
    for (row, minute) in minutes.iter().zip(1..) {
        print(&minute.to_string(), row);
    }
    let sixth = minutes.len() / 6;
    let early = medians(&minutes[..sixth]);
    let late = medians(&minutes[minutes.len() - sixth..]);
    print("early", &early);
    print("late", &late);
    COLUMNS.iter().zip(early).zip(late).all(|(((_, slack), early), late)| late <= 1.1 * early + slack)
}

pub(crate) fn run(minutes: u32) -> bool {
    let combined_scene = combined_scene();
    let steps =
        combined_scene.steps.iter().cycle().take(minutes as usize * combined_scene.steps.len()).cloned().collect();
    let scene = Scene { steps, ..combined_scene };
    let count = scene.steps.len();
    let scene = StepCounter::over(scene, count);
    let server = XServer::start(SIZE);
    let relay = Relay::start(&["--record", "true"]);
    let window = SceneWindow::open(&server, &scene);
    let counter = StepCounter::new(&scene);
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    let browser = BrowserDriver::start(&Host::default(), &["chromium"]);
    let link = share.link_for("control");
    browser.ask(json!(["open", share.link, { "width": 1280, "height": 800 }]));
    let is_over = AtomicBool::new(false);
    let mut samples = vec![Vec::new(); minutes as usize];
    let sample = || {
        let tab = browser.tabs().into_iter().map(Usage::of).max_by_key(|usage| usage.threads).unwrap();
        let usages = [Usage::of(share.process.id()), Usage::of(relay.process.id()), tab];
        let figures = usages.map(|usage| [usage.memory as f64 / 1e6, usage.descriptors as f64, usage.threads as f64]);
        let stats = browser.ask(json!(["evaluate", 0, "document.getElementById('view').stats()"]));
        [figures.as_flattened(), &[stats["delayMs"].as_f64().unwrap_or(f64::NAN)]].concat()
    };
    let visitors = |seed| {
        let mut rng = Rng::with_seed(seed);
        let runtime = runtime();
        let mut visits = 0;
        loop {
            runtime.block_on(visit(link, &mut rng));
            if is_over.load(Ordering::Relaxed) {
                return visits;
            }
            visits += 1;
        }
    };
    let watch = |client: &Client| {
        client.await_picture();
        let visits = scope(|scope| {
            let visitors = [1, 2].map(|seed| scope.spawn(move || visitors(seed)));
            scope.spawn(|| {
                play(&scene, |step| {
                    counter.record_paint();
                    window.paint(step, false);
                });
                is_over.store(true, Ordering::Relaxed);
            });
            let start = Instant::now();
            while let Some(minute) = samples.get_mut(start.elapsed().as_secs() as usize / 60) {
                sleep(Duration::from_secs(3));
                minute.push(sample());
            }
            visitors.map(|visitor| visitor.join().unwrap()).iter().sum::<usize>()
        });
        client.await_idle();
        visits
    };
    let (visits, _) = Client::follow(&share.link, |viewer| counter.observe(viewer), watch);
    println!("{visits} viewers came and went.");
    let delays = counter.delays();
    let rows = samples.iter().zip(delays.chunks(count / minutes as usize)).map(|(samples, delays)| {
        let columns =
            (0..COLUMNS.len() - 1).map(|column| median(samples.iter().map(|sample: &Vec<f64>| sample[column])));
        columns.chain([median(delays.iter().map(|delay| delay.as_secs_f64() * 1000.0))]).collect()
    });
    report(&rows.collect::<Vec<_>>())
}
