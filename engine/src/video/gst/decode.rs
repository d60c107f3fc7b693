//! Video for the engine's own viewer.

use framewire_codec::{Error, Picture, Range, Rect, Size, VideoCodec, VideoDecoder, VideoFrame};
use framewire_protocol::codecs;
use gstreamer as gst;
use gstreamer_video::{VideoFrameRef, VideoInfo};

use super::{
    pipeline::{self, Pipeline},
    table::coded_caps,
    yuv::Converter,
};

/// Frame threading would add latency, which slice threading does not.
const SETTINGS: &str = "thread-type=slice";
/// A frame is less than this much wider or taller than its area.
const MAX_PADDING: u32 = 64;
const FULL_CHROMA_DECODER: &str = "avdec_h264";

fn element_for(codec: VideoCodec) -> Option<&'static str> {
    let names: &[_] = match codec {
        VideoCodec::H264 => &[FULL_CHROMA_DECODER, "openh264dec"],
        VideoCodec::Vp8 => &["vp8dec"],
        VideoCodec::Vp9 => &["vp9dec"],
    };
    names.iter().copied().find(|name| gst::ElementFactory::find(name).is_some())
}

pub(super) fn can_decode(codec: VideoCodec) -> bool {
    element_for(codec).is_some()
}

/// The codecs that this machine decodes, and a decoder for them.
pub(crate) fn decoder() -> Option<(u32, Box<dyn VideoDecoder + Send>)> {
    super::init().ok()?;
    let usable = VideoCodec::ALL.into_iter().filter(|&codec| {
        // Loading a plugin takes a tenth of a second, which is better spent now than when video starts.
        element_for(codec).is_some_and(|name| pipeline::element(name, "").is_ok())
    });
    let full_chroma = if element_for(VideoCodec::H264) == Some(FULL_CHROMA_DECODER) { codecs::FULL_CHROMA } else { 0 };
    let bits = usable.map(|codec| codec as u32).sum::<u32>() | full_chroma | codecs::HALF_SIZE;
    Some((bits, Box::<GstDecoder>::default()))
}

#[derive(Default)]
pub(super) struct GstDecoder {
    running: Option<(VideoCodec, Size, Pipeline)>,
    last: Option<(gst::Buffer, VideoInfo, Range)>,
    converter: Converter,
}

impl GstDecoder {
    fn try_decode(&mut self, frame: VideoFrame, size: Size, data: &[u8]) -> Result<(), String> {
        self.last = None;
        let mut pipeline = match self.running.take() {
            Some((codec, running_size, pipeline)) if (codec, running_size) == (frame.codec, size) => pipeline,
            _ if !frame.key => return Err("a frame follows no key frame".into()),
            _ => {
                let element = pipeline::element(element_for(frame.codec).ok_or("no decoder")?, SETTINGS)?;
                let side = |least: u32| gst::IntRange::new(least as i32, (least + MAX_PADDING - 1) as i32);
                let raw = gst::Caps::builder("video/x-raw").field("format", gst::List::new(["I420", "Y444"]));
                let raw = raw.field("width", side(size.width)).field("height", side(size.height)).build();
                Pipeline::start(Some(&coded_caps(frame.codec)), &[element], &raw)?
            }
        };
        let mut buffer = gst::Buffer::from_slice(data.to_vec());
        if !frame.key {
            buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
        }
        let sample = pipeline.process(buffer)?.ok_or("a frame was dropped")?;
        let info = sample.caps().and_then(|caps| VideoInfo::from_caps(caps).ok());
        let info = info.filter(|info| info.width() >= size.width && info.height() >= size.height);
        self.last = Some((sample.buffer_owned().ok_or("no frame")?, info.ok_or("a frame is too small")?, frame.range));
        self.running = Some((frame.codec, size, pipeline));
        Ok(())
    }
}

impl VideoDecoder for GstDecoder {
    fn decode(&mut self, frame: VideoFrame, size: Size, data: &[u8]) -> Result<(), Error> {
        self.try_decode(frame, size, data).map_err(|cause| Error::Video(frame.codec, cause))
    }

    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect) {
        if let Some((buffer, info, range)) = &self.last
            && let Ok(frame) = VideoFrameRef::from_buffer_ref_readable(buffer, info)
        {
            self.converter.read(&frame, *range, part, picture, target);
        }
    }
}
