//! Peers that misbehave, on both transports. Each peer is told why it is dropped, costs the relay little, and harms nobody else.

use std::time::Duration;

use framewire_protocol::{Message, Monitor, Problem, Role, Update, code};
use framewire_rig::{Relay, SceneWindow, Share, TEST_TIMEOUT, XServer, load, wait_for};
use framewire_scenes::Scene;
use framewire_transport::{Connection, Dialer};
use tokio::{runtime::Runtime, time::timeout};

use crate::support::{Browser, SIZE, TestViewer, play, runtime};

const TRANSPORTS: [&str; 2] = ["", "&transport=websocket"];

/// A relay with a well-behaved node and viewer.
struct Fixture {
    client: TestViewer,
    _share: Share,
    scene_window: SceneWindow,
    scene: Scene,
    server: XServer,
    relay: Relay,
    runtime: Runtime,
}

impl Fixture {
    fn start() -> Self {
        let server = XServer::start(SIZE);
        let relay = Relay::start(&[]);
        let scene = Scene::drag(SIZE, 10);
        let scene_window = SceneWindow::open(&server, &scene);
        let share = Share::start(&server.display, &["--relay", &relay.node_link("desk")]);
        let mut client = TestViewer::connect(&share.link);
        client.until_matches_server(&server);
        Self { client, _share: share, scene_window, scene, server, relay, runtime: runtime() }
    }

    fn viewer_link(&self, node: &str, holder: &str, transport: &str) -> String {
        self.relay.token(&["--node", node, "--holder", holder]) + transport
    }

    fn join(&self, link: &str, role: Role) -> Connection {
        self.runtime.block_on(load::join(link, role)).unwrap()
    }

    #[track_caller]
    fn assert_dropped(&self, connection: Connection, code: &str, cause: &str) {
        let problem = self.runtime.block_on(closing_problem(connection));
        assert!(problem.code() == code && problem.message().contains(cause), "{problem:?}");
    }

    /// Why the holder's connection has ended, by the audit.
    fn leave_reason(&self, holder: &str) -> Option<String> {
        let left = self.relay.ask(&["audit", "--holder", holder, "--event", "left"]);
        left["entries"][0]["reason"].as_str().map(Into::into)
    }

    fn assert_healthy(mut self, max_megabytes: u64) {
        play(&self.scene_window, &self.scene);
        self.client.until_matches_server(&self.server);
        assert_eq!(self.leave_reason("node"), None);
        let peak = self.relay.process.peak_memory();
        assert!(peak < max_megabytes << 20, "the relay took {peak} bytes");
    }
}

