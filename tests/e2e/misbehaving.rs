//! Peers that misbehave, on both transports. Each is told why it is dropped, costs the relay little, and harms nobody else.

use std::time::Duration;

use framewire_rig::{PATIENCE, Relay, Share, Stage, XServer, load, wait_for};
use framewire_scenes::Scene;
use framewire_transport::{Connection, Dialer, Message, Monitor, Problem, Role, Update, code};
use tokio::{runtime::Runtime, time::timeout};

use crate::support::{Browser, SIZE, Watcher, play, runtime};

const TRANSPORTS: [&str; 2] = ["", "&transport=websocket"];

/// A relay with an honest node and viewer on it.
struct Scenery {
    watcher: Watcher,
    _share: Share,
    stage: Stage,
    scene: Scene,
    server: XServer,
    relay: Relay,
    runtime: Runtime,
}

impl Scenery {
    fn start() -> Self {
        let (server, relay, scene) = (XServer::start(SIZE), Relay::start(&[]), Scene::drag(SIZE, 10));
        let (stage, share) =
            (Stage::open(&server, &scene), Share::start(&server.display, &["--relay", &relay.node_link("desk")]));
        let mut watcher = Watcher::connect(&share.link);
        watcher.until_equal(&server);
        Self { watcher, _share: share, stage, scene, server, relay, runtime: runtime() }
    }

    fn viewer_link(&self, node: &str, holder: &str, transport: &str) -> String {
        self.relay.token(&["--node", node, "--holder", holder]) + transport
    }

    fn join(&self, link: &str, role: Role) -> Connection {
        self.runtime.block_on(load::join(link, role)).unwrap()
    }

    #[track_caller]
    fn assert_dropped(&self, connection: Connection, code: &str, cause: &str) {
        let problem = self.runtime.block_on(ending(connection));
        assert!(problem.code() == code && problem.message().contains(cause), "{problem:?}");
    }

    /// Why the holder's connection has ended, by the audit.
    fn departure(&self, holder: &str) -> Option<String> {
        let left = self.relay.ask(&["audit", "--holder", holder, "--event", "left"]);
        left["entries"][0]["reason"].as_str().map(Into::into)
    }

    fn assert_unharmed(mut self, most_megabytes: u64) {
        play(&self.stage, &self.scene);
        self.watcher.until_equal(&self.server);
        assert_eq!(self.departure("node"), None);
        let peak = self.relay.process.peak_memory();
        assert!(peak < most_megabytes << 20, "the relay took {peak} bytes");
    }
}

async fn ending(mut connection: Connection) -> Problem {
    let ending = async {
        loop {
            if let Err(problem) = connection.receive().await {
                return problem;
            }
        }
    };
    timeout(PATIENCE, ending).await.expect("the relay to end the connection")
}

fn part(lane: u32, flags: u32, data: Vec<u8>) -> Message {
    Message::Update { update: Update { lane, monitor: 0, flags, age: 0, data: data.into() } }
}

fn monitors(width: u32, height: u32) -> Message {
    Message::Monitors { source: "a test".into(), monitors: vec![Monitor::new("", (0, 0), (width, height))] }
}

async fn opened_lane(node: &mut Connection) -> Result<u32, Problem> {
    loop {
        if let Message::OpenLane { lane, .. } = node.receive().await? {
            return Ok(lane);
        }
    }
}

#[test]
fn strangers_who_say_nothing_or_too_much() {
    let scenery = Scenery::start();
    let dial = |transport: &str| {
        let link = scenery.viewer_link("desk", "stranger", transport).parse().unwrap();
        scenery.runtime.block_on(Dialer::default().dial(&link, Role::Viewer)).unwrap()
    };
    let silent: Vec<_> = TRANSPORTS.iter().cycle().take(100).map(|transport| dial(transport)).collect();
    for transport in TRANSPORTS {
        let (early, wordy) = (dial(transport), dial(transport));
        early.sender().send(Message::Refresh { monitor: 0 });
        wordy.sender().send(Message::Task {
            id: 1,
            step: framewire_transport::Step::Upload { offset: 0, data: vec![0; 40_000].into() },
            from: 0,
        });
        scenery.assert_dropped(early, code::TOKEN_INVALID, "before any token");
        scenery.assert_dropped(wordy, code::PROTOCOL_VIOLATION, "not 1 to 33792");
    }
    silent.into_iter().for_each(|connection| scenery.assert_dropped(connection, code::TOKEN_MISSING, ""));
    scenery.assert_unharmed(80);
}

#[test]
fn viewers_who_ack_what_they_never_got_or_send_the_wrong_kind() {
    let scenery = Scenery::start();
    let faults = [
        (Message::Ack { monitor: 0, count: 1, held: 0, deferred: 0 }, "never sent"),
        (Message::Ack { monitor: 7, count: u32::MAX, held: u64::MAX, deferred: u64::MAX }, "never sent"),
        (Message::LinkRequest { role: Role::Controller, seconds: 60 }, "wrong way"),
        (Message::PointerMove { x: 0, y: 0, visible: true }, "wrong way"),
        (part(0, Update::KEY, vec![0; 9]), "wrong way"),
    ];
    for transport in TRANSPORTS {
        for (message, cause) in faults.clone() {
            let connection = scenery.join(&scenery.viewer_link("desk", "liar", transport), Role::Viewer);
            connection.sender().send(message);
            scenery.assert_dropped(connection, code::PROTOCOL_VIOLATION, cause);
        }
    }
    scenery.assert_unharmed(80);
}

