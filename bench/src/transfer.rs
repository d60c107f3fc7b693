//! A large file up and down through the page: the memory at all three ends, and the latency of typing beside it.

use std::{
    fs::File,
    io::Write,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use framewire_rig::{Host, LinkConditions, Process, Relay, Share, Usage, XServer};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    client::percentile_ms,
    gate::Gate,
    latency_probe::ViewerDisplay,
    page::{Page, SIZE, relay_behind},
};

const NAME: &str = "large.bin";
const MAX_SLOWDOWN: f64 = 1.1;
/// From the first fifth of a transfer to its last. A copy of the file would be hundreds of times this.
const MAX_GROWTH_BYTES: u64 = 16 << 20;
const IDLE_KEYS: usize = 100;

struct Rig {
    page: Page,
    display: ViewerDisplay,
    share: Share,
    relay: Relay,
    _terminal: Process,
    desktop: XServer,
}

#[derive(Default)]
struct Samples {
    delays: Vec<Duration>,
    /// Of the node, the relay and the browser's tabs.
    memory: Vec<[u64; 3]>,
}

impl Rig {
    /// Types until `is_done`. Each key turns the terminal's first cell light or dark.
    fn type_until(&self, mut is_done: impl FnMut(usize) -> bool) -> Samples {
        let mut samples = Samples::default();
        let tabs = self.page.0.tabs();
        while !is_done(samples.delays.len()) {
            for is_light in [true, false] {
                let pressed_at = self.display.server.tap_key();
                samples.delays.push(self.display.await_pixel(6, 10, is_light) - pressed_at);
                // Uneven, to stay out of phase with the browser's frames.
                sleep(Duration::from_millis(60 + samples.delays.len() as u64 * 37 % 60));
            }
            let memory = |pid| Usage::of(pid).memory;
            let tab_memory = tabs.iter().filter(|&&pid| framewire_rig::is_running(pid)).map(|&pid| memory(pid)).sum();
            samples.memory.push([memory(self.share.process.id()), memory(self.relay.process.id()), tab_memory]);
        }
        samples.delays.sort();
        samples
    }
}

fn write_noise(path: &Path, megabytes: u64) {
    let mut file = File::create(path).unwrap();
    let mut block = vec![0; 1_000_000];
    for _ in 0..megabytes {
        fastrand::fill(&mut block);
        file.write_all(&block).unwrap();
    }
    file.sync_all().unwrap();
}

fn measure(name: &str, link: Option<LinkConditions>, megabytes: u64, gate: &mut Gate) {
    let [local, shared, downloads] = [(); 3].map(|()| TempDir::new().unwrap());
    write_noise(&local.path().join(NAME), megabytes);
    let desktop = XServer::start(SIZE);
    let toggle = r"printf '\e[?25l'; while read -rsn1; do printf '\e[H\e[7m \e[m'; read -rsn1; printf '\e[H '; done";
    let flags = ["-fa", "Monospace", "-bg", "black", "-fg", "white", "-geometry", "+0+0", "-e", "bash", "-c", toggle];
    let _terminal = desktop.launch("xterm", &flags);
    let (relay, _shaper) = relay_behind(link);
    let flags =
        ["--allow", "control,files", "--folder", shared.path().to_str().unwrap(), "--relay", &relay.node_link("desk")];
    let share = Share::start(&desktop.display, &flags);
    let display = ViewerDisplay::start(&Host::default(), SIZE);
    let page = Page::open(share.link_for("control"), &display, &[]);
    let rig = Rig { page, display, share, relay, _terminal, desktop };
    let page = &rig.page;
    rig.desktop.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm", "mousemove", "100", "100"]);
    page.take_control();
    rig.display.server.run("xdotool", &["mousemove", "100", "100", "click", "1"]);
    page.devtools("Browser.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": downloads.path() }));
    rig.type_until(|keys| keys >= 20);
    let idle = percentile_ms(&rig.type_until(|keys| keys >= IDLE_KEYS).delays, 50);

    for (direction, arrives_in) in [("up", shared.path()), ("down", downloads.path())] {
        let start = Instant::now();
        if direction == "up" {
            let data = json!({ "items": [], "files": [local.path().join(NAME)], "dragOperationsMask": 1 });
            for kind in ["dragEnter", "dragOver", "drop"] {
                page.devtools("Input.dispatchDragEvent", json!({ "type": kind, "x": 300, "y": 300, "data": data }));
            }
        } else {
            page.await_true("entries.children.length > 0");
            page.evaluate("entries.querySelector('button').click()");
        }
        let Samples { delays, memory } = rig.type_until(|_| arrives_in.join(NAME).exists());
        let rate = 8.0 * megabytes as f64 / start.elapsed().as_secs_f64();
        assert_eq!(arrives_in.join(NAME).metadata().unwrap().len(), 1_000_000 * megabytes);
        let busy = percentile_ms(&delays, 50);
        let fifth = memory.len().div_ceil(5);
        let peak = |samples: &[[u64; 3]], end: usize| samples.iter().map(|sample| sample[end]).max().unwrap();
        let [early, late] = [&memory[..fifth], &memory[memory.len() - fifth..]];
        let ends = [0, 1, 2].map(|end| format!("{}>{}", peak(early, end) >> 20, peak(late, end) >> 20));
        let [node, relay, tab] = &ends;
        // A tab's peaks are mostly garbage. What it holds shows just after a collection.
        let lowest = [early, late].map(|samples| samples.iter().map(|sample| sample[2] >> 20).min().unwrap());
        print!("{name:18}{megabytes:5} {direction:5}{rate:8.1}{idle:9.1}{busy:9.1}{node:>9}{relay:>10}{tab:>10}");
        println!("{:>15}", format!("{}>{}", lowest[0], lowest[1]));
        gate.check(busy <= MAX_SLOWDOWN * idle, format!("typing at most {MAX_SLOWDOWN} times as slow"));
        let is_constant = (0..3).all(|end| peak(late, end) <= peak(early, end) + MAX_GROWTH_BYTES);
        gate.check(is_constant, "constant memory");
    }
}

pub(crate) fn run(megabytes: u64) -> bool {
    let mut gate = Gate::default();
    println!("link                 MB way    Mbit/s  idle_ms  busy_ms  node_MB  relay_MB    tab_MB  tab_lowest_MB");
    measure("loopback", None, megabytes, &mut gate);
    measure("5 Mbit/s, 60 ms", Some(LinkConditions::at(5_000_000)), 10, &mut gate);
    gate.passed()
}
