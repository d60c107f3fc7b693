//! An hour of three desktops, recorded by a relay in real time: its size, and seeks in it and in its first tenth.

use std::{
    path::Path,
    process::Command,
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use framewire_engine::{Recording, Size};
use framewire_rig::{BrowserDriver, Host, Process, Relay, Share, Stage, XServer, wait_until};
use framewire_scenes::Scene;
use framewire_transport::recording::Reader;
use serde_json::json;

use crate::client::{percentile_ms, play};

const SIZE: Size = Size::new(1920, 1080);
const NAMES: [&str; 3] = ["typing", "browsing", "still"];
const SEEKS: usize = 100;
const SEEK_TARGET_MS: f64 = 500.0;
/// Peak memory differs by less than this between two runs of the same seeks.
const MEMORY_NOISE: f64 = 1.1;

/// Random words into xterm, five keys a second. It scrolls from the first line on, so each minute is the same work.
fn keep_typing(desk: &XServer, end: Instant) {
    let program = "seq 40; cat >/dev/null";
    let _terminal =
        desk.launch("xterm", &["-fa", "Monospace", "-fs", "12", "-geometry", "120x40+100+80", "-e", program]);
    desk.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "900", "700"]);
    let mut dice = fastrand::Rng::with_seed(1);
    while Instant::now() < end {
        let line: String = (0..49).map(|_| if dice.u8(..6) == 0 { ' ' } else { dice.lowercase() }).collect();
        // It waits half of this after each press and each release.
        desk.run("xdotool", &["type", "--delay", "400", &format!("{line}\n")]);
    }
}

/// A new page each half minute, scrolled by 600 pixels every five seconds.
fn keep_browsing(desk: &XServer, end: Instant) {
    let mut _shown = None;
    for seed in (1..).take_while(|_| Instant::now() < end) {
        let (start, page) = (Instant::now(), Scene::article(SIZE, seed, 75));
        let stage = _shown.insert(Stage::open(desk, &page));
        for (burst, steps) in (1..).zip(page.steps.chunks(15).chain([&[][..]])) {
            sleep((start + burst * Duration::from_secs(5)).saturating_duration_since(Instant::now()));
            play(&Scene { pictures: Vec::new(), steps: steps.into(), rate: page.rate }, |step| {
                stage.paint(step, false)
            });
        }
    }
}

fn record(relay: &Relay, length: Duration) {
    let desks = NAMES.map(|_| XServer::start(SIZE));
    let _opening = desks.each_ref().map(|desk| Stage::open(desk, &Scene::drag(SIZE, 1)));
    let mut shares = [0, 1, 2].map(|at| Share::start(&desks[at].display, &["--relay", &relay.node_link(NAMES[at])]));
    let end = Instant::now() + length;
    scope(|scope| {
        scope.spawn(|| keep_typing(&desks[0], end));
        scope.spawn(|| keep_browsing(&desks[1], end));
        sleep(length);
        shares.iter_mut().for_each(|share| _ = share.process.interrupt());
    });
}

/// Seeded, as parts of the whole.
fn places() -> impl Iterator<Item = f64> {
    let mut dice = fastrand::Rng::with_seed(1);
    (0..SEEKS).map(move |_| dice.f64())
}

/// Runs in a process of its own, whose memory is read. Each seek opens the file anew, as `export --at` does.
pub(crate) fn seek_here(file: &Path) -> bool {
    let seek = |place: f64| {
        let (start, mut recording) = (Instant::now(), Recording::open(file, None).unwrap());
        recording.seek(recording.duration().mul_f64(place)).unwrap();
        assert!(recording.picture().size() == SIZE && recording.gap().is_none());
        start.elapsed().as_secs_f64()
    };
    println!("{}", json!(places().map(seek).collect::<Vec<_>>()));
    std::io::stdin().lines().next();
    true
}

/// Each seek's seconds, and the peak memory.
fn in_engine(file: &Path) -> (Vec<f64>, u64) {
    let process = Process::start(Command::new(std::env::current_exe().unwrap()).arg("seek").arg(file));
    (serde_json::from_str(&process.line()).unwrap(), process.peak_memory())
}

fn in_chromium(link: &str) -> (Vec<f64>, u64) {
    let browser = BrowserDriver::start(&Host::default(), &["chromium"]);
    let tab = browser.ask(json!(["open", link, { "width": 1920, "height": 1080 }]));
    wait_until("the player", || browser.ask(json!(["evaluate", tab, "view.moment.view.phase"])) == "live");
    let seek = |place: f64| {
        let script = format!(
            "new Promise((done) => {{
                const start = performance.now();
                view.seek({place} * view.duration);
                view.addEventListener('statechange', () => view.isSeeking || done((performance.now() - start) / 1000));
            }})"
        );
        browser.ask(json!(["evaluate", tab, script])).as_f64().unwrap()
    };
    (places().map(seek).collect(), browser.peak_tab_memory())
}

/// Returns, for the engine and for Chromium, the longest seek in milliseconds and the memory.
fn seek_in(name: &str, file: &Path, link: &str) -> [(f64, f64); 2] {
    let outline = Reader::open(file, name).and_then(|mut reader| reader.outline()).unwrap();
    let (minutes, megabytes) = (f64::from(outline.duration) / 60_000.0, file.metadata().unwrap().len() as f64 / 1e6);
    [("engine", in_engine(file)), ("Chromium", in_chromium(link))].map(|(player, (times, memory))| {
        let mut times: Vec<_> = times.into_iter().map(Duration::from_secs_f64).collect();
        times.sort();
        let ([median, longest], memory) =
            ([50, 100].map(|percent| percentile_ms(&times, percent)), memory as f64 / 1e6);
        let points = outline.seek_points.len();
        println!("{name:9}{minutes:8.1}{megabytes:9.2}{points:12}  {player:9}{median:7.0}{longest:8.0}{memory:11.0}");
        (longest, memory)
    })
}

pub(crate) fn run(minutes: u64) -> bool {
    let (mut relay, length) = (Relay::start(&["--record"]), Duration::from_secs(60 * minutes));
    record(&relay, length);
    relay.process.terminate();
    let relay = relay.again(&[]);
    println!("desktop   minutes  file_MB seek_points  player    p50_ms  max_ms  memory_MB");
    let passed = NAMES.map(|name| {
        let listed = relay.ask(&["recordings", "--node", name]);
        let (first, later) = listed["recordings"].as_array().unwrap().split_first().unwrap();
        for each in later {
            println!("{name} rolled over into a file of {} ms and {} bytes", each["duration"], each["bytes"]);
        }
        let file = Path::new(first["file"].as_str().unwrap());
        let link =
            format!("{}&recording={}", relay.token(&["--node", name, "--replay"]), first["id"].as_str().unwrap());
        let whole = seek_in(name, file, &link);
        let cut = std::fs::File::options().write(true).open(file).unwrap();
        while Recording::open(file, None).unwrap().duration() > length / 10 {
            cut.set_len(cut.metadata().unwrap().len() - (cut.metadata().unwrap().len() / 500).min(100_000)).unwrap();
        }
        whole
            .into_iter()
            .zip(seek_in(name, file, &link))
            .all(|((longest, memory), (_, tenth))| longest < SEEK_TARGET_MS && memory <= tenth * MEMORY_NOISE)
    });
    passed == [true; 3]
}
