//! One watched monitor, and its decoded picture.

use framewire_codec::Decoder;

use crate::{Monitor, Problem, system_error, video};

pub(super) struct Pane {
    pub(super) monitor: Monitor,
    pub(super) decoder: Decoder,
    /// After an update that would not decode, the others are dropped until a keyframe.
    pub(super) awaits_keyframe: bool,
    /// It has reached the fence that is awaited.
    pub(super) is_exact: bool,
    /// It has reached that fence's first answer.
    pub(super) is_current: bool,
}

impl Pane {
    pub(super) fn new(monitor: Monitor, has_video: bool) -> Result<Self, Problem> {
        let video = has_video.then(video::decoder).flatten().map(|(_, decoder)| decoder);
        let decoder = Decoder::new(video).map_err(|error| system_error("start a decoder", error))?;
        Ok(Self { monitor, decoder, awaits_keyframe: true, is_exact: false, is_current: false })
    }
}
