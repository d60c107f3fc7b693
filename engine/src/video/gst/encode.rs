//! One encoder, running at one size.

use framewire_codec::{Picture, Range, Rect, Size, VideoCodec, VideoFrame, View};
use gstreamer::{self as gst, prelude::*};
use gstreamer_video::{
    UpstreamForceKeyUnitEvent, VideoChromaSite, VideoColorMatrix, VideoColorPrimaries, VideoColorRange,
    VideoColorimetry, VideoFormat, VideoFrameRef, VideoInfo, VideoTransferFunction,
};

use super::{
    pipeline::{self, NOMINAL_FPS, Pipeline},
    sps,
    table::{BitrateChange, EncoderSpec, coded_caps},
    yuv::Converter,
};

/// More bits than this make no visible difference in motion.
const MAX_BITS_PER_PIXEL: f64 = 0.14;
const MAX_CONSTANT_QUALITY_BITS_PER_PIXEL: f64 = 0.6;
/// Below this, a frame occupies the link for most of its period, and each lost packet delays the next frames too. So a
/// constant-quality encoder raises its quantizer there, by 2 for each halving.
const LOW_BITS_PER_PIXEL: f64 = 0.25;
const MAX_QUANTIZER_RAISE: u32 = 4;
const QUANTIZER: u32 = 31;
/// Gives a frame of half size about the bytes and the quality of a whole one.
const HALF_SIZE_QUANTIZER: u32 = 25;
/// Sharing a smaller frame among threads costs a quarter more CPU and saves little time.
const MIN_PIXELS_PER_THREAD: usize = 1_000_000;
/// One thread cannot keep up with more.
const MAX_PIXELS_PER_THREAD: usize = 2_100_000;
const MIN_BITRATE: u32 = 40_000;
/// The factors by which the bitrate must be off to be changed, if that is free and if it costs a key frame.
const MIN_FREE_CHANGE: f64 = 1.1;
const MIN_COSTLY_CHANGE: f64 = 2.0;

/// A motion search that finds a scroll by a whole line of text.
const X264_WIDE_SEARCH: &str = ":me=umh:merange=24";
/// A tenth fewer bytes for a film. A fade of text would lag by a frame.
const X264_FILM: &str = ":deadzone-inter=16";
/// A fifth fewer bytes at the same quality, for a quarter more CPU.
const X264_SLOW_LINK: &str = ":subme=2:deblock=0,0";

/// What an encoder is started with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    /// Of the area that is encoded.
    pub(super) size: Size,
    pub(super) is_half_size: bool,
    pub(super) range: Range,
    /// 4:4:4 instead of 4:2:0.
    pub(super) has_full_chroma: bool,
    pub(super) has_wide_search: bool,
    /// What the link can carry, in bits a second at the nominal frame rate.
    pub(super) link: u32,
    /// Without this, a constant-quality encoder runs without rate control on a fast link, which saves a sixth of its CPU.
    pub(super) needs_rate_control: bool,
}

pub(super) struct GstEncoder {
    pipeline: Pipeline,
    element: gst::Element,
    spec: EncoderSpec,
    info: VideoInfo,
    /// Kept between frames, so that only what changes is converted.
    frame: gst::Buffer,
    /// Once the encoder has been given a frame, only the parts that change need converting.
    pub(super) has_encoded: bool,
    /// The next frame that comes out must be a key frame.
    owes_key: bool,
    /// A frame came out that could not be sent, so the frames after it cannot be decoded.
    pub(super) is_broken: bool,
    converter: Converter,
    /// The area's pixels at even coordinates. Empty at full size.
    halved: Picture,
    pub(super) settings: Settings,
    bitrate: u32,
    is_low_bitrate: bool,
    /// For an encoder without rate control, the bitrate that its recent frames add up to.
    uncontrolled_bitrate: Option<u32>,
}

