//! One relay with many nodes and viewers. The nodes play updates that the real encoder made of typing.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use framewire_rig::{Relay, load, wait_until};
use framewire_scenes::{Replay, Scene, art::Theme, differing_pixels};
use framewire_transport::Role;

use crate::client::{Client, background, percentile_ms};

const SIZE: Size = Size::new(1920, 1080);
const NODES: u32 = 100;
const VIEWERS_A_NODE: u32 = 10;
/// Twenty seconds.
const KEYS: u32 = 240;

pub(crate) fn run() -> bool {
    let scene = Scene::typing(SIZE, Theme::DARK, KEYS);
    let mut replay = Replay::new(scene.pictures[0].clone(), None);
    replay.send(SIZE.rect());
    replay.rest();
    let opening = replay.updates.len();
    replay.play(&scene);
    let updates: Arc<Vec<_>> = Arc::new(replay.updates.iter().map(|(_, update)| update.clone()).collect());

    let (relay, tasks) = (Relay::start(&["--connections-per-minute", "10000"]), background());
    let (period, start) = (Duration::from_secs(1) / scene.rate, Arc::new(OnceLock::<Instant>::new()));
    let (delays, mut first_link) = (Arc::new(Mutex::new(Vec::new())), None);
    let (opened, began) = (Arc::new(Mutex::new(0)), Instant::now());
    for node in 0..NODES {
        let (name, sent_at) = (format!("node-{node}"), Arc::new(Mutex::new(Vec::new())));
        let (link, connection) =
            (relay.token(&["--node", &name]), tasks.block_on(load::join(&relay.node_link(&name), Role::Node)).unwrap());
        // The opening screen goes at once. The nodes' keys are spread evenly over each period.
        let start = start.clone();
        let due = move |index: usize| match index.checked_sub(opening) {
            None => Some(began),
            Some(key) => start.get().map(|&start| start + period * key as u32 + period * node / NODES),
        };
        let (updates, times) = (updates.clone(), sent_at.clone());
        tasks.spawn(async move {
            load::share(connection, SIZE, &updates, due, |_| times.lock().unwrap().push(Instant::now())).await
        });
        for _ in u32::from(node == 0)..VIEWERS_A_NODE {
            let (sent_at, delays, opened, mut count) = (sent_at.clone(), delays.clone(), opened.clone(), 0);
            tasks.spawn(load::watch(tasks.block_on(load::join(&link, Role::Viewer)).unwrap(), "", move |_| {
                count += 1;
                *opened.lock().unwrap() += u32::from(count == opening);
                delays.lock().unwrap().extend((count > opening).then(|| sent_at.lock().unwrap()[count - 1].elapsed()));
            }));
        }
        wait_until("the opening screen", || *opened.lock().unwrap() == (node + 1) * VIEWERS_A_NODE - 1);
        first_link.get_or_insert(link);
    }
    let expected = (updates.len() - opening) * (NODES * VIEWERS_A_NODE - 1) as usize;
    let (cpu, seen) = Client::follow(
        &first_link.unwrap(),
        |_| {},
        |client| {
            client.await_rest();
            // Each node looks at the start again with its next heartbeat.
            let (before, start) =
                (relay.process.cpu_time(), *start.get_or_init(|| Instant::now() + Duration::from_secs(3)));
            wait_until("every key at every viewer", || delays.lock().unwrap().len() == expected);
            let cpu = (relay.process.cpu_time() - before).div_duration_f64(start.elapsed());
            client.await_rest();
            cpu
        },
    );
    let (mut delays, wrong_pixels) =
        (delays.lock().unwrap(), differing_pixels(seen.picture.view(), replay.screen.view()));
    delays.sort();
    let [median, p95, p99] = [50, 95, 99].map(|percent| percentile_ms(&delays, percent));
    println!("{NODES} nodes and {} viewers, at {} keys a second on each node", NODES * VIEWERS_A_NODE, scene.rate);
    println!(
        "The relay peaked at {} MB, and took {:.0}% of a core.",
        relay.process.peak_memory() / 1_000_000,
        100.0 * cpu
    );
    println!(
        "From a node's send to a viewer's receipt: {median:.2} ms at the median, {p95:.2} at 95%, {p99:.2} at 99%."
    );
    println!("Wrong pixels at the viewer that decodes: {wrong_pixels}");
    wrong_pixels == 0
}
