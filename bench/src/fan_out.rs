//! Many viewers of one scrolling desktop. One decodes, is timed and has its pixels checked; the others only ack.

use std::time::{Duration, Instant};

use framewire_codec::Size;
use framewire_protocol::{Message, Role};
use framewire_rig::{LinkConditions, Relay, SceneWindow, Shaper, Share, XServer, load, wait_until};
use framewire_scenes::{Scene, art::Theme, differing_pixels};
use framewire_transport::{Connection, Sender};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tokio::runtime::Runtime;

use crate::{
    client::{Client, background_runtime, percentile_ms, play},
    step_counter::StepCounter,
};

const SIZE: Size = Size::new(1920, 1080);
/// Ten seconds.
const STEPS: usize = 300;
/// Bits a second for each viewer: about half of its uncapped bandwidth.
const CAP: f64 = 300e3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long, value_enum, value_delimiter = ',', default_value = "one,many,troubled,capped")]
    cases: Vec<Case>,
    /// How often the cases alternate, so that the machine's drift affects them equally
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// The number of viewers, in every case but `one`
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(2..=240))]
    viewers: u32,
    /// Let the node compete for the cores with the relay and the viewers, in place of having half of them
    #[arg(long)]
    together: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Case {
    One,
    Many,
    /// With a frozen viewer, one at 100 kbit/s, and a new one each second
    Troubled,
    /// With a cap on the node's viewers
    Capped,
}

#[derive(Default)]
struct Totals {
    upload: f64,
    node_cpu: Duration,
    relay_cpu: Duration,
    seconds: f64,
    delays: Vec<Duration>,
    /// What reached the viewers that only ack, as a share of the cap, in each round.
    rates: Vec<f64>,
    node_memory: u64,
    wrong_pixels: usize,
}

fn add_viewer(runtime: &Runtime, link: &str) -> Sender {
    let connection = runtime.block_on(load::join(link, Role::Viewer)).unwrap();
    let sender = connection.sender().clone();
    runtime.spawn(load::watch(connection, "", |_| {}));
    sender
}

/// Sets the affinity of the calling thread, which the threads and processes that it starts inherit.
fn pin_to_cores(cores: &[usize]) {
    let mut set = CpuSet::new();
    for &core in cores {
        set.set(core);
    }
    sched_setaffinity(None, &set).unwrap();
}

#[derive(Clone, Copy)]
struct Cores<'a> {
    /// For the node and its X server.
    node: &'a [usize],
    /// For the relay and the viewers.
    others: &'a [usize],
}

/// The bytes that the relay has received from the node.
fn node_upload(relay: &Relay) -> f64 {
    let usage = relay.ask(&["usage", "--by", "holder"]);
    let rows = usage["rows"].as_array().unwrap().iter().filter(|row| row["holder"] == "node");
    rows.map(|row| row["received"].as_f64().unwrap()).sum()
}

fn lane_count(relay: &Relay) -> usize {
    relay.ask(&["status"])["nodes"][0]["lanes"].as_array().unwrap().len()
}

/// A viewer that never reads and a viewer at 100 kbit/s, connected until this is dropped.
struct TroubledViewers {
    _shaper: Shaper,
    _frozen: Connection,
    _slow: Sender,
}

impl TroubledViewers {
    fn start(runtime: &Runtime, relay: &Relay, link: &str) -> Self {
        let (shaper, slow_link) = Shaper::before(link, LinkConditions::at(100_000));
        let frozen = runtime.block_on(load::join(link, Role::Viewer)).unwrap();
        frozen.sender().send(Message::Watch { monitor: 0, preset: String::new(), codecs: load::CODECS });
        let slow = add_viewer(runtime, &slow_link);
        wait_until("the slow viewer to be given a lane of its own", || lane_count(relay) > 1);
        Self { _shaper: shaper, _frozen: frozen, _slow: slow }
    }
}

