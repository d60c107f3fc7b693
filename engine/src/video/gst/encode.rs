//! One encoder, running at one size.

use framewire_codec::{Range, Size, VideoCodec, VideoFrame, View};
use gstreamer::{self as gst, prelude::*};
use gstreamer_video::{
    VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat,
    VideoFrameRef, VideoInfo, VideoTransferFunction,
};

use super::{
    pipeline::{self, NOMINAL_FPS, Pipeline},
    table::{EncoderSpec, coded_caps},
    yuv::Converter,
};

/// More bits than this make no visible difference in motion.
const MAX_BITS_PER_PIXEL: f64 = 0.14;
const MAX_CONSTANT_QUALITY_BITS_PER_PIXEL: f64 = 0.6;
/// Below this, a frame occupies the link for most of its period, and each lost packet delays the next frames too. So a
/// constant-quality encoder uses the second of `QUANTIZERS` there.
const LOW_BITS_PER_PIXEL: f64 = 0.25;
const QUANTIZERS: [&str; 2] = ["27", "30"];
/// Sharing a smaller frame among threads costs a quarter more CPU and saves little time.
const PIXELS_PER_THREAD: usize = 1_000_000;
const MIN_BITRATE: u32 = 40_000;

pub(super) struct GstEncoder {
    pipeline: Pipeline,
    element: gst::Element,
    spec: EncoderSpec,
    info: VideoInfo,
    pool: gst::BufferPool,
    converter: Converter,
    pub(super) size: Size,
    range: Range,
    bitrate: u32,
    is_low_bitrate: bool,
    /// For an encoder without rate control, the bitrate that its recent frames add up to.
    uncontrolled_bitrate: Option<u32>,
}

impl GstEncoder {
    /// `link` is what the link can carry, in bits a second at the nominal frame rate. Unless `needs_rate_control`, a
    /// constant-quality encoder runs without rate control on a fast link, which saves a sixth of its CPU.
    pub(super) fn start(
        spec: &EncoderSpec,
        size: Size,
        range: Range,
        link: u32,
        needs_rate_control: bool,
    ) -> Result<Self, String> {
        let element = pipeline::element(&spec.element, spec.settings)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        pipeline::set(&element, "threads", &size.area().div_ceil(PIXELS_PER_THREAD).min(cores).to_string());
        let bitrate = useful_bitrate(spec, size, link);
        let is_uncontrolled = spec.is_constant_quality
            && !needs_rate_control
            && bitrate < link
            && pipeline::set(&element, "pass", "quant");
        let is_low_bitrate = spec.is_constant_quality && bits_per_pixel(size, bitrate) < LOW_BITS_PER_PIXEL;
        if spec.is_constant_quality {
            pipeline::set(&element, "quantizer", QUANTIZERS[usize::from(is_low_bitrate)]);
        }
        set_bitrate(spec, &element, bitrate);
        let info = frame_info(&element, size, range).map_err(|error| error.to_string())?;
        let input = info.to_caps().map_err(|error| error.to_string())?;

        let mut elements = vec![element.clone()];
        // h264parse turns any encoder's output into Annex B, with SPS and PPS before each keyframe. The software
        // encoders already produce that.
        if spec.codec == VideoCodec::H264 && spec.family != "software" {
            elements.push(pipeline::element("h264parse", "config-interval=-1")?);
        }
        let pool = gst::BufferPool::new();
        let mut config = pool.config();
        config.set_params(Some(&input), info.size() as u32, 1, 0);
        pool.set_config(config).and_then(|()| pool.set_active(true)).map_err(|error| error.to_string())?;
        let pipeline = Pipeline::start(&input, &elements, &coded_caps(spec.codec))?;
        Ok(Self {
            pipeline,
            element,
            spec: spec.clone(),
            info,
            pool,
            converter: Converter::default(),
            size,
            range,
            bitrate,
            is_low_bitrate,
            uncontrolled_bitrate: is_uncontrolled.then_some(0),
        })
    }

