//! The choice of encoder and its replacement. No test machine has a hardware encoder, so elements registered here stand
//! in under their names: each is x264 with a fault.

use std::sync::{
    LazyLock, Mutex,
    atomic::{AtomicI32, Ordering},
};

use framewire_engine::{EncoderChoice, Node, NodeEvent, NodeOptions, Size, Source, ViewerEvent, try_encoders};
use framewire_rig::{Relay, SceneWindow, TEST_TIMEOUT, XServer};
use framewire_scenes::{Scene, psnr};
use gstreamer::{self as gst, glib, prelude::*, subclass::prelude::*};
use tokio::runtime::Runtime;

use crate::support::{SIZE, TestViewer, runtime};

#[derive(Clone, Copy)]
enum Fault {
    Error,
    Hang,
}

/// The tests share the elements, so they take turns.
static TEST_LOCK: Mutex<()> = Mutex::new(());
/// Frames that "nvh264enc" and "vah264enc" will still encode.
static FRAMES_LEFT: [AtomicI32; 2] = [const { AtomicI32::new(0) }; 2];
/// While this is held, the stand-ins do not finish starting.
static START_LOCK: Mutex<()> = Mutex::new(());

macro_rules! fake_encoder {
    ($module:ident, $name:literal, $index:literal, $fault:expr, $format:literal) => {
        mod $module {
            use super::*;

            #[derive(Default)]
            pub(super) struct Inner;

            #[glib::object_subclass]
            impl ObjectSubclass for Inner {
                const NAME: &'static str = concat!("StandIn_", $name);
                type Type = Element;
                type ParentType = gst::Bin;
            }

            impl ObjectImpl for Inner {
                fn constructed(&self) {
                    self.parent_constructed();
                    build(self.obj().upcast_ref(), &FRAMES_LEFT[$index], $fault, $format);
                }
            }
            impl GstObjectImpl for Inner {}
            impl BinImpl for Inner {}
            impl ElementImpl for Inner {
                fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                    Some(&METADATA)
                }
            }

            glib::wrapper! {
                pub(super) struct Element(ObjectSubclass<Inner>) @extends gst::Bin, gst::Element, gst::Object;
            }

            pub(super) fn register() {
                gst::Element::register(None, $name, gst::Rank::NONE, Element::static_type()).unwrap();
            }
        }
    };
}
fake_encoder!(failing, "nvh264enc", 0, Fault::Error, "I420");
fake_encoder!(hanging, "vah264enc", 1, Fault::Hang, "NV12");

static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
    gst::subclass::ElementMetadata::new("Stand-in", "Codec/Encoder/Video", "x264 with a fault", "framewire")
});

/// Builds a fake encoder. Like real hardware, it may take only NV12, and gives length-prefixed H.264.
fn build(bin: &gst::Bin, frames_left: &'static AtomicI32, fault: Fault, format: &str) {
    let inner =
        "x264enc tune=zerolatency speed-preset=ultrafast pass=quant ! capsfilter caps=video/x-h264,stream-format=avc";
    let inner = gst::parse::bin_from_description(inner, true).unwrap();
    bin.add(&inner).unwrap();
    let caps = gst::Caps::builder("video/x-raw").field("format", format).build();
    let template = gst::PadTemplate::new("sink", gst::PadDirection::Sink, gst::PadPresence::Always, &caps).unwrap();
    let sink = gst::GhostPad::from_template_with_target(&template, &inner.static_pad("sink").unwrap()).unwrap();
    sink.add_probe(gst::PadProbeType::BUFFER, move |pad, _| {
        if frames_left.fetch_sub(1, Ordering::SeqCst) > 0 {
            return gst::PadProbeReturn::Ok;
        }
        match fault {
            Fault::Error => {
                gst::element_error!(pad.parent_element().unwrap(), gst::LibraryError::Encode, ("out of sessions"))
            }
            Fault::Hang => std::thread::sleep(TEST_TIMEOUT * 2),
        }
        gst::PadProbeReturn::Handled
    });
    sink.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |_, _| {
        drop(START_LOCK.lock());
        gst::PadProbeReturn::Ok
    });
    bin.add_pad(&sink).unwrap();
    bin.add_pad(&gst::GhostPad::with_target(&inner.static_pad("src").unwrap()).unwrap()).unwrap();
}

fn with_fake_encoders(frames: [i32; 2], test: impl FnOnce()) {
    let _guard = TEST_LOCK.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    gst::init().unwrap();
    failing::register();
    hanging::register();
    for (left, frames) in FRAMES_LEFT.iter().zip(frames) {
        left.store(frames, Ordering::SeqCst);
    }
    test();
}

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
    with_fake_encoders([0, i32::MAX], || {
        let trials = try_encoders(Size::new(321, 241)).unwrap();
        assert!(
            trials[0].installed
                && trials[0].outcome.as_ref().is_err_and(|problem| problem.message().contains("out of sessions"))
        );
        let mut fixture = Fixture::start(EncoderChoice::Best);
        assert_eq!(fixture.node.encoder(), Some("vah264enc"));
        let before = FRAMES_LEFT[1].load(Ordering::SeqCst);
        fixture.play(20);
        assert!(FRAMES_LEFT[1].load(Ordering::SeqCst) < before && fixture.failures().is_empty());
    });
    with_fake_encoders([0, 0], || assert_eq!(Fixture::start(EncoderChoice::Best).node.encoder(), Some("x264enc")));
}

#[test]
fn encoders_that_fail_or_hang_are_replaced_without_ending_the_stream() {
    with_fake_encoders([3 + 5, 3 + 5], || {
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
    with_fake_encoders([i32::MAX, 0], || {
        let mut fixture = Fixture::start(EncoderChoice::Best);
        let before = FRAMES_LEFT[0].load(Ordering::SeqCst);
        let starting = START_LOCK.lock().unwrap();
        fixture.play(6);
        drop(starting);
        framewire_rig::wait_until("a frame of video", || {
            fixture.play(3);
            FRAMES_LEFT[0].load(Ordering::SeqCst) < before
        });
        assert_eq!(fixture.failures(), [""; 0]);
    });
}

#[test]
fn each_software_encoder_and_none_at_all_reach_the_engines_viewer() {
    with_fake_encoders([0, 0], || {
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
    let all = codecs::ANY_VIDEO | codecs::COLUMNS | codecs::FULL_CHROMA | codecs::HALF_SIZE;
    assert_eq!(offered, [all, all - VP8]);
}
