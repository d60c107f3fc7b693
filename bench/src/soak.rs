//! Whether what a node, a relay and a browser tab hold stays flat, while viewers come and go.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use framewire_codec::Size;
use framewire_engine::{Input, PresetName, Viewer, ViewerOptions};
use framewire_rig::{BrowserDriver, Host, Relay, Share, Stage, Usage, XServer};
use framewire_scenes::Scene;
use serde_json::json;

use crate::{
    client::{Client, play, runtime},
    counter::Counter,
};

const SIZE: Size = Size::new(1280, 720);
const RATE: u32 = 15;
const SCENES: [&str; 4] = ["typing", "scroll", "film", "drag"];
/// Of each scene, so that every minute has the same work.
const STEPS: usize = 60 * RATE as usize / SCENES.len();

/// Each with how much it may grow besides a tenth.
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

/// The scenes one after another, in one.
fn medley() -> Scene {
    let mut all = Scene { pictures: Vec::new(), steps: Vec::new(), rate: RATE };
    for scene in SCENES.map(|name| Scene::named(name, SIZE).unwrap()) {
        let opening = vec![framewire_scenes::Blit { picture: 0, from: SIZE.rect(), to: SIZE.rect() }];
        let steps = scene.steps.iter().chain(scene.steps.iter().rev()).cycle();
        for mut step in [&opening].into_iter().chain(steps).take(STEPS).cloned() {
            step.iter_mut().for_each(|blit| blit.picture += all.pictures.len());
            all.steps.push(step);
        }
        all.pictures.extend(scene.pictures);
    }
    all
}

/// Stays for up to 4 s, at any preset and on either transport. Some take control, and some leave without a word.
async fn visit(link: &str, dice: &mut Rng) {
    let (mut options, transport) = (ViewerOptions::default(), ["", "&transport=websocket"][dice.usize(..2)]);
    options.preset = dice.choice([None, None, Some(PresetName::Sharp), Some(PresetName::Steady)]).flatten();
    let mut viewer = Viewer::connect(format!("{link}{transport}").parse().unwrap(), options).await.unwrap();
    let (stay, mut wants_control) = (Duration::from_millis(dice.u64(..4000)), dice.bool());
    let watch = async {
        loop {
            viewer.next_event().await.unwrap();
            if viewer.control().allowed.control && std::mem::take(&mut wants_control) {
                viewer.request_control(framewire_engine::ControlRequest::Take);
                viewer.send_input(&[Input::Move { monitor: 0, x: dice.u32(..SIZE.width), y: 300 }]);
            }
        }
    };
    _ = tokio::time::timeout(stay, watch).await;
    if dice.bool() {
        viewer.close().await;
    }
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the medians of each minute, and holds the last sixth to the first.
fn judge(minutes: &[Vec<f64>]) -> bool {
    let print = |name: &str, row: &[f64]| {
        println!("{name:>7}{}", row.iter().map(|value| format!("{value:>10.1}")).collect::<String>());
    };
    let medians = |rows: &[Vec<f64>]| -> Vec<_> {
        (0..COLUMNS.len()).map(|column| median(rows.iter().map(|row| row[column]))).collect()
    };
    println!(" minute{}", COLUMNS.map(|(name, _)| format!("{name:>10}")).concat());
    minutes.iter().zip(1..).for_each(|(row, minute)| print(&minute.to_string(), row));
    let sixth = minutes.len() / 6;
    let (early, late) = (medians(&minutes[..sixth]), medians(&minutes[minutes.len() - sixth..]));
    print("early", &early);
    print("late", &late);
    COLUMNS.iter().zip(early).zip(late).all(|(((_, slack), early), late)| late <= 1.1 * early + slack)
}

pub(crate) fn run(minutes: u32) -> bool {
    let medley = medley();
    let steps = medley.steps.iter().cycle().take(minutes as usize * medley.steps.len()).cloned().collect();
    let scene = Scene { steps, ..medley };
    let count = scene.steps.len();
    let scene = Counter::over(scene, count);
    let (server, relay) = (XServer::start(SIZE), Relay::start(&["--record", "true"]));
    let (stage, counter) = (Stage::open(&server, &scene), Counter::new(&scene));
    let share = Share::start(&server.display, &["--relay", &relay.node_link("desk"), "--allow", "control"]);
    let (browser, link) = (BrowserDriver::start(&Host::default(), &["chromium"]), share.link_for("control"));
    browser.ask(json!(["open", share.link, { "width": 1280, "height": 800 }]));
    let (is_over, mut samples) = (AtomicBool::new(false), vec![Vec::new(); minutes as usize]);
    let sample = || {
        let tab = browser.tabs().into_iter().map(Usage::of).max_by_key(|usage| usage.threads).unwrap();
        let usages = [Usage::of(share.process.id()), Usage::of(relay.process.id()), tab];
        let figures = usages.map(|usage| [usage.memory as f64 / 1e6, usage.descriptors as f64, usage.threads as f64]);
        let stats = browser.ask(json!(["evaluate", 0, "document.getElementById('view').stats()"]));
        [figures.as_flattened(), &[stats["delayMs"].as_f64().unwrap_or(f64::NAN)]].concat()
    };
    let visitors = |seed| {
        let (mut dice, runtime) = (Rng::with_seed(seed), runtime());
        let visits = std::iter::repeat_with(|| runtime.block_on(visit(link, &mut dice)));
        visits.take_while(|()| !is_over.load(Ordering::Relaxed)).count()
    };
    let watch = |client: &Client| {
        client.await_picture();
        let visits = scope(|scope| {
            let visitors = [1, 2].map(|seed| scope.spawn(move || visitors(seed)));
            scope.spawn(|| {
                play(&scene, |step| _ = (counter.painting(), stage.paint(step, false)));
                is_over.store(true, Ordering::Relaxed);
            });
            let start = Instant::now();
            while let Some(minute) = samples.get_mut(start.elapsed().as_secs() as usize / 60) {
                sleep(Duration::from_secs(3));
                minute.push(sample());
            }
            visitors.map(|visitor| visitor.join().unwrap()).iter().sum::<usize>()
        });
        client.await_rest();
        visits
    };
    let (visits, _) = Client::follow(&share.link, |viewer| counter.look(viewer), watch);
    println!("{visits} viewers came and went.");
    let delays = counter.delays();
    let rows = samples.iter().zip(delays.chunks(count / minutes as usize)).map(|(samples, delays)| {
        let columns =
            (0..COLUMNS.len() - 1).map(|column| median(samples.iter().map(|sample: &Vec<f64>| sample[column])));
        columns.chain([median(delays.iter().map(|delay| delay.as_secs_f64() * 1000.0))]).collect()
    });
    judge(&rows.collect::<Vec<_>>())
}
