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
    growth::{Column, NODE, RELAY, TAB, figures, median, medians, report},
    step_counter::StepCounter,
};

const SIZE: Size = Size::new(1280, 720);
const RATE: u32 = 15;
const SCENES: [&str; 4] = ["typing", "scroll", "film", "drag"];
/// The steps of each scene, so that every minute has the same work.
const STEPS: usize = 60 * RATE as usize / SCENES.len();

const LATENCIES: [Column; 2] = [("tab ms", 5.0), ("viewer ms", 2.0)];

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
        let stats = browser.ask(json!(["evaluate", 0, "document.getElementById('view').stats()"]));
        [usages.map(figures).as_flattened(), &[stats["delayMs"].as_f64().unwrap_or(f64::NAN)]].concat()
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
        [medians(samples), vec![median(delays.iter().map(|delay| delay.as_secs_f64() * 1000.0))]].concat()
    });
    report(&[&NODE[..], &RELAY, &TAB, &LATENCIES].concat(), &rows.collect::<Vec<_>>())
}
