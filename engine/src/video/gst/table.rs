//! The known encoders in order of preference, and the settings that make each give a frame out for each frame in.
//!
//! A setting is applied only if this version of the element has it and takes the value, so old and new spellings can
//! stand side by side. The later one wins.

use std::borrow::Cow;

use framewire_codec::{Size, VideoCodec};
use gstreamer::{Caps, ElementFactory};

use super::unavailable;
use crate::Problem;

/// What it takes to change a running encoder's bitrate. The flags of the elements' properties do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BitrateChange {
    Free,
    KeyFrame,
    Restart,
}

#[derive(Clone, Debug)]
pub(super) struct EncoderSpec {
    pub(super) element: Cow<'static, str>,
    pub(super) family: &'static str,
    pub(super) codec: VideoCodec,
    /// `name=value`, separated by spaces.
    pub(super) settings: &'static str,
    /// The property that sets the bitrate, and its unit in bits a second.
    pub(super) bitrate: (&'static str, u32),
    /// The encoder aims at a constant quality. Its bitrate is only a ceiling, and may therefore be generous.
    pub(super) is_constant_quality: bool,
    /// What the user must install or have for the encoder to work.
    pub(super) install_hint: &'static str,
}

const fn h264(
    element: &'static str,
    family: &'static str,
    settings: &'static str,
    install_hint: &'static str,
) -> EncoderSpec {
    let element = Cow::Borrowed(element);
    let bitrate = ("bitrate", 1000);
    EncoderSpec {
        element,
        family,
        codec: VideoCodec::H264,
        settings,
        bitrate,
        is_constant_quality: false,
        install_hint,
    }
}

const fn tuned(
    mut spec: EncoderSpec,
    codec: VideoCodec,
    bitrate: (&'static str, u32),
    is_constant_quality: bool,
) -> EncoderSpec {
    spec.codec = codec;
    spec.bitrate = bitrate;
    spec.is_constant_quality = is_constant_quality;
    spec
}

const NVIDIA: &str =
    "It needs an NVIDIA card, its driver, and gstreamer1.0-plugins-bad. Recent drivers need GStreamer 1.24 or later.";
const NVENC: &str = "preset=low-latency-hq preset=p1 tune=ultra-low-latency zerolatency=true zero-reorder-delay=true \
    bframes=0 b-frames=0 gop-size=-1 rc-mode=cbr rate-control=cbr";
const VA_DRIVER: &str =
    "It needs an Intel or AMD GPU, its VA driver, access to /dev/dri, and gstreamer1.0-plugins-bad.";
const VA: &str = "b-frames=0 ref-frames=1 target-usage=7 key-int-max=1024 rate-control=cbr";
const VPX: &str = "deadline=1 lag-in-frames=0 end-usage=cbr cpu-used=8 row-mt=true keyframe-mode=disabled \
    keyframe-max-dist=100000 min-quantizer=8 max-quantizer=56 buffer-size=300 buffer-initial-size=200 \
    buffer-optimal-size=200 static-threshold=0";
const GOOD_PLUGINS: &str = "Install gstreamer1.0-plugins-good.";

pub(super) static KNOWN_ENCODERS: [EncoderSpec; 14] = [
    h264("nvh264enc", "NVENC", NVENC, NVIDIA),
    h264("nvcudah264enc", "NVENC", NVENC, NVIDIA),
    h264("nvd3d11h264enc", "NVENC", NVENC, NVIDIA),
    h264("vah264lpenc", "VA", VA, VA_DRIVER),
    h264("vah264enc", "VA", VA, VA_DRIVER),
    h264(
        "qsvh264enc",
        "QSV",
        "low-latency=true b-frames=0 ref-frames=1 target-usage=7 gop-size=1024 rate-control=cbr",
        "It needs an Intel GPU, its media driver, and gstreamer1.0-plugins-bad.",
    ),
    h264("mfh264enc", "Media Foundation", "low-latency=true bframes=0 rc-mode=cbr", "It needs Windows."),
    // AMF's element looks for output only once after each input, so it usually holds a frame back and fails its trial.
    // The same card works through Media Foundation or VA.
    h264(
        "amfh264enc",
        "AMF",
        "usage=ultra-low-latency preset=speed rate-control=cbr",
        "It needs an AMD card and its driver.",
    ),
    h264("vtenc_h264_hw", "VideoToolbox", "realtime=true allow-frame-reordering=false", "It needs macOS."),
    tuned(
        h264("v4l2h264enc", "V4L2", "", "It needs a board with a V4L2 encoder, and gstreamer1.0-plugins-good."),
        VideoCodec::H264,
        ("extra-controls", 1),
        false,
    ),
    // Sub-pixel motion and CABAC bring ultrafast to within a decibel of superfast, at the same size. Weighted
    // prediction makes dimming nearly free, and the small dead zone keeps a fade from lagging. A buffer that starts half
    // full halves the first frame, which the next ones wait behind on a slow link.
    tuned(
        h264(
            "x264enc",
            "software",
            "tune=zerolatency speed-preset=ultrafast pass=qual vbv-buf-capacity=120 key-int-max=100000 \
                aud=false ip-factor=1.0 \
                option-string=subme=1:cabac=1:psy=0:ipratio=1:weightp=1:deadzone-inter=6:vbv-init=0.5",
            "Install gstreamer1.0-plugins-ugly.",
        ),
        VideoCodec::H264,
        ("bitrate", 1000),
        true,
    ),
    tuned(
        h264(
            "openh264enc",
            "software",
            "rate-control=bitrate complexity=low gop-size=100000 enable-frame-skip=false qp-min=16",
            "Install gstreamer1.0-plugins-bad.",
        ),
        VideoCodec::H264,
        ("bitrate", 1),
        false,
    ),
    tuned(h264("vp9enc", "software", VPX, GOOD_PLUGINS), VideoCodec::Vp9, ("target-bitrate", 1), false),
    tuned(h264("vp8enc", "software", VPX, GOOD_PLUGINS), VideoCodec::Vp8, ("target-bitrate", 1), false),
];

/// The caps of the encoded stream.
pub(super) fn coded_caps(codec: VideoCodec) -> Caps {
    match codec {
        VideoCodec::H264 => {
            Caps::builder("video/x-h264").field("stream-format", "byte-stream").field("alignment", "au").build()
        }
        VideoCodec::Vp8 => Caps::new_empty_simple("video/x-vp8"),
        VideoCodec::Vp9 => Caps::new_empty_simple("video/x-vp9"),
    }
}

impl EncoderSpec {
    /// An element outside the table is used with its own defaults.
    pub(super) fn named(name: &str) -> Result<Self, Problem> {
        if let Some(known) = KNOWN_ENCODERS.iter().find(|spec| spec.element == name) {
            return Ok(known.clone());
        }
        let hint = "`framewire doctor` lists the encoders that work here.";
        let factory = ElementFactory::find(name)
            .ok_or_else(|| unavailable(format!("GStreamer has no element {name:?}."), hint))?;
        let makes = |codec: &VideoCodec| {
            let kind = coded_caps(*codec).structure(0).map(|structure| Caps::new_empty_simple(structure.name()));
            factory.has_type(gstreamer::ElementFactoryType::ENCODER)
                && kind.is_some_and(|kind| factory.can_src_any_caps(&kind))
        };
        let codec = VideoCodec::ALL.into_iter().find(makes);
        let codec =
            codec.ok_or_else(|| unavailable(format!("{name:?} is not an encoder of H.264, VP8 or VP9."), hint))?;
        Ok(Self { element: name.to_owned().into(), codec, ..h264("", "unknown", "", hint) })
    }

    /// H.264 has its colours written in afterwards, and VP8 has only one matrix.
    pub(super) fn signals_colorimetry(&self) -> bool {
        self.codec != VideoCodec::Vp9
    }

    pub(super) fn bitrate_change(&self) -> BitrateChange {
        match (self.family, &*self.element) {
            ("NVENC", _) if gstreamer::version() < (1, 26, 0, 0) => BitrateChange::KeyFrame,
            ("VA", _) | (_, "openh264enc") => BitrateChange::KeyFrame,
            ("NVENC" | "QSV" | "VideoToolbox" | "V4L2", _) | (_, "x264enc" | "vp8enc" | "vp9enc") => {
                BitrateChange::Free
            }
            // AMF would reopen by itself, but on the thread that captures.
            _ => BitrateChange::Restart,
        }
    }

    /// Early versions of the VA elements answer with an intra frame that is no IDR.
    pub(super) fn makes_key_on_request(&self) -> bool {
        self.family != "VA" || gstreamer::version() >= (1, 24, 12, 0)
    }

    /// The property that sets the rate control's buffer in kilobits, and how many seconds of the bitrate that is to be.
    pub(super) fn buffer(&self) -> Option<(&'static str, f64)> {
        match self.family {
            "NVENC" => Some(("vbv-buffer-size", 0.12)),
            // VA replaces less than half a second by two seconds.
            "VA" => Some(("cpb-size", 0.51)),
            _ => None,
        }
    }

    /// Caps that the encoder's output must be given.
    pub(super) fn output_caps(&self) -> Option<&'static str> {
        // The Raspberry Pi's driver refuses a frame larger than level 1 allows, which is the default.
        (self.family == "V4L2").then_some("video/x-h264,level=(string)4")
    }

    /// Hardware encoders state their card's limits in their caps.
    pub(super) fn takes_size(&self, size: Size) -> bool {
        let [width, height] = [size.width, size.height].map(|side| side.next_multiple_of(2) as i32);
        let caps = Caps::builder("video/x-raw").field("width", width).field("height", height).build();
        ElementFactory::find(&self.element).is_some_and(|factory| factory.can_sink_any_caps(&caps))
    }

    /// Whether the encoder is known to make H.264 in 4:4:4 on any machine.
    pub(super) fn has_full_chroma(&self) -> bool {
        self.element == "x264enc"
    }

    /// Whether the encoder takes x264's `option-string`.
    pub(super) fn has_x264_options(&self) -> bool {
        self.element == "x264enc"
    }

    pub(super) fn is_installed(&self) -> bool {
        ElementFactory::find(&self.element).is_some()
    }

    pub(super) fn failure(&self, cause: &str) -> Problem {
        let hint = if self.family == "software" { "Choose another with --encoder." } else { self.install_hint };
        unavailable(format!("The video encoder {} failed: {}.", self.element, cause.trim_end_matches('.')), hint)
    }
}
