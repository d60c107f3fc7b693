//! Rounds of kills and partitions, after each of which nothing that was acknowledged may be missing.

use std::collections::{BTreeMap, BTreeSet};

use framewire_engine::{Viewer, ViewerOptions, code};
use framewire_protocol::Role;
use framewire_rig::{Cluster, Gate, ObjectStore, SceneWindow, Share, XServer, load, wait_until};
use framewire_scenes::{Scene, art::Theme};
use serde_json::Value;

use super::{get, items};
use crate::support::{SIZE, TestViewer, play, runtime};

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillRelay,
    DrainRelay,
    KillPostgres,
    KillStore,
    CutDatabase,
    CutPeers,
    CutRelay,
    CutStore,
}

/// What commands have shown or confirmed.
#[derive(Default)]
struct Acknowledged {
    revoked: Vec<String>,
    entries: BTreeSet<String>,
    /// Each recording's length.
    recorded: BTreeMap<String, u64>,
    sent: u64,
}

impl Acknowledged {
    /// Checks that all is still there, and adds what is new.
    fn check(&mut self, cluster: &Cluster, player: &str) {
        for (link, index) in self.revoked.iter().flat_map(|link| (0..3).map(move |index| (link, index))) {
            let link = link.replace(&cluster.relays[0].address, &cluster.relays[index].address);
            wait_until("a refusal", || {
                runtime()
                    .block_on(load::join(&link, Role::Viewer))
                    .is_err_and(|problem| problem.code() == code::TOKEN_REVOKED)
            });
        }
        let audit = cluster.ask(&["audit", "--last", "100000"]);
        let entries: BTreeSet<_> = items(&audit["entries"]).iter().map(Value::to_string).collect();
        assert!(entries.is_superset(&self.entries));
        assert_eq!(cluster.postgres.query("SELECT count(*) FROM framewire.audit WHERE event = 'lost'"), "0");
        self.entries = entries;
        let sent = cluster.ask(&["usage"])["sent"].as_u64().unwrap();
        assert!(sent >= std::mem::replace(&mut self.sent, sent));

        // What any relay has listed, if only from its spool, must come to be played from every other.
        let list = |index| {
            let (_, list) = get(&format!("{}/n/desk/recordings", cluster.url(index)), player);
            let list = serde_json::from_str::<Value>(&list).unwrap()["recordings"].take();
            let length = |each: &Value| (each["id"].as_str().unwrap().to_owned(), each["duration"].as_u64().unwrap());
            list.as_array().into_iter().flatten().map(length).collect::<BTreeMap<_, _>>()
        };
        for index in 0..3 {
            wait_until("the recordings", || {
                let listed = list(index);
                self.recorded.iter().all(|(id, length)| listed.get(id) >= Some(length))
            });
        }
        for id in self.recorded.keys() {
            wait_until("an intact recording", || {
                let (status, outline) = get(&format!("{}/n/desk/recordings/{id}", cluster.url(0)), player);
                status == 200 && !outline.contains(code::RECORDING_DAMAGED)
            });
        }
        for (id, length) in (0..3).flat_map(list) {
            let known = self.recorded.entry(id).or_default();
            *known = length.max(*known);
        }
    }
}

#[test]
#[ignore = "slow, and needs SeaweedFS; scripts/test --full runs it"]
fn nothing_acknowledged_is_lost_to_kills_and_partitions() {
    use Fault::*;
    let (server, mut store) = (XServer::start(SIZE), ObjectStore::start());
    let scene = Scene::typing(SIZE, Theme::DARK, 10);
    let window = SceneWindow::open(&server, &scene);
    let store_gate = Gate::before(&store.address);
    let arguments = ["--record", "--storage", ObjectStore::ADDRESS, "--connections-per-minute", "100000"];
    let mut cluster = Cluster::with(3, true, &arguments, ObjectStore::environment(&store_gate.address));
    let _share = Share::start(&server.display, &["--relay", &cluster.node_link(0, "desk")]);
    let player = cluster.token(0, &["--node", "desk", "--replay"]);
    let links = [0, 1, 2].map(|index| cluster.token(index, &["--node", "desk"]));
    let executor = runtime();
    for link in &links {
        let mut viewer = executor.block_on(Viewer::connect(link.parse().unwrap(), ViewerOptions::default())).unwrap();
        executor.spawn(async move { while viewer.next_event().await.is_ok() {} });
    }
    let mut random = fastrand::Rng::with_seed(27);
    let mut faults =
        [KillRelay, DrainRelay, KillPostgres, KillStore, CutDatabase, CutPeers, CutRelay, CutStore].repeat(2);
    random.shuffle(&mut faults);
    let mut acknowledged = Acknowledged::default();
    for fault in faults {
        let home = cluster.home_of("desk").unwrap();
        eprintln!("{fault:?}, with the node at relay {home}");
        let links_to_revoke = [(); 2].map(|()| cluster.token(0, &["--node", "desk"]));
        let mut revoke = |cluster: &Cluster, link: &String| {
            if cluster.relays[0].run(&["revoke", "--token", link]).status.success() {
                acknowledged.revoked.push(link.clone());
            }
        };
        revoke(&cluster, &links_to_revoke[0]);
        match fault {
            KillRelay => _ = cluster.relays[home].process.kill(),
            DrainRelay => _ = cluster.relays[home].process.terminate(),
            KillPostgres => cluster.postgres.kill(),
            KillStore => _ = store.process.kill(),
            CutStore => store_gate.set_open(false),
            CutDatabase | CutPeers | CutRelay => {
                cluster.database_gates[home].set_open(matches!(fault, CutPeers));
                cluster.peer_gates.iter().for_each(|gate| gate.set_open(matches!(fault, CutDatabase)));
            }
        }
        revoke(&cluster, &links_to_revoke[1]);
        let reachable = if matches!(fault, CutPeers | CutRelay) { home } else { (home + 1) % 3 };
        let mut client = TestViewer::connect(&links[reachable]);
        // Long enough for memberships to expire.
        for _ in 0..6 {
            play(&window, &scene);
            client.idle_for(std::time::Duration::from_secs(1));
        }
        client.until_matches_server(&server);
        drop(client);

        cluster
            .database_gates
            .iter()
            .chain(&cluster.peer_gates)
            .chain([&store_gate])
            .for_each(|gate| gate.set_open(true));
        match fault {
            KillRelay | DrainRelay => cluster.restart(home),
            KillPostgres => cluster.postgres.restart(),
            KillStore => store.restart(),
            _ => {}
        }
        cluster.await_whole();
        wait_until("every viewer", || {
            let node = &cluster.ask(&["status"])["nodes"][0];
            node["problem"].is_null()
                && items(&node["viewers"]).iter().filter(|viewer| viewer["preset"].is_string()).count() == 3
        });
        acknowledged.check(&cluster, &player);
    }
    acknowledged.check(&cluster, &player);
}
