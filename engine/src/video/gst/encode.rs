//! One encoder, running at one size.

use framewire_codec::{Range, Size, VideoCodec, VideoFrame, View};
use gstreamer::{self as gst, prelude::*};
use gstreamer_video::{
    VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat,
    VideoFrameRef, VideoInfo, VideoTransferFunction,
};

use super::{
    pipeline::{self, NOMINAL_FPS, Pipeline},
    table::{Recipe, coded_caps},
    yuv::Converter,
};

/// Bits for each pixel of a frame, beyond which more is not seen in motion.
const ENOUGH_BITS: f64 = 0.14;
const CEILING_BITS: f64 = 0.6;
/// With fewer, a frame takes most of its own time on the link, and each lost packet holds up the next frames too. So an
/// encoder that holds its quality aims lower there.
const TIGHT_BITS: f64 = 0.25;
const QUANTIZERS: [&str; 2] = ["27", "30"];
/// Sharing a smaller frame among threads costs a quarter more CPU and saves little time.
const PIXELS_A_THREAD: usize = 1_000_000;
const LEAST_BITRATE: u32 = 40_000;

pub(super) struct Encoding {
    pipeline: Pipeline,
    element: gst::Element,
    recipe: Recipe,
    info: VideoInfo,
    pool: gst::BufferPool,
    converter: Converter,
    pub(super) size: Size,
    range: Range,
    bitrate: u32,
    is_tight: bool,
    /// For an encoder without rate control, the bitrate that its last frame would add up to.
    free_running: Option<u32>,
}

impl Encoding {
    /// `link` is what the link can carry, in bits a second at the nominal frame rate. Unless `must_control`, an encoder
    /// that holds its quality runs without rate control on an ample link, which saves a sixth of its CPU.
    pub(super) fn start(
        recipe: &Recipe,
        size: Size,
        range: Range,
        link: u32,
        must_control: bool,
    ) -> Result<Self, String> {
        let element = pipeline::element(&recipe.element, recipe.settings)?;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        pipeline::set(&element, "threads", &size.area().div_ceil(PIXELS_A_THREAD).min(cores).to_string());
        let bitrate = useful_bitrate(recipe, size, link);
        let runs_free =
            recipe.holds_quality && !must_control && bitrate < link && pipeline::set(&element, "pass", "quant");
        let is_tight = recipe.holds_quality && bits_a_pixel(size, bitrate) < TIGHT_BITS;
        if recipe.holds_quality {
            pipeline::set(&element, "quantizer", QUANTIZERS[usize::from(is_tight)]);
        }
        set_bitrate(recipe, &element, bitrate);
        let info = frame_info(&element, size, range).map_err(|error| error.to_string())?;
        let input = info.to_caps().map_err(|error| error.to_string())?;

        let mut elements = vec![element.clone()];
        // It turns any encoder's output into Annex B, with SPS and PPS before each key frame. Software needs no help.
        if recipe.codec == VideoCodec::H264 && recipe.family != "software" {
            elements.push(pipeline::element("h264parse", "config-interval=-1")?);
        }
        let pool = gst::BufferPool::new();
        let mut config = pool.config();
        config.set_params(Some(&input), info.size() as u32, 1, 0);
        pool.set_config(config).and_then(|()| pool.set_active(true)).map_err(|error| error.to_string())?;
        let pipeline = Pipeline::start(&input, &elements, &coded_caps(recipe.codec))?;
        Ok(Self {
            pipeline,
            element,
            recipe: recipe.clone(),
            info,
            pool,
            converter: Converter::default(),
            size,
            range,
            bitrate,
            is_tight,
            free_running: runs_free.then_some(0),
        })
    }

    /// Follows the link. Returns `false` if it is far off and can be changed only by starting again.
    pub(super) fn follow_bitrate(&mut self, bitrate: u32) -> bool {
        if let Some(needed) = self.free_running {
            return needed <= bitrate;
        }
        let wanted = useful_bitrate(&self.recipe, self.size, bitrate);
        let change = f64::from(wanted.max(self.bitrate)) / f64::from(wanted.min(self.bitrate));
        let spec = self.element.find_property(self.recipe.bitrate.0);
        // The VP8 and VP9 encoders take a new bitrate at any time, without saying so.
        let is_live = self.recipe.codec != VideoCodec::H264
            || spec.is_some_and(|spec| spec.flags().contains(gst::PARAM_FLAG_MUTABLE_PLAYING));
        if is_live && change > 1.1 {
            set_bitrate(&self.recipe, &self.element, wanted);
            self.bitrate = wanted;
        }
        (is_live || change < 2.0) && !(self.is_tight && bits_a_pixel(self.size, wanted) > 2.0 * TIGHT_BITS)
    }

    pub(super) fn encode(&mut self, picture: View<'_>, out: &mut Vec<u8>) -> Result<VideoFrame, String> {
        let mut buffer = self.pool.acquire_buffer(None).map_err(|error| error.to_string())?;
        let frame = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &self.info);
        self.converter.write(picture, self.range, &mut frame.map_err(|error| error.to_string())?);
        let sample = self.pipeline.process(buffer)?;
        let coded = sample.buffer().filter(|buffer| buffer.size() > 0).ok_or("it gave an empty frame")?;
        out.extend_from_slice(&coded.map_readable().map_err(|error| error.to_string())?);
        let key = !coded.flags().contains(gst::BufferFlags::DELTA_UNIT);
        if let Some(needed) = self.free_running.as_mut().filter(|_| !key) {
            // Smoothed, since one cut between scenes is no reason to start again.
            *needed = (*needed / 4 * 3).saturating_add((coded.size() as u32).saturating_mul(8 * NOMINAL_FPS) / 4);
        }
        Ok(VideoFrame { codec: self.recipe.codec, key, range: self.range })
    }
}

fn bits_a_pixel(size: Size, bitrate: u32) -> f64 {
    f64::from(bitrate) / (size.area() as f64 * f64::from(NOMINAL_FPS))
}

fn useful_bitrate(recipe: &Recipe, size: Size, link: u32) -> u32 {
    let bits = if recipe.holds_quality { CEILING_BITS } else { ENOUGH_BITS };
    link.min((size.area() as f64 * f64::from(NOMINAL_FPS) * bits) as u32).max(LEAST_BITRATE)
}

fn set_bitrate(recipe: &Recipe, element: &gst::Element, bitrate: u32) {
    match recipe.bitrate {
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
