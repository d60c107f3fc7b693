//! The latency of an agent's calls, timed in the official MCP client, and the bandwidth of an idle agent.

use std::{
    process::Command,
    sync::mpsc::{self, TryRecvError},
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_engine::Size;
use framewire_rig::{Agent, LinkConditions, SceneWindow, Shaper, Share, XServer};
use framewire_scenes::{Scene, art::Theme};
use serde_json::{Value, json};

use crate::{
    client::{percentile_ms, play},
    gate::Gate,
};

const SIZE: Size = Size::new(1920, 1080);
const SCREENSHOT_TARGET_MS: f64 = 30.0;
const ELEMENTS_TARGET_MS: f64 = 150.0;
/// Fast enough that the shaper only counts bytes.
const LAN: LinkConditions = LinkConditions { rate: 1_000_000_000, round_trip: Duration::ZERO, loss: 0.0 };

struct Fixture {
    agent: Agent,
    shaper: Shaper,
    _share: Share,
    window: SceneWindow,
    desktop: XServer,
}

impl Fixture {
    fn start(scene: &Scene) -> Self {
        let desktop = XServer::start(SIZE);
        let window = SceneWindow::open(&desktop, scene);
        let share = Share::start(&desktop.display, &["--allow", "control"]);
        let (shaper, link) = Shaper::before(share.link_for("agent"), LAN);
        let mut agent = Agent::start(&link);
        agent.call("screenshot", json!({}));
        Self { agent, shaper, _share: share, window, desktop }
    }
}

fn screenshots(name: &str, scene: &Scene, limit: &Value, count: usize, gate: &mut Gate) {
    let Fixture { agent, shaper, .. } = &mut Fixture::start(scene);
    let before = shaper.bytes_to_client();
    let mut times = Vec::new();
    let mut memory = Vec::new();
    let mut size = 0;
    for _ in 0..count {
        let shot = agent.call("screenshot", limit.clone());
        times.push(Duration::from_secs_f64(shot["ms"].as_f64().unwrap() / 1000.0));
        memory.push(agent.memory() / 1_000_000);
        size = shot["image"].as_str().unwrap().len() * 3 / 4000;
    }
    times.sort();
    let [median, p95] = [50, 95].map(|percent| percentile_ms(&times, percent));
    let bytes = (shaper.bytes_to_client() - before) / count as u64;
    let [early, late] =
        [&memory[count / 7..2 * count / 7], &memory[6 * count / 7..]].map(|span| *span.iter().max().unwrap());
    println!("{name:22}{count:6}{median:8.1}{p95:8.1}{size:8}{bytes:12}{early:10}{late:9}");
    gate.check(median < SCREENSHOT_TARGET_MS, format!("{name}: a median under {SCREENSHOT_TARGET_MS} ms"));
    gate.check(bytes < 500, format!("{name}: under 500 bytes of the link per screenshot"));
    gate.check(late <= early + 10, format!("{name}: at most 10 MB of memory growth"));
}

fn idle_agent(film: &Scene) {
    let Fixture { agent, shaper, window, .. } = &mut Fixture::start(film);
    std::thread::scope(|scope| {
        // The film ends when the sender is dropped, which a failed call also does.
        let (_playing, stop) = mpsc::channel::<()>();
        scope.spawn(move || {
            while stop.try_recv() == Err(TryRecvError::Empty) {
                play(film, |step| window.paint(step, false));
            }
        });
        sleep(Duration::from_secs(2));
        let busy = agent.call("screenshot", json!({}));
        let [first, then] = [5, 30].map(|seconds| {
            let before = shaper.bytes_to_client();
            sleep(Duration::from_secs(seconds));
            shaper.bytes_to_client() - before
        });
        let after = agent.call("screenshot", json!({}));
        let [busy, after] = [busy, after].map(|answer| answer["ms"].as_f64().unwrap());
        println!(
            "\nBeside a film, a screenshot takes {busy:.0} ms. The agent is sent {} kB in the next 5 s,",
            first / 1000
        );
        println!("and then {} bytes a second. Its next screenshot takes {after:.0} ms.", then / 30);
    });
}

fn outage(scene: &Scene, gate: &mut Gate) {
    let Fixture { agent, desktop, .. } = &mut Fixture::start(scene);
    let mut time_until = |field: &str, value: &str| {
        let start = Instant::now();
        while agent.attempt("click", json!({ "x": 1, "y": 1, "screenshot": true, "settle_ms": 0 }))[field] != value {
            assert!(start.elapsed() < framewire_rig::TEST_TIMEOUT, "no call gave {field} {value}");
            sleep(Duration::from_millis(10));
        }
        start.elapsed()
    };
    time_until("applied", "yes");
    desktop.process.kill();
    let lost = time_until("code", "device_unavailable");
    sleep(Duration::from_secs(3));
    let _again =
        XServer::on_display(&desktop.display, Command::new("Xvfb").args(["-screen", "0", &format!("{SIZE}x24")]))
            .unwrap();
    let after = time_until("applied", "yes");
    println!("With the X server killed, a click says so after {lost:.0?}. It works {after:.0?} after its return.");
    gate.check(lost < Duration::from_secs(1), "a call fails within 1 s of the X server's death");
    gate.check(after < Duration::from_secs(2), "a call works within 2 s of the X server's return");
}

/// `computer_elements` of a real program's window, once `ready` is visible in it.
fn elements(name: &str, arguments: &[&str], ready: &str, gate: &mut Gate) {
    let share = Share::start("", &[&["--allow", "control"], arguments].concat());
    let mut agent = Agent::start(share.link_for("agent"));
    assert_eq!(agent.call("wait", json!({ "element": ready, "timeout_ms": 30_000 }))["met"], true);
    sleep(Duration::from_secs(3));
    let lists: Vec<_> = (0..50).map(|_| agent.call("elements", json!({ "all": true, "limit": 2000 }))).collect();
    let mut times: Vec<_> =
        lists.iter().map(|list| Duration::from_secs_f64(list["ms"].as_f64().unwrap() / 1000.0)).collect();
    times.sort();
    let [median, p95] = [50, 95].map(|percent| percentile_ms(&times, percent));
    println!("{name:34}{:9}{median:8.1}{p95:8.1}", lists[0]["elements"].as_array().unwrap().len());
    gate.check(median < ELEMENTS_TARGET_MS, format!("{name}: a median under {ELEMENTS_TARGET_MS} ms"));
}

pub(crate) fn run() -> bool {
    let text = Scene::scroll(SIZE, Theme::LIGHT, &[]);
    let film = Scene::film(SIZE, Size::new(1280, 720), 100);
    println!("still desktop          shots  p50_ms  p95_ms  png_kB  link_bytes  early_MB  late_MB");
    let mut gate = Gate::default();
    let full_size = json!({ "max_width": SIZE.width, "max_height": SIZE.height });
    let photo = Scene::drag(SIZE, 1);
    screenshots("a page of text", &text, &json!({}), 700, &mut gate);
    screenshots("  at full size", &text, &full_size, 140, &mut gate);
    screenshots("windows on a photo", &photo, &json!({}), 140, &mut gate);
    screenshots("  at full size", &photo, &full_size, 140, &mut gate);
    println!("\nwindow                             elements  p50_ms  p95_ms");
    let row = "<tr><td><input type=checkbox><td><a href=/>An order</a><td>March 14<td>Paid<td><button>Edit</button>";
    let orders = format!("data:text/html,<h1>Orders</h1><input placeholder=Search><table>{}", row.repeat(500));
    elements("Gnumeric", &["--source", "virtual", "--", "gnumeric"], "A1", &mut gate);
    elements("a table of 500 rows", &["--source", "browser", "--", &orders], "Orders", &mut gate);
    elements("the same, headless", &["--source", "browser", "--", "--headless", &orders], "Orders", &mut gate);
    idle_agent(&film);
    outage(&text, &mut gate);
    gate.passed()
}
