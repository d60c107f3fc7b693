//! One watched monitor, and its decoded picture.

use framewire_codec::{Decoder, Error, keyframe_size};

use super::choice::LARGEST_AREA;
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

    /// `held` is [`area_of`] all the panes: a keyframe states its own size, which need not be its monitor's.
    pub(super) fn decode(&mut self, update: &[u8], held: usize) -> Result<(), Error> {
        let room = LARGEST_AREA.saturating_sub(held - self.decoder.picture().size().area());
        if keyframe_size(update).is_some_and(|size| size.area() > room) {
            return Err(Error::Damaged("the pictures are too large together"));
        }
        self.decoder.decode(update)
    }
}

pub(super) fn area_of(panes: &[Pane]) -> usize {
    panes.iter().map(|pane| pane.decoder.picture().size().area()).sum()
}

/// A point of the desktop, in the pixels of a monitor's picture; `None` if it lies elsewhere.
pub(super) fn place_pointer((x, y): (i32, i32), monitor: &Monitor, picture: Size) -> Option<(u32, u32)> {
    let along = |at: i32, edge: i32, length: u32, shown: u32| {
        let at = u32::try_from(at.checked_sub(edge)?).ok().filter(|&at| at < length)?;
        Some(if shown == 0 { at } else { (u64::from(at) * u64::from(shown) / u64::from(length)) as u32 })
    };
    along(x, monitor.x, monitor.width, picture.width).zip(along(y, monitor.y, monitor.height, picture.height))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_monitors_cannot_send_pictures_that_are_too_large_together() {
        let blank_of_8192_squared = [3, 0x80, 64, 0x80, 64, 0, 0, 0];
        let mut panes = [(); 3].map(|()| Pane::new(Monitor::new("", (0, 0), (8, 8)), false).unwrap());
        let decoded = [0, 1, 1, 2].map(|at| {
            let held = area_of(&panes);
            panes[at].decode(&blank_of_8192_squared, held).is_ok()
        });
        assert_eq!(decoded, [true, true, true, false]);
    }
}
