//! The choice of encoder, its replacement, and the quirks of hardware.

mod stand_ins;

use framewire_engine::{
    EncoderChoice, Node, NodeEvent, NodeOptions, Size, Source, ViewerEvent, check_encoders, try_encoders,
};
use framewire_rig::{Relay, SceneWindow, TEST_TIMEOUT, XServer, wait_until};
use framewire_scenes::{Scene, psnr};
use tokio::runtime::Runtime;

use self::stand_ins::{MAX_WIDTH, NVENC, Quirk, START_LOCK, VA, card, with_stand_ins};
use crate::support::{TestViewer, runtime};

const SIZE: Size = Size::new(MAX_WIDTH as u32 + 120, 500);

struct Fixture {
    client: TestViewer,
    node: Node,
    runtime: Runtime,
    film: Scene,
    scene_window: SceneWindow,
    server: XServer,
    _relay: Relay,
}

impl Fixture {
    fn start(encoder: EncoderChoice) -> Self {
        let server = XServer::start(SIZE);
        let film = Scene::film(SIZE, Size::new(501, 301), 12);
        let relay = Relay::start(&[]);
        let runtime = runtime();
        let mut options = NodeOptions::default();
        options.encoder = encoder;
        let source = Source::x11(&server.display).unwrap();
        let link = relay.token(&["--role", "node", "--node", "a"]);
        let node = runtime.block_on(Node::start(source, link.parse().unwrap(), options)).unwrap();
        let scene_window = SceneWindow::open(&server, &film);
        let mut client = TestViewer::connect(&relay.token(&["--node", "a"]));
        client.until_matches_server(&server);
        Self { client, node, runtime, film, scene_window, server, _relay: relay }
    }

    /// Every frame must reach the viewer and look right, with no interruption.
    fn play(&mut self, frames: usize) {
        for step in self.film.steps.iter().cycle().take(frames) {
            self.scene_window.paint(step, false);
            self.client.until(|viewer, event| {
                assert!(!matches!(event, ViewerEvent::Interrupted(_)), "{event:?}");
                psnr(viewer.picture().crop(step[0].to), self.film.pictures[step[0].picture].view()) > 30.0
            });
        }
    }

    fn change_film(&mut self, size: Size) {
        self.film = Scene::film(SIZE, size, 12);
        self.scene_window = SceneWindow::open(&self.server, &self.film);
        self.client.until_matches_server(&self.server);
    }

    /// Plays until the NVENC stand-in has encoded this many more frames.
    fn play_on_nvenc(&mut self, frames: i32) {
        let goal = card(NVENC).frames_left - frames;
        wait_until("frames of video", || {
            self.play(3);
            card(NVENC).frames_left <= goal
        });
    }

    fn failures(&mut self) -> Vec<String> {
        let mut next = || {
            self.runtime.block_on(async { tokio::time::timeout(Default::default(), self.node.next_event()).await.ok() })
        };
        let failure = |event| {
            if let Ok(NodeEvent::EncoderFailed(problem)) = event { Some(problem.message().into()) } else { None }
        };
        std::iter::from_fn(&mut next).filter_map(failure).collect()
    }
}

#[test]
fn an_encoder_is_chosen_only_if_a_trial_encode_works() {
    with_stand_ins([0, i32::MAX], || {
        let trials = try_encoders(Size::new(321, 241)).unwrap();
        assert!(
            trials[0].installed
                && trials[0].outcome.as_ref().is_err_and(|problem| problem.message().contains("out of sessions"))
        );
        let mut fixture = Fixture::start(EncoderChoice::Best);
        assert_eq!(fixture.node.encoder(), Some("vah264enc"));
        let before = card(VA).frames_left;
        fixture.play(20);
        assert!(card(VA).frames_left < before);
        assert_eq!(fixture.failures(), [""; 0]);
    });
    with_stand_ins([0, 0], || assert_eq!(Fixture::start(EncoderChoice::Best).node.encoder(), Some("x264enc")));
}

#[test]
fn encoders_that_fail_or_hang_are_replaced_without_ending_the_stream() {
    with_stand_ins([3 + 5, 3 + 5], || {
        let mut fixture = Fixture::start(EncoderChoice::Best);
        assert_eq!(fixture.node.encoder(), Some("nvh264enc"));
        fixture.play(60);
        let failures = [
            "The video encoder nvh264enc failed: out of sessions.",
            "The video encoder vah264enc failed: it gave no frame in 1 s.",
        ];
        assert_eq!(fixture.failures(), failures);
        fixture.client.until_matches_server(&fixture.server);
    });
}

#[test]
fn updates_go_on_while_an_encoder_starts() {
    with_stand_ins([i32::MAX, 0], || {
        let mut fixture = Fixture::start(EncoderChoice::Best);
        let starting = START_LOCK.lock().unwrap();
        fixture.play(6);
        drop(starting);
        fixture.play_on_nvenc(1);
        assert_eq!(fixture.failures(), [""; 0]);
    });
}

#[test]
fn an_encoder_with_wrong_colours_or_a_frame_of_delay_is_skipped_at_startup() {
    for (quirk, reason) in [(Quirk::WrongRange, "turns the colour"), (Quirk::Delay, "gave no frame")] {
        with_stand_ins([i32::MAX; 2], || {
            card(NVENC).quirk = quirk;
            assert_eq!(Fixture::start(EncoderChoice::Best).node.encoder(), Some("vah264enc"));
            let problem = try_encoders(Size::new(320, 240)).unwrap().swap_remove(0).outcome.unwrap_err();
            assert!(problem.message().contains(reason), "{problem}");
        });
    }
}

