//! Many nodes and viewers, spread evenly over the relays. The nodes play updates that the real encoder made of typing.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use framewire_protocol::Role;
use framewire_rig::{Cluster, Relay, load, wait_for, wait_until};
use framewire_scenes::{Replay, Scene, art::Theme, differing_pixels};

use crate::client::{Client, background_runtime, percentile_ms};

const SIZE: Size = Size::new(1920, 1080);
const NODES: u32 = 100;
const VIEWERS_PER_NODE: u32 = 10;
/// Twenty seconds.
const KEYS: u32 = 240;

const MAX_SECOND_HOP_MS: f64 = 2.0;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// More than one share a Postgres
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=8))]
    relays: u32,
}

pub(crate) fn run(&Arguments { relays }: &Arguments) -> bool {
    let settings = ["--connections-per-minute", "10000"];
    if relays == 1 {
        measure(&[Relay::start(&settings)])
    } else {
        measure(&Cluster::with(relays as usize, false, &settings, Vec::new()).relays)
    }
}

/// Prints the percentiles, and returns the median.
fn report(path: &str, delays: &mut [Duration]) -> f64 {
    delays.sort();
    let [median, p95, p99] = [50, 95, 99].map(|percent| percentile_ms(delays, percent));
    println!(
        "From a node's send to a viewer's receipt, {path}: {median:.2} ms at the median, {p95:.2} at 95%, {p99:.2} at 99%."
    );
    median
}

fn measure(relays: &[Relay]) -> bool {
    let scene = Scene::typing(SIZE, Theme::DARK, KEYS);
    let mut replay = Replay::new(scene.pictures[0].clone(), None);
    replay.send(SIZE.rect());
    replay.rest();
    let opening = replay.updates.len();
    replay.play(&scene);
    let updates: Arc<Vec<_>> = Arc::new(replay.updates.iter().map(|(_, update)| update.clone()).collect());

    let relay_of = |number: u32| &relays[number as usize % relays.len()];
    let runtime = background_runtime();
    let period = Duration::from_secs(1) / scene.rate;
    let start = Arc::new(OnceLock::<Instant>::new());
    // Through one relay, and through two.
    let delays = Arc::new(Mutex::new([Vec::new(), Vec::new()]));
    let mut first_link = None;
    let opened = Arc::new(Mutex::new(0));
    let began = Instant::now();
    for node in 0..NODES {
        let name = format!("node-{node}");
        let sent_at = Arc::new(Mutex::new(Vec::new()));
        let home = relay_of(node);
        let token = |options: &[&str]| home.token(&[&["--node", &name, "--url", &home.address], options].concat());
        let link = token(&[]);
        let connection = runtime.block_on(load::join(&token(&["--role", "node"]), Role::Node)).unwrap();
        // The opening screen is sent at once. The nodes' keys are spread evenly over each period.
        let start = start.clone();
        let due = move |index: usize| match index.checked_sub(opening) {
            None => Some(began),
            Some(key) => start.get().map(|&start| start + period * key as u32 + period * node / NODES),
        };
        let updates = updates.clone();
        let times = sent_at.clone();
        runtime.spawn(async move {
            load::share(connection, SIZE, &updates, due, |_| times.lock().unwrap().push(Instant::now())).await
        });
        // One of the first node's viewers is the decoding viewer, which joins later.
        let load_viewers = if node == 0 { VIEWERS_PER_NODE - 1 } else { VIEWERS_PER_NODE };
        for viewer in 0..load_viewers {
            let nearest = &relay_of(node + viewer).address;
            let hops = usize::from(*nearest != home.address);
            let link = link.replace(&home.address, nearest);
            let sent_at = sent_at.clone();
            let delays = delays.clone();
            let opened = opened.clone();
            let mut count = 0;
            // A viewer that comes before its relay has heard of the node would have to connect again.
            let connection = wait_for("the node", || {
                runtime.block_on(async {
                    let mut connection = load::join(&link, Role::Viewer).await.ok()?;
                    load::await_monitors(&mut connection).await.ok().map(|()| connection)
                })
            });
            runtime.spawn(load::watch_now(connection, "", move |_| {
                count += 1;
                if count == opening {
                    *opened.lock().unwrap() += 1;
                } else if count > opening {
                    let mut delays = delays.lock().unwrap();
                    delays[hops].push(sent_at.lock().unwrap()[count - 1].elapsed());
                }
            }));
        }
        wait_until("the opening screen", || *opened.lock().unwrap() == (node + 1) * VIEWERS_PER_NODE - 1);
        first_link.get_or_insert(link);
    }
    let expected = (updates.len() - opening) * (NODES * VIEWERS_PER_NODE - 1) as usize;
    let (cpu, seen) = Client::follow(
        &first_link.unwrap(),
        |_| {},
        |client| {
            client.await_idle();
            // A node notices the start time only at its next heartbeat, so the start lies a little ahead.
            let cpu_time = || relays.iter().map(|relay| relay.process.cpu_time()).sum::<Duration>();
            let before = cpu_time();
            let start = *start.get_or_init(|| Instant::now() + Duration::from_secs(3));
            wait_until("every key at every viewer", || {
                delays.lock().unwrap().iter().map(Vec::len).sum::<usize>() == expected
            });
            let cpu = (cpu_time() - before).div_duration_f64(start.elapsed());
            client.await_idle();
            cpu
        },
    );
    let [direct, tunnelled] = &mut *delays.lock().unwrap();
    let wrong_pixels = differing_pixels(seen.picture.view(), replay.screen.view());
    println!("{NODES} nodes and {} viewers, at {} keys a second on each node", NODES * VIEWERS_PER_NODE, scene.rate);
    println!(
        "The relays together peaked at {} MB, and took {:.0}% of a core.",
        relays.iter().map(|relay| relay.process.peak_memory()).sum::<u64>() / 1_000_000,
        100.0 * cpu
    );
    let one_hop = report("through one relay", direct);
    let second_hop = if tunnelled.is_empty() { 0.0 } else { report("through two", tunnelled) - one_hop };
    println!("Wrong pixels at the viewer that decodes: {wrong_pixels}");
    wrong_pixels == 0 && second_hop < MAX_SECOND_HOP_MS
}
