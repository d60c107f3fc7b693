//! One watched monitor, and its decoded picture.

use framewire_codec::Decoder;

use crate::{Monitor, Problem, Size, system_error, video};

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

/// A point of the desktop, in the pixels of a monitor's picture; `None` if it lies elsewhere.
pub(super) fn place_pointer((x, y): (i32, i32), monitor: &Monitor, picture: Size) -> Option<(u32, u32)> {
    let along = |at: i32, edge: i32, length: u32, shown: u32| {
        let at = u32::try_from(at.checked_sub(edge)?).ok().filter(|&at| at < length)?;
        Some(if shown == 0 { at } else { (u64::from(at) * u64::from(shown) / u64::from(length)) as u32 })
    };
    along(x, monitor.x, monitor.width, picture.width).zip(along(y, monitor.y, monitor.height, picture.height))
}
