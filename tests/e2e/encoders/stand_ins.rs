//! No test machine has a hardware encoder, so elements registered here stand in under two of their names. Each is x264
//! with the faults that a test gives it.

use std::sync::{LazyLock, Mutex, MutexGuard};

use framewire_rig::TEST_TIMEOUT;
use gstreamer::{self as gst, glib, prelude::*, subclass::prelude::*};

pub(super) const NVENC: usize = 0;
pub(super) const VA: usize = 1;
pub(super) const MAX_WIDTH: i32 = 1280;
const CONTEXT: &str = "stand-in.device";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Quirk {
    #[default]
    None,
    /// Squeezes full range into limited range.
    WrongRange,
    /// Gives each frame only when the next comes, as AMF does.
    Delay,
    /// Drops every fourth frame, as VideoToolbox does when it is short of bits.
    Drops,
}

/// What a stand-in is to do, and what it has seen.
#[derive(Default)]
pub(super) struct Card {
    /// After these, the NVENC stand-in reports an error and the VA one hangs.
    pub(super) frames_left: i32,
    pub(super) quirk: Quirk,
    pub(super) starts: u32,
    pub(super) devices_opened: u32,
    /// The properties, in kilobits.
    pub(super) bitrate: u32,
    pub(super) buffer: u32,
}

/// The tests share the elements, so they take turns.
static TEST_LOCK: Mutex<()> = Mutex::new(());
static CARDS: LazyLock<[Mutex<Card>; 2]> = LazyLock::new(Default::default);
/// While this is held, the stand-ins do not finish starting.
pub(super) static START_LOCK: Mutex<()> = Mutex::new(());

pub(super) fn card(index: usize) -> MutexGuard<'static, Card> {
    CARDS[index].lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub(super) fn with_stand_ins(frames: [i32; 2], test: impl FnOnce()) {
    let _guard = TEST_LOCK.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    gst::init().unwrap();
    nvenc::register();
    va::register();
    for (index, frames_left) in frames.into_iter().enumerate() {
        *card(index) = Card { frames_left, ..Card::default() };
    }
    test();
}

macro_rules! stand_in {
    ($module:ident, $name:literal, $index:ident, $format:literal, $buffer:literal) => {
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
                    build(self.obj().upcast_ref(), $index);
                }

                fn properties() -> &'static [glib::ParamSpec] {
                    let property = |name| glib::ParamSpecUInt::builder(name).write_only().build();
                    Vec::from(["bitrate", $buffer].map(property)).leak()
                }

                fn set_property(&self, _: usize, value: &glib::Value, property: &glib::ParamSpec) {
                    set(self.obj().upcast_ref(), $index, property.name(), value.get().unwrap());
                }
            }
            impl GstObjectImpl for Inner {}
            impl BinImpl for Inner {}
            impl ElementImpl for Inner {
                fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
                    Some(&METADATA)
                }

                fn pad_templates() -> &'static [gst::PadTemplate] {
                    let widths = gst::IntRange::new(2, MAX_WIDTH);
                    let caps =
                        gst::Caps::builder("video/x-raw").field("format", $format).field("width", widths).build();
                    let sink = gst::PadTemplate::new("sink", gst::PadDirection::Sink, gst::PadPresence::Always, &caps);
                    vec![sink.unwrap()].leak()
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
stand_in!(nvenc, "nvh264enc", NVENC, "I420", "vbv-buffer-size");
stand_in!(va, "vah264enc", VA, "NV12", "cpb-size");

static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
    gst::subclass::ElementMetadata::new("Stand-in", "Codec/Encoder/Video", "x264 with a fault", "framewire")
});

/// A new bitrate starts with a key frame, as it does on these cards.
fn set(bin: &gst::Bin, index: usize, property: &str, kilobits: u32) {
    if property != "bitrate" {
        card(index).buffer = kilobits;
        return;
    }
    card(index).bitrate = kilobits;
    let encoder = bin.by_name("encoder").unwrap();
    encoder.set_property("bitrate", kilobits);
    if encoder.current_state() == gst::State::Playing {
        let request = gst::Structure::builder("GstForceKeyUnit").field("all-headers", true).build();
        encoder.static_pad("src").unwrap().send_event(gst::event::CustomUpstream::new(request));
    }
}

/// Like real hardware, a stand-in may take only NV12, gives length-prefixed H.264, and does not state its colours.
fn build(bin: &gst::Bin, index: usize) {
    let quirk = card(index).quirk;
    let contrast = if quirk == Quirk::WrongRange { 0.86 } else { 1.0 };
    let inner = format!(
        "videobalance contrast={contrast} ! x264enc name=encoder tune=zerolatency speed-preset=ultrafast pass=qual \
         option-string=fullrange=off:colormatrix=undef ! capsfilter caps=video/x-h264,stream-format=avc"
    );
    let inner = gst::parse::bin_from_description(&inner, true).unwrap();
    bin.add(&inner).unwrap();
    let template = bin.pad_template("sink").unwrap();
    let sink = gst::GhostPad::from_template_with_target(&template, &inner.static_pad("sink").unwrap()).unwrap();
    sink.add_probe(gst::PadProbeType::BUFFER, move |pad, _| on_frame(&pad.parent_element().unwrap(), index));
    sink.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        if info.event().is_some_and(|event| event.type_() == gst::EventType::Caps) {
            open_device(&pad.parent_element().unwrap(), index);
        }
        gst::PadProbeReturn::Ok
    });
    let source = gst::GhostPad::with_target(&inner.static_pad("src").unwrap()).unwrap();
    if quirk == Quirk::Delay {
        let held = Mutex::new(None);
        source.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
            let buffer = info.buffer_mut().unwrap();
            let Some(earlier) = held.lock().unwrap().replace(buffer.clone()) else { return gst::PadProbeReturn::Drop };
            *buffer = earlier;
            gst::PadProbeReturn::Ok
        });
    }
    bin.add_pad(&sink).unwrap();
    bin.add_pad(&source).unwrap();
}

fn open_device(element: &gst::Element, index: usize) {
    drop(START_LOCK.lock());
    card(index).starts += 1;
    if element.context(CONTEXT).is_none() {
        card(index).devices_opened += 1;
        let opened = gst::message::HaveContext::builder(gst::Context::new(CONTEXT, true)).src(element).build();
        element.post_message(opened).unwrap();
    }
}

fn on_frame(element: &gst::Element, index: usize) -> gst::PadProbeReturn {
    card(index).frames_left -= 1;
    let Card { frames_left, quirk, .. } = *card(index);
    if frames_left < 0 && index == NVENC {
        gst::element_error!(element, gst::LibraryError::Encode, ("out of sessions"));
    } else if frames_left < 0 {
        std::thread::sleep(TEST_TIMEOUT * 2);
    } else if quirk == Quirk::Drops && frames_left % 4 == 0 {
        let none = gst::ClockTime::NONE;
        element.post_message(gst::message::Qos::builder(false).src(element).running_time(none).build()).unwrap();
    } else {
        return gst::PadProbeReturn::Ok;
    }
    gst::PadProbeReturn::Handled
}
