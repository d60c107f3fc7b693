//! From a change of the view's size until the page has painted a picture of that size.

use std::{thread::sleep, time::Duration};

use framewire_rig::{Host, Share};

use crate::{
    client::percentile_ms,
    gate::Gate,
    latency_probe::ViewerDisplay,
    page::{Page, SIZE},
};

const TARGET_MS: f64 = 300.0;
const SIZES: [(u32, u32); 4] = [(1920, 1080), (1001, 603), (2560, 1440), (1280, 720)];
const ROUNDS: usize = 5;

fn measure(source: &str) -> Vec<Duration> {
    let share = Share::start("", &["--source", source, "--allow", "control,resize"]);
    let display = ViewerDisplay::start(&Host::default(), SIZE);
    let page = Page::open(share.link_for("control"), &display, &[]);
    page.take_control();
    let mut delays = Vec::new();
    for (width, height) in SIZES.repeat(ROUNDS) {
        sleep(Duration::from_secs(1));
        let elapsed = page.evaluate(&format!(
            "new Promise((resolve) => {{
               const start = performance.now();
               view.addEventListener('statechange', ({{ detail: {{ picture }} }}) => {{
                 if (picture?.width === {width} && picture.height === {height}) resolve(performance.now() - start);
               }});
               view.style = 'flex: none; width: {width}px; height: {height}px';
             }})"
        ));
        delays.push(Duration::from_secs_f64(elapsed.as_f64().unwrap() / 1000.0));
    }
    delays.sort();
    delays
}

pub(crate) fn run() -> bool {
    let mut gate = Gate::default();
    println!("source    p50_ms  max_ms");
    for source in ["virtual", "browser"] {
        let delays = measure(source);
        let [median, longest] = [50, 100].map(|percent| percentile_ms(&delays, percent));
        println!("{source:8}{median:8.0}{longest:8.0}");
        gate.check(longest <= TARGET_MS, format!("each resize within {TARGET_MS} ms"));
    }
    gate.passed()
}
