//! A real node on a cluster of three relays, with a decoding viewer at each.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use framewire_engine::{Viewer, ViewerEvent, ViewerOptions};
use framewire_protocol::Role;
use framewire_rig::{Cluster, SceneWindow, Share, XServer, load, wait_for, wait_until};
use framewire_scenes::{Scene, art::Theme};
use tokio::runtime::Runtime;

use crate::client::{background_runtime, percentile_ms, play};

const SIZE: Size = Size::new(1920, 1080);
const RELAYS: usize = 3;
const ROUNDS: usize = 5;
/// Five seconds.
const KEYS: u32 = 60;
const COST_VIEWERS: usize = 10;
const MAX_COST_RATIO: f64 = 1.1;
const MAX_REVOCATION: Duration = Duration::from_secs(1);
const MAX_DRAIN_GAP: Duration = Duration::from_secs(1);
const MAX_KILL_GAP: Duration = Duration::from_secs(10);

/// When a viewer last lost its picture, when it had one again, and when that was exact.
#[derive(Clone, Copy, Default)]
struct Outage {
    began: Option<Instant>,
    painted: Option<Instant>,
    ended: Option<Instant>,
}

fn add_viewer(runtime: &Runtime, link: &str) -> Arc<Mutex<Outage>> {
    let mut viewer = runtime.block_on(Viewer::connect(link.parse().unwrap(), ViewerOptions::default())).unwrap();
    let shared = Arc::<Mutex<Outage>>::default();
    let outage = shared.clone();
    runtime.spawn(async move {
        while let Ok(event) = viewer.next_event().await {
            let mut outage = outage.lock().unwrap();
            match event {
                ViewerEvent::Interrupted(_) => {
                    *outage = Outage { began: outage.began.or(Some(Instant::now())), ..Outage::default() }
                }
                ViewerEvent::Watching(_) => viewer.request_exact(),
                ViewerEvent::Picture => _ = outage.painted.get_or_insert_with(Instant::now),
                ViewerEvent::Exact => outage.ended = Some(Instant::now()),
                _ => {}
            }
        }
    });
    shared
}

/// Prints the times, and returns whether all are within the limit.
fn report(what: &str, mut times: Vec<Duration>, limit: Duration) -> bool {
    times.sort();
    let longest = times[times.len() - 1];
    println!("{what}: {:.0} ms at the median, at most {} ms.", percentile_ms(&times, 50), longest.as_millis());
    longest < limit
}

/// The node's CPU time while its viewers are all at this relay.
fn node_cost(cluster: &Cluster, relay: usize, share: &Share, type_keys: impl Fn()) -> Duration {
    let (runtime, link) = (background_runtime(), cluster.token(relay, &["--node", "desk"]));
    let pictures = Arc::new(Mutex::new([false; COST_VIEWERS]));
    let senders = std::array::from_fn::<_, COST_VIEWERS, _>(|index| {
        let (connection, seen) = (runtime.block_on(load::join(&link, Role::Viewer)).unwrap(), pictures.clone());
        let sender = connection.sender().clone();
        runtime.spawn(load::watch(connection, "", move |_| seen.lock().unwrap()[index] = true));
        wait_until("a picture", || pictures.lock().unwrap()[index]);
        sender
    });
    // A first pass lets the lanes merge.
    type_keys();
    let before = share.process.cpu_time();
    type_keys();
    let cost = share.process.cpu_time() - before;
    for sender in senders {
        sender.finish();
        runtime.block_on(sender.finished());
    }
    cost
}

pub(crate) fn run() -> bool {
    let (server, scene) = (XServer::start(SIZE), Scene::typing(SIZE, Theme::DARK, KEYS));
    let window = SceneWindow::open(&server, &scene);
    let mut cluster = Cluster::with(RELAYS, false, &[], Vec::new());
    let share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let type_keys = || {
        window.paint(&[], true);
        play(&scene, |step| window.paint(step, false));
    };
    let mut costs = [Duration::ZERO; 2];
    for relay in [0, 1, 1, 0] {
        costs[relay] += node_cost(&cluster, relay, &share, type_keys);
    }
    let ratio = costs[1].div_duration_f64(costs[0]);
    println!(
        "The node's CPU with {COST_VIEWERS} viewers: {:.0?} at its own relay, {:.0?} at another.",
        costs[0], costs[1]
    );

    let runtime = background_runtime();
    let revoke = |round| {
        let link = cluster.token(round % RELAYS, &["--node", "desk"]);
        let mut connection = runtime.block_on(load::join(&link, Role::Viewer)).unwrap();
        let cut = runtime.spawn(async move {
            while connection.receive().await.is_ok() {}
            Instant::now()
        });
        let start = Instant::now();
        cluster.ask(&["revoke", "--token", &link]);
        runtime.block_on(cut).unwrap() - start
    };
    let revocations = (0..ROUNDS * RELAYS).map(revoke).collect();

    let viewers: Vec<_> =
        (0..RELAYS).map(|relay| add_viewer(&runtime, &cluster.token(relay, &["--node", "desk"]))).collect();
    wait_until("the pictures", || viewers.iter().all(|outage| outage.lock().unwrap().ended.is_some()));
    let [mut drains, mut kills] = [Vec::new(), Vec::new()];
    for is_kill in [false, true].repeat(ROUNDS) {
        let home = wait_for("the node", || cluster.home_of("desk"));
        viewers.iter().for_each(|outage| *outage.lock().unwrap() = Outage::default());
        let start = Instant::now();
        let process = &mut cluster.relays[home].process;
        _ = if is_kill { process.kill() } else { process.terminate() };
        for outage in &viewers {
            let ((began, painted), ended) = wait_for("an exact picture", || {
                let Outage { began, painted, ended } = *outage.lock().unwrap();
                began.zip(painted).zip(ended)
            });
            if is_kill { kills.push(ended - start) } else { drains.push(painted - began) }
        }
        cluster.restart(home);
        cluster.await_whole();
    }
    let are_met = [
        report("From the start of `revoke` to the viewer's end", revocations, MAX_REVOCATION),
        report("The gap at a drain, until the next picture", drains, MAX_DRAIN_GAP),
        report("From a kill until the picture is exact", kills, MAX_KILL_GAP),
    ];
    are_met == [true; 3] && ratio < MAX_COST_RATIO
}
