//! The video backend of a build without GStreamer: it has no encoder and no decoder.

use std::{sync::Arc, time::Duration};

use framewire_codec::{Rect, VideoDecoder, VideoEncoder, VideoFrame, View};

use super::{EncoderCheck, EncoderChoice, EncoderTrial, unavailable};
use crate::{Problem, Size};

fn not_built() -> Problem {
    unavailable("This build of framewire has no video encoders.".into(), "Build it with the `gstreamer` feature.")
}

pub(super) fn try_encoders(_: Size) -> Result<Vec<EncoderTrial>, Problem> {
    Err(not_built())
}

pub(super) fn check_encoders() -> Result<Vec<EncoderCheck>, Problem> {
    Err(not_built())
}

pub(crate) fn decoder() -> Option<(u32, Box<dyn VideoDecoder + Send>)> {
    None
}

#[cfg(feature = "export")]
pub(crate) struct Movie;

#[cfg(feature = "export")]
impl Movie {
    pub(crate) fn create(_: &std::path::Path, _: Size, _has_sound: bool) -> Result<Self, Problem> {
        Err(not_built())
    }

    pub(crate) fn add_sound(&mut self, _: bytes::Bytes) {}

    pub(crate) fn end_sound(&mut self) {}

    pub(crate) fn add(&mut self, _: Option<View<'_>>, _: std::ops::Range<Duration>) -> Result<(), Problem> {
        Err(not_built())
    }

    pub(crate) fn finish(self) -> Result<(), Problem> {
        Err(not_built())
    }
}

pub(crate) struct Encoders;

impl Encoders {
    pub(crate) fn new(choice: &EncoderChoice) -> Result<Self, Problem> {
        if matches!(choice, EncoderChoice::Named(_)) { Err(not_built()) } else { Ok(Self) }
    }

    pub(crate) fn deferred() -> Self {
        Self
    }

    pub(crate) fn best(&self) -> Option<String> {
        None
    }
}

pub(crate) struct LaneVideo;

impl LaneVideo {
    pub(crate) fn new(_: Arc<Encoders>, _codecs: u32, _fps: u32) -> Self {
        Self
    }

    pub(crate) fn name(&self) -> &str {
        ""
    }

    pub(crate) fn set_rate(&mut self, _rate: u64, _now: Duration) {}

    pub(crate) fn take_failure(&mut self) -> Option<Problem> {
        None
    }

    pub(crate) fn release_at(&self) -> Option<Duration> {
        None
    }

    pub(crate) fn release_if_idle(&mut self, _now: Duration) {}
}

impl VideoEncoder for LaneVideo {
    fn begin(&mut self, _: View<'_>, _key: bool) -> bool {
        false
    }

    fn update(&mut self, _: View<'_>, _: Rect) {}

    fn finish(&mut self, _: &mut Vec<u8>) -> Option<VideoFrame> {
        None
    }
}
