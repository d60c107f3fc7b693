//! The latency of large updates through a relay that has a slow link on both sides.

use framewire_engine::Size;
use framewire_rig::{LinkConditions, Relay, SceneWindow, Shaper, Share, XServer};
use framewire_scenes::{Font, Scene, differing_pixels};

use crate::{
    client::{Client, percentile_ms, play},
    gate::Gate,
    step_counter::StepCounter,
};

const SIZE: Size = Size::new(1920, 1080);
const STEPS: u32 = 8;
const SLOW_RATE: u64 = 5_000_000;
const FAST_RATE: u64 = 1_000_000_000;
/// A relay that waited for whole updates would about double the latency of one slow link.
const MAX_RATIO: f64 = 1.5;

/// Returns the median latency in ms.
fn measure(scene: &Scene, uplink: u64, downlink: u64, gate: &mut Gate) -> f64 {
    let desktop = XServer::start(SIZE);
    let window = SceneWindow::open(&desktop, scene);
    let relay = Relay::start(&[]);
    let (_uplink, node_link) = Shaper::before(&relay.node_link("desk"), LinkConditions::at(uplink));
    let _share = Share::start(&desktop.display, &["--relay", &node_link]);
    let (shaper, link) = Shaper::before(&relay.token(&["--node", "desk"]), LinkConditions::at(downlink));
    let counter = StepCounter::new(scene);
    let (bytes, seen) = Client::follow(
        &link,
        |viewer| counter.observe(viewer),
        |client| {
            client.await_idle();
            let before = shaper.bytes_to_client();
            play(scene, |step| {
                counter.record_paint();
                window.paint(step, false);
            });
            std::thread::sleep(std::time::Duration::from_secs(1));
            client.await_idle();
            shaper.bytes_to_client() - before
        },
    );
    let mut delays = counter.delays();
    delays.sort();
    let median = percentile_ms(&delays, 50);
    println!(
        "{:>13}{:>15}{:>12}{median:11.0}",
        uplink / 1_000_000,
        downlink / 1_000_000,
        bytes / 1000 / u64::from(STEPS)
    );
    gate.check(differing_pixels(seen.picture.view(), desktop.pixels().view()) == 0, "exact at the end");
    median
}

pub(crate) fn run() -> bool {
    // Each page has other colours, so that none of its glyphs has been sent before.
    let mut scene = Scene::log(SIZE, Font::SUBPIXEL, STEPS);
    for (picture, tint) in scene.pictures.iter_mut().zip(0..).skip(1) {
        for pixel in picture.rows_mut(picture.size().rect()).flatten() {
            *pixel = (*pixel & 0xFF_FFFF) ^ (tint * 0x02_0301);
        }
    }
    let scene = StepCounter::over(Scene { rate: 1, ..scene }, STEPS as usize);
    let mut gate = Gate::default();
    println!("uplink Mbit/s  viewer Mbit/s  kB a step  median ms");
    let one_slow_link = measure(&scene, SLOW_RATE, FAST_RATE, &mut gate);
    let two_slow_links = measure(&scene, SLOW_RATE, SLOW_RATE, &mut gate);
    gate.check(two_slow_links < MAX_RATIO * one_slow_link, format!("two slow links under {MAX_RATIO} times one"));
    gate.passed()
}