fn round(case: Case, viewer_count: u32, cores: Cores<'_>, scene: &Scene, totals: &mut Totals) {
    pin_to_cores(cores.others);
    let relay = Relay::start(&[]);
    let runtime = background_runtime();
    pin_to_cores(cores.node);
    let desktop = XServer::start(SIZE);
    let window = SceneWindow::open(&desktop, scene);
    let counter = StepCounter::new(scene);
    let share = Share::start(&desktop.display, &["--relay", &relay.node_link("desk")]);
    pin_to_cores(cores.others);
    let link = relay.token(&["--node", "desk"]);
    let count = if case == Case::One { 0 } else { viewer_count - 1 };
    let mut viewers: Vec<_> = (0..count / 2).map(|_| add_viewer(&runtime, &link)).collect();
    // The timed viewer joins halfway, which puts it in the middle of the relay's send order.
    let ((), seen) = Client::follow(
        &relay.token(&["--node", "desk"]),
        |viewer| counter.observe(viewer),
        |client| {
            client.await_picture();
            viewers.extend((count / 2..count).map(|_| add_viewer(&runtime, &link)));
            let _troubled =
                if case == Case::Troubled { Some(TroubledViewers::start(&runtime, &relay, &link)) } else { None };
            wait_until("the opening screen to reach them all", || {
                let received = || viewers.iter().map(|viewer| viewer.traffic().received / 10_000).collect::<Vec<_>>();
                let before = received();
                std::thread::sleep(Duration::from_secs(1));
                before == received()
            });
            // Viewers that joined too late for a replay have lanes of their own until those merge.
            if case != Case::Troubled {
                wait_until("the lanes to settle", || lane_count(&relay) == 1);
            }
            if case == Case::Capped {
                let bandwidth = format!("{} bit/s", CAP * f64::from(viewer_count));
                relay.ask(&["limit", "--node", "desk", "--bandwidth", &bandwidth]);
            }
            let received = || viewers.iter().map(|viewer| viewer.traffic().received).sum::<u64>() as f64;
            let upload_before = node_upload(&relay);
            let node_cpu_before = share.process.cpu_time();
            let relay_cpu_before = relay.process.cpu_time();
            let received_before = received();
            let start = Instant::now();
            play(scene, |step| {
                let step_number = counter.record_paint();
                if step_number.is_multiple_of(scene.rate) && case == Case::Troubled {
                    let link = link.clone();
                    runtime.spawn(async move {
                        load::watch(load::join(&link, Role::Viewer).await.unwrap(), "", |_| {}).await
                    });
                }
                window.paint(step, false);
            });
            let seconds = start.elapsed().as_secs_f64();
            totals.rates.push(8.0 * (received() - received_before) / seconds / f64::from(count) / CAP);
            totals.node_cpu += share.process.cpu_time() - node_cpu_before;
            totals.relay_cpu += relay.process.cpu_time() - relay_cpu_before;
            totals.upload += node_upload(&relay) - upload_before;
            totals.seconds += seconds;
            client.await_idle();
        },
    );
    totals.delays.extend(counter.delays());
    totals.node_memory = totals.node_memory.max(share.process.peak_memory());
    totals.wrong_pixels += differing_pixels(seen.picture.view(), desktop.pixels().view());
}

pub(crate) fn run(Arguments { cases, rounds, viewers, together }: &Arguments) -> bool {
    let scene = StepCounter::over(Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); STEPS]), STEPS);
    let mut totals: Vec<_> = cases.iter().map(|_| Totals::default()).collect();
    let allowed = sched_getaffinity(None).unwrap();
    let all: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let cores = if *together || all.len() < 2 {
        Cores { node: &all, others: &all }
    } else {
        let (node, others) = all.split_at(all.len() / 2);
        Cores { node, others }
    };
    for _ in 0..*rounds.max(&1) {
        for (&case, totals) in cases.iter().zip(&mut totals) {
            round(case, *viewers, cores, &scene, totals);
        }
    }
    println!("case       upload_kbit  node_cpu%  relay_cpu%  node_MB   p50_ms   p95_ms  wrong_px  of_the_cap%");
    for (case, totals) in cases.iter().zip(&mut totals) {
        totals.delays.sort();
        let [node, relay] = [totals.node_cpu, totals.relay_cpu].map(|cpu| 100.0 * cpu.as_secs_f64() / totals.seconds);
        let [median, p95] = [50, 95].map(|percent| percentile_ms(&totals.delays, percent));
        let name = format!("{case:?}");
        let upload = totals.upload / 125.0 / totals.seconds;
        let memory = totals.node_memory / 1_000_000;
        let shares: Vec<_> =
            totals.rates.iter().filter(|rate| rate.is_finite()).map(|rate| format!("{:.1}", 100.0 * rate)).collect();
        let wrong = totals.wrong_pixels;
        let shares = shares.join(" ");
        println!("{name:10}{upload:12.0}{node:11.1}{relay:12.1}{memory:9}{median:9.1}{p95:9.1}{wrong:10}  {shares}");
    }
    totals.iter().all(|totals| totals.wrong_pixels == 0)
}