    /// Adapts to the link. Returns `false` if the bitrate is far off and can be changed only by restarting the encoder.
    pub(super) fn update_bitrate(&mut self, bitrate: u32) -> bool {
        if let Some(needed) = self.uncontrolled_bitrate {
            return needed <= bitrate;
        }
        let wanted = useful_bitrate(&self.spec, self.size, bitrate);
        let change = f64::from(wanted.max(self.bitrate)) / f64::from(wanted.min(self.bitrate));
        let property = self.element.find_property(self.spec.bitrate.0);
        // The VP8 and VP9 encoders take a new bitrate at any time, without saying so.
        let is_live = self.spec.codec != VideoCodec::H264
            || property.is_some_and(|property| property.flags().contains(gst::PARAM_FLAG_MUTABLE_PLAYING));
        if is_live && change > 1.1 {
            set_bitrate(&self.spec, &self.element, wanted);
            self.bitrate = wanted;
        }
        (is_live || change < 2.0)
            && !(self.is_low_bitrate && bits_per_pixel(self.size, wanted) > 2.0 * LOW_BITS_PER_PIXEL)
    }

    pub(super) fn encode(&mut self, picture: View<'_>, out: &mut Vec<u8>) -> Result<VideoFrame, String> {
        let mut buffer = self.pool.acquire_buffer(None).map_err(|error| error.to_string())?;
        let frame = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &self.info);
        self.converter.write(picture, self.range, &mut frame.map_err(|error| error.to_string())?);
        let sample = self.pipeline.process(buffer)?;
        let coded = sample.buffer().filter(|buffer| buffer.size() > 0).ok_or("it gave an empty frame")?;
        out.extend_from_slice(&coded.map_readable().map_err(|error| error.to_string())?);
        let key = !coded.flags().contains(gst::BufferFlags::DELTA_UNIT);
        if let Some(needed) = &mut self.uncontrolled_bitrate
            && !key
        {
            // Smoothed, since one cut between scenes is no reason to start again.
            *needed = (*needed / 4 * 3).saturating_add((coded.size() as u32).saturating_mul(8 * NOMINAL_FPS) / 4);
        }
        Ok(VideoFrame { codec: self.spec.codec, key, range: self.range })
    }
}

fn bits_per_pixel(size: Size, bitrate: u32) -> f64 {
    f64::from(bitrate) / (size.area() as f64 * f64::from(NOMINAL_FPS))
}

fn useful_bitrate(spec: &EncoderSpec, size: Size, link: u32) -> u32 {
    let bits = if spec.is_constant_quality { MAX_CONSTANT_QUALITY_BITS_PER_PIXEL } else { MAX_BITS_PER_PIXEL };
    link.min((size.area() as f64 * f64::from(NOMINAL_FPS) * bits) as u32).max(MIN_BITRATE)
}

fn set_bitrate(spec: &EncoderSpec, element: &gst::Element, bitrate: u32) {
    match spec.bitrate {
        (controls @ "extra-controls", _) => {
            pipeline::set(element, controls, &format!("controls,video_bitrate={bitrate},repeat_sequence_header=1"))
        }
        (property, unit) => pipeline::set(element, property, &(bitrate / unit).to_string()),
    };
}

pub(super) fn frame_info(element: &gst::Element, size: Size, range: Range) -> Result<VideoInfo, gst::glib::BoolError> {
    let i420 = gst::Caps::builder("video/x-raw").field("format", "I420").build();
    let takes_i420 = element.static_pad("sink").is_some_and(|pad| pad.pad_template_caps().can_intersect(&i420));
    let range = if range == Range::Full { VideoColorRange::Range0_255 } else { VideoColorRange::Range16_235 };
    let colours =
        VideoColorimetry::new(range, VideoColorMatrix::Bt601, VideoTransferFunction::Srgb, VideoColorPrimaries::Bt709);
    let format = if takes_i420 { VideoFormat::I420 } else { VideoFormat::Nv12 };
    VideoInfo::builder(format, size.width.next_multiple_of(2), size.height.next_multiple_of(2))
        .colorimetry(&colours)
        .chroma_site(VideoChromaSite::JPEG)
        .fps(gst::Fraction::new(NOMINAL_FPS as i32, 1))
        .build()
}
