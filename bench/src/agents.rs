//! What an agent's calls take, as the official MCP client times them, and what an agent costs while it thinks.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_engine::Size;
use framewire_rig::{Agent, Conditions, Shaper, Share, Stage, XServer};
use framewire_scenes::{Scene, art::Theme};
use serde_json::json;

use crate::client::{percentile_ms, play};

const SIZE: Size = Size::new(1920, 1080);
const SCREENSHOT_TARGET_MS: f64 = 30.0;
/// A shaper that only counts.
const LAN: Conditions = Conditions { rate: 1_000_000_000, round_trip: Duration::ZERO, loss: 0.0 };

struct Bench {
    agent: Agent,
    shaper: Shaper,
    _share: Share,
    stage: Stage,
    desk: XServer,
}

impl Bench {
    fn start(scene: &Scene) -> Self {
        let desk = XServer::start(SIZE);
        let (stage, share) = (Stage::open(&desk, scene), Share::start(&desk.display, &["--allow", "control"]));
        let (shaper, link) = Shaper::before(share.link_for("agent"), LAN);
        let mut agent = Agent::start(&link);
        agent.call("screenshot", json!({}));
        Self { agent, shaper, _share: share, stage, desk }
    }
}

/// Returns the median time in milliseconds, and whether the link and the memory stayed quiet.
fn screenshots(name: &str, scene: &Scene, count: usize) -> (f64, bool) {
    let Bench { agent, shaper, .. } = &mut Bench::start(scene);
    let (before, mut times, mut memory, mut size) = (shaper.carried_to_client(), Vec::new(), Vec::new(), 0);
    for _ in 0..count {
        let shot = agent.call("screenshot", json!({}));
        times.push(Duration::from_secs_f64(shot["ms"].as_f64().unwrap() / 1000.0));
        memory.push(agent.memory() / 1_000_000);
        size = shot["image"].as_str().unwrap().len() * 3 / 4000;
    }
    times.sort();
    let ([median, worst], bytes) =
        ([50, 95].map(|percent| percentile_ms(&times, percent)), (shaper.carried_to_client() - before) / count as u64);
    let [early, late] =
        [&memory[count / 7..2 * count / 7], &memory[6 * count / 7..]].map(|span| *span.iter().max().unwrap());
    println!("{name:22}{count:6}{median:8.1}{worst:8.1}{size:8}{bytes:12}{early:10}{late:9}");
    (median, bytes < 500 && late <= early + 10)
}

fn thinking(film: &Scene) {
    let (Bench { agent, shaper, stage, .. }, is_over) = (&mut Bench::start(film), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                play(film, |step| stage.paint(step, false))
            }
        });
        sleep(Duration::from_secs(2));
        let busy = agent.call("screenshot", json!({}));
        let [first, then] = [5, 30].map(|seconds| {
            let before = shaper.carried_to_client();
            sleep(Duration::from_secs(seconds));
            shaper.carried_to_client() - before
        });
        let back = agent.call("screenshot", json!({}));
        is_over.store(true, Relaxed);
        let [busy, back] = [busy, back].map(|answer| answer["ms"].as_f64().unwrap());
        println!(
            "\nBeside a film, a screenshot takes {busy:.0} ms. The agent is sent {} kB in the next 5 s,",
            first / 1000
        );
        println!("and then {} bytes a second. Its next screenshot takes {back:.0} ms.", then / 30);
    });
}

fn outage(scene: &Scene) -> bool {
    let Bench { agent, desk, .. } = &mut Bench::start(scene);
    let mut time_until = |field: &str, value: &str| {
        let start = Instant::now();
        while agent.attempt("click", json!({ "x": 1, "y": 1, "screenshot": true, "settle_ms": 0 }))[field] != value {
            assert!(start.elapsed() < framewire_rig::PATIENCE, "no call gave {field} {value}");
            sleep(Duration::from_millis(10));
        }
        start.elapsed()
    };
    time_until("applied", "yes");
    desk.process.kill();
    let lost = time_until("code", "device_unavailable");
    sleep(Duration::from_secs(3));
    let _again =
        XServer::on_display(&desk.display, Command::new("Xvfb").args(["-screen", "0", &format!("{SIZE}x24")])).unwrap();
    let back = time_until("applied", "yes");
    println!("With the X server killed, a click says so after {lost:.0?}. It works {back:.0?} after its return.");
    lost < Duration::from_secs(1) && back < Duration::from_secs(2)
}

pub(crate) fn run() -> bool {
    let (text, film) = (Scene::scroll(SIZE, Theme::LIGHT, &[]), Scene::film(SIZE, Size::new(1280, 720), 100));
    println!("still desktop          shots  p50_ms  p95_ms  png_kB  link_bytes  early_MB  late_MB");
    let (text_ms, is_text_quiet) = screenshots("a page of text", &text, 700);
    // This one misses the target for time, as the docs say.
    let (_, is_photo_quiet) = screenshots("windows on a photo", &Scene::drag(SIZE, 1), 140);
    thinking(&film);
    outage(&text) && text_ms < SCREENSHOT_TARGET_MS && is_text_quiet && is_photo_quiet
}