impl GstEncoder {
    /// Blocks until the encoder is ready for a frame, which can take a driver seconds. It takes less with the `contexts`
    /// of an earlier encoder.
    pub(super) fn start(spec: &EncoderSpec, settings: Settings, contexts: &[gst::Context]) -> Result<Self, String> {
        let Settings { size, is_half_size, range, has_full_chroma, has_wide_search, link, needs_rate_control } =
            settings;
        let frame_size = if is_half_size { size.halved() } else { size };
        let element = pipeline::element(&spec.element, spec.settings)?;
        for context in contexts {
            element.set_context(context);
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        pipeline::set(&element, "threads", &thread_count(frame_size, cores).to_string());
        let bitrate = useful_bitrate(spec, size, link);
        let is_uncontrolled = spec.is_constant_quality
            && !needs_rate_control
            && bitrate < link
            && pipeline::set(&element, "pass", "quant");
        let is_low_bitrate = spec.is_constant_quality && bits_per_pixel(size, bitrate) < LOW_BITS_PER_PIXEL;
        if spec.has_x264_options() {
            let extras =
                [(has_wide_search, X264_WIDE_SEARCH), (is_half_size, X264_FILM), (is_low_bitrate, X264_SLOW_LINK)];
            let mut options = element.property::<String>("option-string");
            options.extend(extras.into_iter().filter_map(|(applies, extra)| applies.then_some(extra)));
            pipeline::set(&element, "option-string", &options);
        }
        if spec.is_constant_quality {
            let raise = (2.0 * (LOW_BITS_PER_PIXEL / bits_per_pixel(size, bitrate)).log2()).ceil() as u32;
            let quantizer = if is_half_size { HALF_SIZE_QUANTIZER } else { QUANTIZER } + raise.min(MAX_QUANTIZER_RAISE);
            pipeline::set(&element, "quantizer", &quantizer.to_string());
        }
        set_bitrate(spec, &element, bitrate);
        let format = if has_full_chroma { VideoFormat::Y444 } else { subsampled_format(&element) };
        let info = frame_info(format, frame_size, range).map_err(|error| error.to_string())?;
        let input = info.to_caps().map_err(|error| error.to_string())?;

        let mut elements = vec![element.clone()];
        if let Some(caps) = spec.output_caps() {
            elements.push(pipeline::element("capsfilter", &format!("caps={caps}"))?);
        }
        // h264parse turns any encoder's output into Annex B, with SPS and PPS before each keyframe. The software
        // encoders already produce that.
        if spec.codec == VideoCodec::H264 && spec.family != "software" {
            elements.push(pipeline::element("h264parse", "config-interval=-1")?);
        }
        let frame = gst::Buffer::with_size(info.size()).map_err(|error| error.to_string())?;
        let mut pipeline = Pipeline::start(Some(&input), &elements, &coded_caps(spec.codec))?;
        pipeline.configure(&element, &input)?;
        Ok(Self {
            pipeline,
            element,
            spec: spec.clone(),
            info,
            frame,
            has_encoded: false,
            owes_key: true,
            is_broken: false,
            converter: Converter::default(),
            halved: if is_half_size { Picture::new(frame_size) } else { Picture::default() },
            settings,
            bitrate,
            is_low_bitrate,
            uncontrolled_bitrate: is_uncontrolled.then_some(0),
        })
    }

    pub(super) fn contexts(&self) -> Vec<gst::Context> {
        self.pipeline.contexts()
    }

    pub(super) fn has_rate_control(&self) -> bool {
        self.uncontrolled_bitrate.is_none()
    }

    /// Makes the next frame a key frame. Returns `false` if that takes a restart.
    pub(super) fn request_key(&mut self) -> bool {
        if !self.has_encoded {
            return true;
        }
        self.owes_key = true;
        let event = UpstreamForceKeyUnitEvent::builder().all_headers(true).build();
        self.spec.makes_key_on_request() && self.element.static_pad("src").is_some_and(|pad| pad.send_event(event))
    }

    /// Adapts to the link. Returns `false` if the bitrate is far off and can be changed only by restarting the encoder.
    pub(super) fn update_bitrate(&mut self, bitrate: u32) -> bool {
        if let Some(needed) = self.uncontrolled_bitrate {
            return needed <= bitrate;
        }
        let wanted = useful_bitrate(&self.spec, self.settings.size, bitrate);
        let change = f64::from(wanted.max(self.bitrate)) / f64::from(wanted.min(self.bitrate));
        let cost = self.spec.bitrate_change();
        if change >= if cost == BitrateChange::Free { MIN_FREE_CHANGE } else { MIN_COSTLY_CHANGE } {
            if cost == BitrateChange::Restart {
                return false;
            }
            set_bitrate(&self.spec, &self.element, wanted);
            self.bitrate = wanted;
        }
        !(self.is_low_bitrate && bits_per_pixel(self.settings.size, wanted) > 2.0 * LOW_BITS_PER_PIXEL)
    }

    /// Takes `part` of `picture` into the next frame. Before the first frame, the whole picture must be taken.
    pub(super) fn update(&mut self, picture: View<'_>, part: Rect) -> Result<(), String> {
        let frame = VideoFrameRef::from_buffer_ref_writable(self.frame.make_mut(), &self.info);
        let mut frame = frame.map_err(|error| error.to_string())?;
        if self.settings.is_half_size {
            let part = decimate(picture, part, &mut self.halved);
            self.converter.write(self.halved.view(), part, self.settings.range, &mut frame);
        } else {
            self.converter.write(picture, part, self.settings.range, &mut frame);
        }
        Ok(())
    }

    /// `None` if the encoder dropped the frame, or is broken.
    pub(super) fn encode(&mut self, out: &mut Vec<u8>) -> Result<Option<VideoFrame>, String> {
        self.has_encoded = true;
        let Some(sample) = self.pipeline.process(self.frame.clone())? else {
            // A request for a key frame is dropped with its frame.
            self.is_broken |= self.owes_key && !self.request_key();
            return Ok(None);
        };
        let coded = sample.buffer().filter(|buffer| buffer.size() > 0).ok_or("it gave an empty frame")?;
        let bytes = coded.map_readable().map_err(|error| error.to_string())?;
        let key = match self.spec.codec {
            VideoCodec::H264 => sps::is_idr(&bytes),
            _ => !coded.flags().contains(gst::BufferFlags::DELTA_UNIT),
        };
        if std::mem::take(&mut self.owes_key) && !key {
            self.is_broken = true;
            return Ok(None);
        }
        if key && self.spec.codec == VideoCodec::H264 {
            sps::append_with_colours(&bytes, self.settings.range, out).ok_or("its key frame has no valid SPS")?;
        } else {
            out.extend_from_slice(&bytes);
        }
        if let Some(needed) = &mut self.uncontrolled_bitrate
            && !key
        {
            // Smoothed, since one cut between scenes is no reason to start again.
            *needed = (*needed / 4 * 3).saturating_add((coded.size() as u32).saturating_mul(8 * NOMINAL_FPS) / 4);
        }
        let Settings { range, is_half_size, .. } = self.settings;
        Ok(Some(VideoFrame { codec: self.spec.codec, key, range, is_half_size }))
    }
}

/// Copies the pixels from which `part` of `picture` is interpolated, and returns their place in `halved`.
fn decimate(picture: View<'_>, part: Rect, halved: &mut Picture) -> Rect {
    let (x, y) = (part.x / 2, part.y / 2);
    let target = Rect::new(x, y, part.right() / 2 + 1 - x, part.bottom() / 2 + 1 - y);
    let target = target.intersection(halved.size().rect());
    for (row, y) in halved.rows_mut(target).zip(target.rows()) {
        let (pairs, last) = picture.row(2 * y)[2 * target.x as usize..].as_chunks::<2>();
        for (pixel, pair) in row.iter_mut().zip(pairs) {
            *pixel = pair[0];
        }
        if let (Some(pixel), [last]) = (row.get_mut(pairs.len()), last) {
            *pixel = *last;
        }
    }
    target
}

/// Half of the cores are left to the desktop's programs and the network, unless the frame is too large for that.
fn thread_count(size: Size, cores: usize) -> usize {
    let useful = size.area().div_ceil(MIN_PIXELS_PER_THREAD);
    let needed = size.area().div_ceil(MAX_PIXELS_PER_THREAD);
    useful.min(cores / 2).max(needed.min(cores))
}

fn bits_per_pixel(size: Size, bitrate: u32) -> f64 {
    f64::from(bitrate) / (size.area() as f64 * f64::from(NOMINAL_FPS))
}

fn useful_bitrate(spec: &EncoderSpec, size: Size, link: u32) -> u32 {
    let bits = if spec.is_constant_quality { MAX_CONSTANT_QUALITY_BITS_PER_PIXEL } else { MAX_BITS_PER_PIXEL };
    link.min((size.area() as f64 * f64::from(NOMINAL_FPS) * bits) as u32).max(MIN_BITRATE)
}

fn set_bitrate(spec: &EncoderSpec, element: &gst::Element, bitrate: u32) {
    if let Some((property, seconds)) = spec.buffer() {
        pipeline::set(element, property, &(f64::from(bitrate) * seconds / 1000.0).ceil().to_string());
    }
    match spec.bitrate {
        (controls @ "extra-controls", _) => {
            pipeline::set(element, controls, &format!("controls,video_bitrate={bitrate},repeat_sequence_header=1"))
        }
        (property, unit) => pipeline::set(element, property, &(bitrate / unit).to_string()),
    };
}

/// The 4:2:0 format that an encoder takes.
pub(super) fn subsampled_format(element: &gst::Element) -> VideoFormat {
    let i420 = gst::Caps::builder("video/x-raw").field("format", "I420").build();
    let takes_i420 = element.static_pad("sink").is_some_and(|pad| pad.pad_template_caps().can_intersect(&i420));
    if takes_i420 { VideoFormat::I420 } else { VideoFormat::Nv12 }
}

pub(super) fn frame_info(format: VideoFormat, size: Size, range: Range) -> Result<VideoInfo, gst::glib::BoolError> {
    let range = if range == Range::Full { VideoColorRange::Range0_255 } else { VideoColorRange::Range16_235 };
    let colours =
        VideoColorimetry::new(range, VideoColorMatrix::Bt601, VideoTransferFunction::Srgb, VideoColorPrimaries::Bt709);
    VideoInfo::builder(format, size.width.next_multiple_of(2), size.height.next_multiple_of(2))
        .colorimetry(&colours)
        .chroma_site(VideoChromaSite::JPEG)
        .fps(gst::Fraction::new(NOMINAL_FPS as i32, 1))
        .build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimating_a_part_takes_every_pixel_that_it_is_interpolated_from() {
        for size in [Size::new(7, 5), Size::new(8, 6)] {
            let mut picture = Picture::new(size);
            for (pixel, index) in picture.rows_mut(size.rect()).flatten().zip(1..) {
                *pixel = index;
            }
            for (x, y) in (0..size.height).flat_map(|y| (0..size.width).map(move |x| (x, y))) {
                let mut halved = Picture::new(size.halved());
                let taken = decimate(picture.view(), Rect::new(x, y, 1, 1), &mut halved);
                let last = (x.div_ceil(2).min(size.halved().width - 1), y.div_ceil(2).min(size.halved().height - 1));
                for (column, row) in [(x / 2, y / 2), last] {
                    assert!(taken.contains(Rect::new(column, row, 1, 1)));
                    assert_eq!(
                        halved.view().row(row)[column as usize],
                        picture.view().row(2 * row)[2 * column as usize]
                    );
                }
            }
        }
    }

    #[test]
    fn larger_frames_use_more_cores() {
        let threads = |width, height| [1, 2, 4, 16].map(|cores| thread_count(Size::new(width, height), cores));
        assert_eq!(threads(1280, 720), [1, 1, 1, 1]);
        assert_eq!(threads(1920, 1080), [1, 1, 2, 3]);
        assert_eq!(threads(3840, 2160), [1, 2, 4, 8]);
    }
}
