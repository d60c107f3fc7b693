//! Many viewers of one scrolling desktop. One decodes, is timed and has its pixels checked; the others only ack.

use std::time::{Duration, Instant};

use framewire_codec::Size;
use framewire_rig::{Conditions, Relay, Shaper, Share, Stage, XServer, load, wait_until};
use framewire_scenes::{Scene, art::Theme, differing_pixels};
use framewire_transport::{Message, Role, Sender};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tokio::runtime::Runtime;

use crate::{
    client::{Client, background, percentile_ms, play},
    counter::Counter,
};

const SIZE: Size = Size::new(1920, 1080);
/// Ten seconds.
const STEPS: usize = 300;
/// Bits a second for each viewer: about half of what it would take.
const CAP: f64 = 300e3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long, value_enum, value_delimiter = ',', default_value = "one,many,troubled,capped")]
    cases: Vec<Case>,
    /// The cases take turns this often, so that the machine's drift falls on all alike
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// In every case but the first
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

fn add_viewer(tasks: &Runtime, link: &str) -> Sender {
    let connection = tasks.block_on(load::join(link, Role::Viewer)).unwrap();
    let sender = connection.sender().clone();
    tasks.spawn(load::watch(connection, "", |_| {}));
    sender
}

/// For the calling thread, and the threads and processes that it starts from now on.
fn move_to(cores: &[usize]) {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    sched_setaffinity(None, &set).unwrap();
}

/// `cores` are those of the node, and of the others.
fn round(case: Case, crowd: u32, cores: [&[usize]; 2], scene: &Scene, totals: &mut Totals) {
    move_to(cores[1]);
    let (relay, tasks) = (Relay::start(&[]), background());
    move_to(cores[0]);
    let desk = XServer::start(SIZE);
    let (stage, counter) = (Stage::open(&desk, scene), Counter::new(scene));
    let share = Share::start(&desk.display, &["--relay", &relay.node_link("desk")]);
    move_to(cores[1]);
    let link = relay.token(&["--node", "desk"]);
    let upload = || {
        let rows = relay.ask(&["usage", "--by", "holder"])["rows"].take();
        rows.as_array()
            .unwrap()
            .iter()
            .filter(|row| row["holder"] == "node")
            .map(|row| row["received"].as_f64().unwrap())
            .sum::<f64>()
    };
    let count = if case == Case::One { 0 } else { crowd - 1 };
    let mut viewers: Vec<_> = (0..count / 2).map(|_| add_viewer(&tasks, &link)).collect();
    // The timed one is in the middle of the relay's round.
    let ((), seen) = Client::follow(
        &relay.token(&["--node", "desk"]),
        |viewer| counter.look(viewer),
        |client| {
            client.await_picture();
            viewers.extend((count / 2..count).map(|_| add_viewer(&tasks, &link)));
            let _troublesome = (case == Case::Troubled).then(|| {
                let (shaper, slow_link) = Shaper::before(&link, Conditions::at(100_000));
                let frozen = tasks.block_on(load::join(&link, Role::Viewer)).unwrap();
                frozen.sender().send(Message::Watch { monitor: 0, preset: String::new(), codecs: load::CODECS });
                let slow = add_viewer(&tasks, &slow_link);
                wait_until("the slow viewer to be given a lane of its own", || {
                    relay.ask(&["status"])["nodes"][0]["lanes"].as_array().unwrap().len() > 1
                });
                (shaper, frozen, slow)
            });
            wait_until("the opening screen to reach them all", || {
                let received = || viewers.iter().map(|viewer| viewer.traffic().received / 10_000).collect::<Vec<_>>();
                let before = received();
                std::thread::sleep(Duration::from_secs(1));
                before == received()
            });
            // Until those who came too late to replay have been merged.
            wait_until("the lanes to settle", || {
                let status = relay.ask(&["status"]);
                case == Case::Troubled || status["nodes"][0]["lanes"].as_array().unwrap().len() == 1
            });
            if case == Case::Capped {
                relay.ask(&["limit", "--node", "desk", "--bandwidth", &format!("{} bit/s", CAP * f64::from(crowd))]);
            }
            let received = || viewers.iter().map(|viewer| viewer.traffic().received).sum::<u64>() as f64;
            let (before, start) =
                ((upload(), share.process.cpu_time(), relay.process.cpu_time(), received()), Instant::now());
            play(scene, |step| {
                if counter.painting().is_multiple_of(scene.rate) && case == Case::Troubled {
                    let link = link.clone();
                    tasks.spawn(async move {
                        load::watch(load::join(&link, Role::Viewer).await.unwrap(), "", |_| {}).await
                    });
                }
                stage.paint(step, false);
            });
            let seconds = start.elapsed().as_secs_f64();
            totals.rates.push(8.0 * (received() - before.3) / seconds / f64::from(count) / CAP);
            totals.node_cpu += share.process.cpu_time() - before.1;
            totals.relay_cpu += relay.process.cpu_time() - before.2;
            (totals.upload, totals.seconds) = (totals.upload + upload() - before.0, totals.seconds + seconds);
            client.await_rest();
        },
    );
    totals.delays.extend(counter.delays());
    totals.node_memory = totals.node_memory.max(share.process.peak_memory());
    totals.wrong_pixels += differing_pixels(seen.picture.view(), desk.pixels().view());
}

pub(crate) fn run(Arguments { cases, rounds, viewers, together }: &Arguments) -> bool {
    let scene = Counter::over(Scene::scroll(SIZE, Theme::LIGHT, &[(0, 23); STEPS]), STEPS);
    let mut totals: Vec<_> = cases.iter().map(|_| Totals::default()).collect();
    let allowed = sched_getaffinity(None).unwrap();
    let all: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let cores = if *together || all.len() < 2 { [&all[..]; 2] } else { all.split_at(all.len() / 2).into() };
    for _ in 0..*rounds.max(&1) {
        cases.iter().zip(&mut totals).for_each(|(&case, totals)| round(case, *viewers, cores, &scene, totals));
    }
    println!("case       upload_kbit  node_cpu%  relay_cpu%  node_MB   p50_ms   p95_ms  wrong_px  of_the_cap%");
    for (case, totals) in cases.iter().zip(&mut totals) {
        totals.delays.sort();
        let [node, relay] = [totals.node_cpu, totals.relay_cpu].map(|cpu| 100.0 * cpu.as_secs_f64() / totals.seconds);
        let [median, p95] = [50, 95].map(|percent| percentile_ms(&totals.delays, percent));
        let (name, upload, memory) =
            (format!("{case:?}"), totals.upload / 125.0 / totals.seconds, totals.node_memory / 1_000_000);
        let shares: Vec<_> =
            totals.rates.iter().filter(|rate| rate.is_finite()).map(|rate| format!("{:.1}", 100.0 * rate)).collect();
        let (wrong, shares) = (totals.wrong_pixels, shares.join(" "));
        println!("{name:10}{upload:12.0}{node:11.1}{relay:12.1}{memory:9}{median:9.1}{p95:9.1}{wrong:10}  {shares}");
    }
    totals.iter().all(|totals| totals.wrong_pixels == 0)
}