#[test]
fn viewers_who_never_read() {
    let scenery = Scenery::start();
    let watch = |preset: String| Message::Watch { monitor: 0, preset, codecs: 0 };
    let join = |holder: &str, transport| scenery.join(&scenery.viewer_link("desk", holder, transport), Role::Viewer);
    let idle = TRANSPORTS.map(|transport| join(&format!("idle{transport}"), transport));
    idle.iter().for_each(|connection| connection.sender().send(watch(String::new())));
    for transport in TRANSPORTS {
        let (holder, asking) = (format!("asking{transport}"), join(&format!("asking{transport}"), transport));
        // Each is refused, in as many words.
        let reason = wait_for("the relay to drop it", || {
            (0..50).for_each(|_| asking.sender().send(watch("x".repeat(4000))));
            scenery.departure(&holder)
        });
        assert_eq!(reason, code::TOO_SLOW);
    }
    let mut scenery = scenery;
    for transport in TRANSPORTS {
        let reason = wait_for("the relay to drop it", || {
            scenery.watcher.until_quiet();
            scenery.departure(&format!("idle{transport}"))
        });
        assert_eq!(reason, code::TOO_SLOW);
    }
    scenery.assert_unharmed(80);
}

#[test]
fn nodes_that_claim_too_much_or_never_finish_an_update() {
    let scenery = Scenery::start();
    let long = Monitor::new(&"x".repeat(8000), (0, 0), (8, 8));
    let claims = [
        (monitors(u32::MAX, u32::MAX), "16384"),
        (monitors(16_384, 16_384), "pixels"),
        (Message::Monitors { source: String::new(), monitors: vec![long; 9] }, "longer than"),
        (Message::Refresh { monitor: 0 }, "wrong way"),
    ];
    let join = |transport: &str| {
        let link = scenery.relay.token(&["--role", "node", "--node", "rogue", "--holder", "rogue"]);
        scenery.join(&(link + transport), Role::Node)
    };
    for transport in TRANSPORTS {
        for (message, cause) in claims.clone() {
            let node = join(transport);
            node.sender().send(message);
            scenery.assert_dropped(node, code::PROTOCOL_VIOLATION, cause);
        }
        let (mut node, viewer) = (join(transport), scenery.join(&scenery.viewer_link("rogue", "", ""), Role::Viewer));
        let watching = scenery.runtime.spawn(load::watch(viewer, "", |_| {}));
        node.sender().send(monitors(640, 480));
        let endless = async {
            let lane = opened_lane(&mut node).await?;
            loop {
                (0..2).for_each(|_| node.sender().send(part(lane, Update::KEY | Update::MORE, vec![0; 256 << 10])));
                while !matches!(node.receive().await?, Message::Ack { .. }) {}
            }
        };
        let ended: Result<(), Problem> = scenery.runtime.block_on(async { timeout(PATIENCE, endless).await }).unwrap();
        assert!(ended.as_ref().is_err_and(|problem| problem.message().contains("unfinished updates")), "{ended:?}");
        watching.abort();
    }
    scenery.assert_unharmed(240);
}

/// A keyframe of 64x64 that promises a script of 1,000 bytes, and inflates to 8 GiB.
fn bomb() -> Vec<u8> {
    let (frame_header, run_of_128_kib) = ([0x28, 0xB5, 0x2F, 0xFD, 0, 13 << 3], [2, 0, 0x10, 1]);
    let piece = [&frame_header[..], &run_of_128_kib.repeat(1 << 16)].concat();
    let length = [piece.len() as u8 | 0x80, (piece.len() >> 7) as u8 | 0x80, (piece.len() >> 14) as u8];
    [&[3, 64, 64, 0, 0xE8, 7][..], &length, &piece].concat()
}

#[test]
fn a_node_whose_update_inflates_without_end() {
    let scenery = Scenery::start();
    let mut node = scenery.join(&scenery.relay.token(&["--role", "node", "--node", "rogue"]), Role::Node);
    node.sender().send(monitors(64, 64));
    scenery.runtime.spawn(async move {
        loop {
            node.sender().send(Message::Heartbeat { round_trip: 0 });
            if let Ok(opened) = timeout(Duration::from_secs(1), opened_lane(&mut node)).await {
                let Ok(lane) = opened else { return };
                let update = Update { lane, monitor: 0, flags: Update::KEY, age: 0, data: bomb().into() };
                update.into_parts().for_each(|part| node.sender().send(part));
            }
        }
    });
    let link = scenery.viewer_link("rogue", "", "");
    Watcher::connect(&link).until_interrupted(code::DECODE_FAILED);
    let browser = Browser::start("chromium");
    let tab = browser.open(&link);
    wait_for("the page to say why it has no picture", || {
        (tab.evaluate("document.getElementById('view').state.problem?.code") == code::DECODE_FAILED).then_some(())
    });
    scenery.assert_unharmed(80);
}
