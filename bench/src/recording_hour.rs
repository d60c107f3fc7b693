//! An hour of three desktops, recorded by a relay in real time: its size, and seeks in it and in its first tenth.

use std::{
    path::Path,
    process::Command,
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use framewire_engine::{Recording, Size};
use framewire_recording::Reader;
use framewire_rig::{BrowserDriver, Host, Process, Relay, SceneWindow, Share, XServer, wait_until};
use framewire_scenes::Scene;
use serde_json::json;

use crate::{
    client::{percentile_ms, play},
    gate::Gate,
};

const SIZE: Size = Size::new(1920, 1080);
const NAMES: [&str; 3] = ["typing", "browsing", "still"];
const SEEKS: usize = 100;
const SEEK_TARGET_MS: f64 = 500.0;
/// Peak memory differs by less than this between two runs of the same seeks.
const MEMORY_NOISE: f64 = 1.1;

/// Types random words into xterm, five keys a second. The terminal starts full, so it scrolls and each minute is alike.
fn keep_typing(desktop: &XServer, end: Instant) {
    let program = "seq 40; cat >/dev/null";
    let _terminal =
        desktop.launch("xterm", &["-fa", "Monospace", "-fs", "12", "-geometry", "120x40+100+80", "-e", program]);
    desktop.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "900", "700"]);
    let mut rng = fastrand::Rng::with_seed(1);
    while Instant::now() < end {
        let line: String = (0..49).map(|_| if rng.u8(..6) == 0 { ' ' } else { rng.lowercase() }).collect();
        // xdotool waits half of the delay after each press and each release.
        desktop.run("xdotool", &["type", "--delay", "400", &format!("{line}\n")]);
    }
}

/// A new page each half minute, scrolled by 600 pixels every five seconds.
fn keep_browsing(desktop: &XServer, end: Instant) {
    let mut _shown = None;
    for seed in (1..).take_while(|_| Instant::now() < end) {
        let start = Instant::now();
        let page = Scene::article(SIZE, seed, 75);
        let window = _shown.insert(SceneWindow::open(desktop, &page));
        for (burst, steps) in (1..).zip(page.steps.chunks(15).chain([&[][..]])) {
            sleep((start + burst * Duration::from_secs(5)).saturating_duration_since(Instant::now()));
            play(&Scene { pictures: Vec::new(), steps: steps.into(), rate: page.rate }, |step| {
                window.paint(step, false)
            });
        }
    }
}

fn record(relay: &Relay, length: Duration) {
    let desktops = NAMES.map(|_| XServer::start(SIZE));
    let _opening = desktops.each_ref().map(|desktop| SceneWindow::open(desktop, &Scene::drag(SIZE, 1)));
    let mut shares = [0, 1, 2].map(|at| Share::start(&desktops[at].display, &["--relay", &relay.node_link(NAMES[at])]));
    let end = Instant::now() + length;
    scope(|scope| {
        scope.spawn(|| keep_typing(&desktops[0], end));
        scope.spawn(|| keep_browsing(&desktops[1], end));
        sleep(length);
        for share in &mut shares {
            share.process.interrupt();
        }
    });
}

/// Seeded positions, as fractions of the duration.
fn seek_positions() -> impl Iterator<Item = f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..SEEKS).map(move |_| rng.f64())
}

/// Runs in a process of its own, whose memory is read. Each seek opens the file anew, as `export --at` does.
pub(crate) fn run_seeks(file: &Path) -> bool {
    let seek = |place: f64| {
        let start = Instant::now();
        let mut recording = Recording::open(file, None).unwrap();
        recording.seek(recording.duration().mul_f64(place)).unwrap();
        assert!(recording.picture().size() == SIZE && recording.gap().is_none());
        start.elapsed().as_secs_f64()
    };
    println!("{}", json!(seek_positions().map(seek).collect::<Vec<_>>()));
    std::io::stdin().lines().next();
    true
}

/// Returns each seek's time in seconds, and the peak memory.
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
    (seek_positions().map(seek).collect(), browser.peak_tab_memory())
}

struct SeekCost {
    player: &'static str,
    longest_ms: f64,
    peak_megabytes: f64,
}

/// Seeks with the engine, and with Chromium.
fn seek_in(name: &str, file: &Path, link: &str) -> [SeekCost; 2] {
    let outline = Reader::open(file, name).and_then(|mut reader| reader.outline()).unwrap();
    let minutes = f64::from(outline.duration) / 60_000.0;
    let megabytes = file.metadata().unwrap().len() as f64 / 1e6;
    [("engine", in_engine(file)), ("Chromium", in_chromium(link))].map(|(player, (times, memory))| {
        let mut times: Vec<_> = times.into_iter().map(Duration::from_secs_f64).collect();
        times.sort();
        let [median, longest] = [50, 100].map(|percent| percentile_ms(&times, percent));
        let memory = memory as f64 / 1e6;
        let points = outline.seek_points.len();
        println!("{name:9}{minutes:8.1}{megabytes:9.2}{points:12}  {player:9}{median:7.0}{longest:8.0}{memory:11.0}");
        SeekCost { player, longest_ms: longest, peak_megabytes: memory }
    })
}

pub(crate) fn run(minutes: u64) -> bool {
    let mut relay = Relay::start(&["--record"]);
    let length = Duration::from_secs(60 * minutes);
    record(&relay, length);
    relay.process.terminate();
    let relay = relay.again(&[]);
    println!("desktop   minutes  file_MB seek_points  player    p50_ms  max_ms  memory_MB");
    let mut gate = Gate::default();
    for name in NAMES {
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
            let bytes = cut.metadata().unwrap().len();
            cut.set_len(bytes - (bytes / 500).min(100_000)).unwrap();
        }
        for (whole, tenth) in whole.into_iter().zip(seek_in(name, file, &link)) {
            let case = format!("{name} in {}", whole.player);
            gate.check(whole.longest_ms < SEEK_TARGET_MS, format!("{case}: every seek under {SEEK_TARGET_MS} ms"));
            let is_bounded = whole.peak_megabytes <= tenth.peak_megabytes * MEMORY_NOISE;
            gate.check(is_bounded, format!("{case}: no more memory than for a tenth of the file"));
        }
    }
    gate.passed()
}