async fn closing_problem(mut connection: Connection) -> Problem {
    let closing_problem = async {
        loop {
            if let Err(problem) = connection.receive().await {
                return problem;
            }
        }
    };
    timeout(TEST_TIMEOUT, closing_problem).await.expect("the relay to end the connection")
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
fn silent_or_oversized_unauthenticated_peers_are_dropped() {
    let fixture = Fixture::start();
    let dial = |transport: &str| {
        let link = fixture.viewer_link("desk", "stranger", transport).parse().unwrap();
        fixture.runtime.block_on(Dialer::default().dial(&link, Role::Viewer)).unwrap()
    };
    let silent: Vec<_> = TRANSPORTS.iter().cycle().take(100).map(|transport| dial(transport)).collect();
    for transport in TRANSPORTS {
        let early = dial(transport);
        let oversized = dial(transport);
        early.sender().send(Message::Refresh { monitor: 0 });
        oversized.sender().send(Message::Task {
            id: 1,
            step: framewire_protocol::Step::Upload { offset: 0, data: vec![0; 40_000].into() },
            from: 0,
        });
        fixture.assert_dropped(early, code::TOKEN_INVALID, "before any token");
        fixture.assert_dropped(oversized, code::PROTOCOL_VIOLATION, "not 1 to 33792");
    }
    for connection in silent {
        fixture.assert_dropped(connection, code::TOKEN_MISSING, "");
    }
    fixture.assert_healthy(80);
}

#[test]
fn viewers_that_send_false_acks_or_node_messages_are_dropped() {
    let fixture = Fixture::start();
    let faults = [
        (Message::Ack { monitor: 0, count: 1, held: 0, deferred: 0 }, "never sent"),
        (Message::Ack { monitor: 7, count: u32::MAX, held: u64::MAX, deferred: u64::MAX }, "never sent"),
        (Message::LinkRequest { role: Role::Controller, seconds: 60 }, "wrong way"),
        (Message::PointerMove { x: 0, y: 0, visible: true }, "wrong way"),
        (part(0, Update::KEY, vec![0; 9]), "wrong way"),
    ];
    for transport in TRANSPORTS {
        for (message, cause) in faults.clone() {
            let connection = fixture.join(&fixture.viewer_link("desk", "liar", transport), Role::Viewer);
            connection.sender().send(message);
            fixture.assert_dropped(connection, code::PROTOCOL_VIOLATION, cause);
        }
    }
    fixture.assert_healthy(80);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn viewers_that_never_read_are_dropped() {
    let fixture = Fixture::start();
    let watch = |preset: String| Message::Watch { monitor: 0, preset, codecs: 0 };
    let join = |holder: &str, transport| fixture.join(&fixture.viewer_link("desk", holder, transport), Role::Viewer);
    let idle = TRANSPORTS.map(|transport| join(&format!("idle{transport}"), transport));
    for connection in &idle {
        connection.sender().send(watch(String::new()));
    }
    for transport in TRANSPORTS {
        let holder = format!("asking{transport}");
        let asking = join(&format!("asking{transport}"), transport);
        // Each request is refused with a reply of about the same length.
        let reason = wait_for("the relay to drop it", || {
            for _ in 0..50 {
                asking.sender().send(watch("x".repeat(4000)));
            }
            fixture.leave_reason(&holder)
        });
        assert_eq!(reason, code::TOO_SLOW);
    }
    let mut fixture = fixture;
    for transport in TRANSPORTS {
        let reason = wait_for("the relay to drop it", || {
            fixture.client.until_quiet();
            fixture.leave_reason(&format!("idle{transport}"))
        });
        assert_eq!(reason, code::TOO_SLOW);
    }
    fixture.assert_healthy(80);
}

#[test]
fn nodes_that_exceed_limits_or_never_finish_an_update_are_dropped() {
    let fixture = Fixture::start();
    let long = Monitor::new(&"x".repeat(8000), (0, 0), (8, 8));
    let claims = [
        (monitors(u32::MAX, u32::MAX), "16384"),
        (monitors(16_384, 16_384), "pixels"),
        (Message::Monitors { source: String::new(), monitors: vec![long; 9] }, "longer than"),
        (Message::Refresh { monitor: 0 }, "wrong way"),
    ];
    let join = |transport: &str| {
        let link = fixture.relay.token(&["--role", "node", "--node", "rogue", "--holder", "rogue"]);
        fixture.join(&(link + transport), Role::Node)
    };
    for transport in TRANSPORTS {
        for (message, cause) in claims.clone() {
            let node = join(transport);
            node.sender().send(message);
            fixture.assert_dropped(node, code::PROTOCOL_VIOLATION, cause);
        }
        let mut node = join(transport);
        let viewer = fixture.join(&fixture.viewer_link("rogue", "", ""), Role::Viewer);
        let watching = fixture.runtime.spawn(load::watch(viewer, "", |_| {}));
        node.sender().send(monitors(640, 480));
        let endless = async {
            let lane = opened_lane(&mut node).await?;
            loop {
                for _ in 0..2 {
                    node.sender().send(part(lane, Update::KEY | Update::MORE, vec![0; 256 << 10]));
                }
                while !matches!(node.receive().await?, Message::Ack { .. }) {}
            }
        };
        let ended: Result<(), Problem> =
            fixture.runtime.block_on(async { timeout(TEST_TIMEOUT, endless).await }).unwrap();
        assert!(ended.as_ref().is_err_and(|problem| problem.message().contains("unfinished updates")), "{ended:?}");
        watching.abort();
    }
    fixture.assert_healthy(240);
}

/// A keyframe of 64x64 that promises a script of 1,000 bytes, and inflates to 8 GiB.
fn decompression_bomb() -> Vec<u8> {
    let frame_header = [0x28, 0xB5, 0x2F, 0xFD, 0, 13 << 3];
    let run_of_128_kib = [2, 0, 0x10, 1];
    let piece = [&frame_header[..], &run_of_128_kib.repeat(1 << 16)].concat();
    let length = [piece.len() as u8 | 0x80, (piece.len() >> 7) as u8 | 0x80, (piece.len() >> 14) as u8];
    [&[3, 64, 64, 0, 0xE8, 7][..], &length, &piece].concat()
}

#[test]
fn a_decompression_bomb_fails_to_decode() {
    let fixture = Fixture::start();
    let mut node = fixture.join(&fixture.relay.token(&["--role", "node", "--node", "rogue"]), Role::Node);
    node.sender().send(monitors(64, 64));
    fixture.runtime.spawn(async move {
        loop {
            node.sender().send(Message::Heartbeat { round_trip: 0 });
            if let Ok(opened) = timeout(Duration::from_secs(1), opened_lane(&mut node)).await {
                let Ok(lane) = opened else { return };
                let update = Update { lane, monitor: 0, flags: Update::KEY, age: 0, data: decompression_bomb().into() };
                for part in update.into_parts() {
                    node.sender().send(part);
                }
            }
        }
    });
    let link = fixture.viewer_link("rogue", "", "");
    TestViewer::connect(&link).until_interrupted(code::DECODE_FAILED);
    let browser = Browser::start("chromium");
    let tab = browser.open(&link);
    wait_for("the page to say why it has no picture", || {
        (tab.evaluate("document.getElementById('view').state.problem?.code") == code::DECODE_FAILED).then_some(())
    });
    fixture.assert_healthy(80);
}