#[test]
fn a_dropped_frame_goes_as_a_still_and_the_encoder_stays() {
    with_stand_ins([i32::MAX, 0], || {
        card(NVENC).quirk = Quirk::Drops;
        let mut fixture = Fixture::start(EncoderChoice::Best);
        fixture.play_on_nvenc(20);
        assert_eq!(fixture.failures(), [""; 0]);
    });
}

#[test]
fn a_film_that_is_too_wide_for_the_card_neither_bans_it_nor_closes_its_device() {
    with_stand_ins([i32::MAX; 2], || {
        let mut fixture = Fixture::start(EncoderChoice::Best);
        fixture.play_on_nvenc(3);
        let starts = card(NVENC).starts;
        let devices = card(NVENC).devices_opened;
        fixture.change_film(Size::new(MAX_WIDTH as u32 + 80, 200));
        fixture.play(24);
        fixture.change_film(Size::new(400, 400));
        fixture.play_on_nvenc(3);
        assert_eq!(fixture.failures(), [""; 0]);
        assert!(card(NVENC).starts > starts);
        assert_eq!(card(NVENC).devices_opened, devices);
    });
}

#[test]
fn a_card_that_ran_out_of_sessions_is_tried_again_for_a_later_film() {
    with_stand_ins([3 + 2, i32::MAX], || {
        let mut fixture = Fixture::start(EncoderChoice::Best);
        wait_until("the failure", || {
            fixture.play(3);
            !fixture.failures().is_empty()
        });
        card(NVENC).frames_left = i32::MAX;
        wait_until("the card's return", || {
            // Longer than an idle encoder is kept.
            fixture.client.idle_for(std::time::Duration::from_secs(6));
            fixture.play(6);
            card(NVENC).frames_left < i32::MAX
        });
    });
}

#[test]
fn the_self_test_passes_good_encoders_and_names_what_is_wrong_with_a_bad_one() {
    with_stand_ins([i32::MAX; 2], || {
        card(NVENC).quirk = Quirk::WrongRange;
        let checks = check_encoders().unwrap();
        let failed: Vec<_> = checks.iter().filter(|check| check.outcome.is_err()).collect();
        assert!(
            matches!(&failed[..], [only] if (&*only.encoder, only.name) == ("nvh264enc", "colours")),
            "{failed:#?}"
        );
        assert_eq!(checks.iter().filter(|check| check.encoder == "x264enc").count(), 6);
        let change = checks.iter().find(|check| (&*check.encoder, check.name) == ("vah264enc", "bitrate change"));
        assert!(change.unwrap().outcome.as_ref().unwrap().ends_with("with a key frame"));
        let va = card(VA);
        assert_eq!((va.bitrate, va.buffer), (150, 77));
    });
}

#[test]
fn each_software_encoder_and_none_at_all_reach_the_engines_viewer() {
    with_stand_ins([0, 0], || {
        for name in [Some("x264enc"), Some("openh264enc"), Some("vp9enc"), Some("vp8enc"), None] {
            let mut fixture =
                Fixture::start(name.map_or(EncoderChoice::None, |name| EncoderChoice::Named(name.into())));
            assert_eq!(fixture.node.encoder(), name);
            fixture.play(12);
            fixture.client.until_matches_server(&fixture.server);
            assert_eq!(fixture.failures(), [""; 0]);
        }
    });
}

#[test]
fn a_viewer_gives_up_the_codec_that_failed_and_keeps_the_better_one() {
    use framewire_protocol::{Message, Monitor, Role, Update, codecs};
    const VP8: u32 = 2;
    // A Video operation for the whole picture, in a raw block of zstd, and an invalid video frame.
    let script = [8, VP8 as u8, 1, 0, 0, 64, 64, 4, 1, 127, 0, 64, 64];
    let zstd = [&[0x28, 0xB5, 0x2F, 0xFD, 0, 0, (script.len() as u8) << 3, 0, 0][..], &script].concat();
    let keyframe = [&[3, 64, 64, 0, script.len() as u8, zstd.len() as u8][..], &zstd, b"junk"].concat();

    let relay = Relay::start(&[]);
    let node = async {
        let mut node = framewire_rig::load::join(&relay.node_link("desk"), Role::Node).await.unwrap();
        node.sender()
            .send(Message::Monitors { source: String::new(), monitors: vec![Monitor::new("", (0, 0), (64, 64))] });
        let mut offered = Vec::new();
        while offered.len() < 2 {
            if let Message::OpenLane { lane, codecs, .. } = node.receive().await.unwrap() {
                offered.push(codecs);
                let update = Update { lane, monitor: 0, flags: Update::KEY, age: 0, data: keyframe.clone().into() };
                node.sender().send(Message::Update { update });
            }
        }
        offered
    };
    let offered = runtime().block_on(async {
        let link = relay.token(&["--node", "desk"]).parse().unwrap();
        let mut viewer = framewire_engine::Viewer::connect(link, Default::default()).await.unwrap();
        tokio::select! {
            offered = tokio::time::timeout(TEST_TIMEOUT, node) => offered.unwrap(),
            () = async { while viewer.next_event().await.is_ok() {} } => panic!("the viewer has ended"),
        }
    });
    let all = codecs::ANY_VIDEO | codecs::COLUMNS | codecs::STRIP | codecs::FULL_CHROMA | codecs::HALF_SIZE;
    assert_eq!(offered, [all, all - VP8]);
}
