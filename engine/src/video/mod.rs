//! Video for areas in motion. Without the `gstreamer` feature there is none, and motion goes as still pictures.

#[cfg(not(feature = "gstreamer"))]
mod disabled;
#[cfg(feature = "gstreamer")]
mod gst;

use std::time::Duration;

#[cfg(feature = "export")]
pub(crate) use backend::Movie;
pub(crate) use backend::{Encoders, LaneVideo, decoder};
#[cfg(not(feature = "gstreamer"))]
use disabled as backend;
#[cfg(feature = "gstreamer")]
use gst as backend;
#[cfg(feature = "sound")]
pub(crate) use gst::{
    init,
    opus::{opus_buffer, opus_caps},
    pipeline::{element, set},
};

use crate::{Problem, Size, code};

/// Which video encoder a node uses.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EncoderChoice {
    /// The first that passes a test, hardware before software.
    Best,
    /// This GStreamer element, such as `vah264enc`. Others stand in only if it fails or a viewer cannot decode it.
    Named(String),
    /// Motion goes as still pictures.
    None,
}

/// How one video encoder did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EncoderTrial {
    /// Its GStreamer element.
    pub name: String,
    /// What it runs on, such as "NVENC" or "software".
    pub family: &'static str,
    /// Whether GStreamer has it on this machine.
    pub installed: bool,
    /// Its median time for a frame, or why it does not work.
    pub outcome: Result<Duration, Problem>,
}

/// Encodes frames of `size` with each known encoder, in order of preference. It blocks for some seconds.
pub fn try_encoders(size: Size) -> Result<Vec<EncoderTrial>, Problem> {
    backend::try_encoders(size)
}

/// One thing that was asked of a video encoder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EncoderCheck {
    /// The encoder's GStreamer element.
    pub encoder: String,
    /// What was checked, such as "colours".
    pub name: &'static str,
    /// What was found, or why the check failed.
    pub outcome: Result<String, Problem>,
}

/// Sends known patterns through each installed encoder, and decodes them again. It blocks for some seconds.
pub fn check_encoders() -> Result<Vec<EncoderCheck>, Problem> {
    backend::check_encoders()
}

/// `None` in a build without GStreamer.
#[cfg(all(target_os = "linux", feature = "wayland"))]
pub(crate) fn dma_buf_importer() -> Option<framewire_capture::wayland::OpenImporter> {
    #[cfg(feature = "gstreamer")]
    return Some(std::sync::Arc::new(gst::dma_buf::open_importer));
    #[cfg(not(feature = "gstreamer"))]
    None
}

fn unavailable(message: String, hint: &str) -> Problem {
    Problem::new(code::ENCODER_UNAVAILABLE, message, hint)
}
