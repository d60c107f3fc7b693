//! Feeds a Mac's sound into the capture pipeline, since GStreamer has no element for it.

use framewire_capture::{
    Error,
    macos::{SoundStream, SystemSound},
};
use gstreamer::{self as gst, prelude::*};
use gstreamer_app::AppSrc;

use super::{elements::element, origin::unavailable};
use crate::Problem;

pub(super) fn open() -> Result<gst::Element, Problem> {
    let caps = format!("audio/x-raw,format=F32LE,rate={},channels=2,layout=interleaved", SystemSound::SAMPLE_RATE);
    element("appsrc", "base", &format!("is-live=true do-timestamp=true format=time caps={caps}"))
}

/// `source` is from [`open`], and in a running pipeline.
pub(super) fn feed(sound: &SystemSound, source: &gst::Element) -> Result<SoundStream, Problem> {
    let source: AppSrc = source.clone().downcast().expect("`open` makes an appsrc");
    let take = move |channels: Result<[Vec<f32>; 2], Error>| match channels {
        Ok([left, right]) => {
            let samples = left.into_iter().zip(right).flat_map(<[f32; 2]>::from);
            // It is refused only while the pipeline stops.
            _ = source.push_buffer(gst::Buffer::from_slice(samples.flat_map(f32::to_le_bytes).collect::<Vec<_>>()));
        }
        Err(error) => gst::element_error!(source, gst::ResourceError::Read, ("{}", error.message)),
    };
    sound.start(take).map_err(|error| unavailable(error.message, error.hint))
}
