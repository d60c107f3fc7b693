//! An MP4 file of H.264, whose frames last as long as their pictures did, and of AAC if there is sound.

use std::{ops, path::Path, time::Duration};

use bytes::Bytes;
use framewire_codec::{Range, Size, VideoCodec, View};
use framewire_protocol::builtin::SoundPacket;
use gstreamer::{self as gst, prelude::*};
use gstreamer_app::AppSrc;
use gstreamer_video::{VideoFrameRef, VideoInfo};

use super::{
    Encoders,
    encode::{frame_info, subsampled_format},
    opus::{opus_buffer, opus_caps},
    pipeline,
    table::EncoderSpec,
    unavailable,
    yuv::Converter,
};
use crate::{EncoderChoice, Problem, code};

/// Quality matters here, and latency does not. Frames of unequal durations are safest without reordering.
const X264_SETTINGS: &str = "speed-preset=veryfast pass=qual quantizer=18 bitrate=100000 bframes=0 key-int-max=120";
/// Bits a second for each pixel, for an encoder without a constant-quality mode.
const BITRATE_PER_PIXEL: usize = 4;
const MAX_QUEUED_FRAMES: u64 = 3;
const ENCODER_TIMEOUT: Duration = Duration::from_secs(60);

/// An MP4 that is being written.
pub(crate) struct Movie {
    pipeline: gst::Pipeline,
    source: AppSrc,
    info: VideoInfo,
    converter: Converter,
    last: gst::Buffer,
    sound: Option<AppSrc>,
    sound_length: Duration,
}

fn part(name: &str, package: &str) -> Result<gst::Element, Problem> {
    let hint = format!("Install gstreamer1.0-{package}.");
    pipeline::element(name, "").map_err(|_| unavailable(format!("GStreamer has no element {name:?}."), &hint))
}

fn add_sound_track(pipeline: &gst::Pipeline, muxer: &gst::Element) -> Result<AppSrc, Problem> {
    let source = AppSrc::builder().caps(&opus_caps()).format(gst::Format::Time).build();
    let chain = [
        source.clone().upcast(),
        part("opusdec", "plugins-base")?,
        part("audioconvert", "plugins-base")?,
        part("voaacenc", "plugins-bad").or_else(|_| part("avenc_aac", "libav"))?,
    ];
    pipeline.add_many(&chain).and_then(|()| gst::Element::link_many(chain.iter().chain([muxer]))).map_err(failed)?;
    Ok(source)
}

fn failed(cause: impl std::fmt::Display) -> Problem {
    let message = format!("The MP4 cannot be written: {}.", cause.to_string().trim_end_matches('.'));
    Problem::new(code::FILE_ERROR, message, "Check that its folder can be written to, and has room.")
}

fn encoder(size: Size) -> Result<gst::Element, Problem> {
    pipeline::element("x264enc", X264_SETTINGS).or_else(|_| {
        let encoders = Encoders::new(&EncoderChoice::Best)?;
        let hint = "Install gstreamer1.0-plugins-ugly.";
        let spec @ EncoderSpec { element, settings, bitrate: (property, unit), .. } = encoders
            .first(|spec| spec.codec == VideoCodec::H264)
            .ok_or_else(|| unavailable("An MP4 needs an H.264 encoder, and none works here.".into(), hint))?;
        let bitrate = BITRATE_PER_PIXEL * size.area() / *unit as usize;
        pipeline::element(element, &format!("{settings} gop-size=120 {property}={bitrate}"))
            .map_err(|cause| spec.failure(&cause))
    })
}

impl Movie {
    /// Odd sides are made even.
    pub(crate) fn create(path: &Path, size: Size, has_sound: bool) -> Result<Self, Problem> {
        super::init()?;
        let elements = [
            encoder(size)?,
            part("h264parse", "plugins-bad")?,
            part("mp4mux", "plugins-good")?,
            part("filesink", "tools")?,
        ];
        elements[3].set_property("location", path.to_str().ok_or_else(|| failed("its folder's name is not UTF-8"))?);
        let info = frame_info(subsampled_format(&elements[0]), size, Range::Limited).map_err(failed)?;
        let source = AppSrc::builder().caps(&info.to_caps().map_err(failed)?).format(gst::Format::Time).build();
        let pipeline = gst::Pipeline::new();
        let chain = || [source.upcast_ref()].into_iter().chain(&elements);
        pipeline.add_many(chain()).and_then(|()| gst::Element::link_many(chain())).map_err(failed)?;
        let sound = has_sound.then(|| add_sound_track(&pipeline, &elements[2])).transpose()?;
        let movie = Self {
            pipeline,
            source,
            info,
            converter: Converter::default(),
            last: gst::Buffer::new(),
            sound,
            sound_length: Duration::ZERO,
        };
        movie.pipeline.set_state(gst::State::Playing).map_err(failed)?;
        Ok(movie)
    }

    /// Shows a picture of the movie's size for a span of its time. With `None`, the last one stays.
    pub(crate) fn add(&mut self, picture: Option<View<'_>>, span: ops::Range<Duration>) -> Result<(), Problem> {
        if let Some(picture) = picture {
            self.last = gst::Buffer::with_size(self.info.size()).map_err(failed)?;
            let frame = VideoFrameRef::from_buffer_ref_writable(self.last.make_mut(), &self.info);
            self.converter.write(picture, picture.size().rect(), Range::Limited, &mut frame.map_err(failed)?);
        }
        let mut buffer = self.last.copy();
        let clock = |time: Duration| gst::ClockTime::try_from(time).ok();
        buffer.make_mut().set_pts(clock(span.start));
        buffer.make_mut().set_duration(clock(span.end - span.start));
        self.source.push_buffer(buffer).map_err(failed)?;
        // The source is polled, because a blocking one would block forever once an element has failed.
        self.wait(|source| source.current_level_bytes() <= MAX_QUEUED_FRAMES * self.info.size() as u64)
    }

    /// Appends an Opus packet. The sound must stay ahead of the pictures, which wait for it.
    pub(crate) fn add_sound(&mut self, packet: Bytes) {
        if let Some(sound) = &self.sound {
            _ = sound.push_buffer(opus_buffer(packet, self.sound_length));
            self.sound_length += SoundPacket::DURATION;
        }
    }

    pub(crate) fn end_sound(&mut self) {
        if let Some(sound) = self.sound.take() {
            _ = sound.end_of_stream();
        }
    }

    /// The file plays only after this.
    pub(crate) fn finish(self) -> Result<(), Problem> {
        self.source.end_of_stream().map_err(failed)?;
        self.wait(|_| false)
    }

    /// Waits until `is_done`, or the end of the stream.
    fn wait(&self, is_done: impl Fn(&AppSrc) -> bool) -> Result<(), Problem> {
        let bus = self.pipeline.bus().ok_or_else(|| failed("it has no bus"))?;
        let start = std::time::Instant::now();
        while start.elapsed() < ENCODER_TIMEOUT {
            let is_done = is_done(&self.source);
            let kinds = [gst::MessageType::Error, gst::MessageType::Eos];
            let message = bus.timed_pop_filtered(gst::ClockTime::from_mseconds((!is_done).into()), &kinds);
            match message.as_ref().map(|message| message.view()) {
                Some(gst::MessageView::Error(error)) => return Err(failed(error.error())),
                None if !is_done => {}
                _ => return Ok(()),
            }
        }
        Err(failed("the encoder hangs"))
    }
}

impl Drop for Movie {
    fn drop(&mut self) {
        _ = self.pipeline.set_state(gst::State::Null);
    }
}
