//! The GStreamer parts that capture and playback share.

use gstreamer::{self as gst, prelude::*};

use super::origin::unavailable;
use crate::Problem;

/// `package` names the Debian package that has the element.
pub(super) fn element(name: &str, package: &str, settings: &str) -> Result<gst::Element, Problem> {
    crate::video::init()?;
    crate::video::element(name, settings).map_err(|_| {
        unavailable(
            format!("Sound needs GStreamer's element {name}."),
            format!("Install gstreamer1.0-plugins-{package}."),
        )
    })
}

/// A pipeline that stops when it is dropped.
#[derive(Debug)]
pub(super) struct Running(pub(super) gst::Pipeline);

impl Running {
    /// An error is the element's own text.
    pub(super) fn start(pipeline: gst::Pipeline, chain: &[gst::Element]) -> Result<Self, String> {
        pipeline.add_many(chain).and_then(|()| gst::Element::link_many(chain)).map_err(|error| error.to_string())?;
        let running = Self(pipeline);
        match running.0.set_state(gst::State::Playing) {
            Ok(_) => Ok(running),
            Err(error) => Err(running.take_error().unwrap_or_else(|| error.to_string())),
        }
    }

    /// Also empties the bus.
    pub(super) fn take_error(&self) -> Option<String> {
        self.0.bus()?.iter().find_map(|message| error_text(&message))
    }
}

pub(super) fn error_text(message: &gst::Message) -> Option<String> {
    let gst::MessageView::Error(error) = message.view() else { return None };
    Some(error.error().to_string().trim_end_matches('.').into())
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.set_state(gst::State::Null);
    }
}
