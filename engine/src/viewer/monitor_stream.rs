//! One watched monitor, and its decoded picture.

use framewire_codec::{Decoder, Error, keyframe_size};
use framewire_protocol::Update;

use super::selection::MAX_AREA;
use crate::{Monitor, Problem, Size, system_error, video};

pub(super) struct MonitorStream {
    pub(super) monitor: Monitor,
    pub(super) decoder: Decoder,
    /// After an update that would not decode, the others are dropped until a keyframe.
    pub(super) awaits_keyframe: bool,
    /// The stream has reached the awaited fence exactly.
    pub(super) is_exact: bool,
    /// The stream has reached the awaited fence, though perhaps with lossy parts.
    pub(super) is_current: bool,
}

impl MonitorStream {
    pub(super) fn new(monitor: Monitor, has_video: bool) -> Result<Self, Problem> {
        let video = if has_video { video::decoder().map(|(_, decoder)| decoder) } else { None };
        let decoder = Decoder::new(video).map_err(|error| system_error("start a decoder", error))?;
        Ok(Self { monitor, decoder, awaits_keyframe: true, is_exact: false, is_current: false })
    }

    /// Whether the update is for this monitor, and can be decoded now.
    pub(super) fn accepts(&self, update: &Update) -> bool {
        self.monitor.id == update.monitor && (update.is_key() || !self.awaits_keyframe)
    }

    /// `area_in_use` is the [`total_area`] of all streams. A keyframe states its own size, which may differ from its
    /// monitor's.
    pub(super) fn decode(&mut self, update: &[u8], area_in_use: usize) -> Result<(), Error> {
        let room = MAX_AREA.saturating_sub(area_in_use - self.decoder.picture().size().area());
        if keyframe_size(update).is_some_and(|size| size.area() > room) {
            return Err(Error::Damaged("the pictures are too large together"));
        }
        self.decoder.decode(update)
    }
}

pub(super) fn total_area(streams: &[MonitorStream]) -> usize {
    streams.iter().map(|stream| stream.decoder.picture().size().area()).sum()
}

/// A point of the desktop, in the pixels of a monitor's picture; `None` if it lies elsewhere.
pub(super) fn pointer_in_picture((x, y): (i32, i32), monitor: &Monitor, picture: Size) -> Option<(u32, u32)> {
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
        let mut streams = [(); 3].map(|()| MonitorStream::new(Monitor::new("", (0, 0), (8, 8)), false).unwrap());
        let decoded = [0, 1, 1, 2].map(|at| {
            let area_in_use = total_area(&streams);
            streams[at].decode(&blank_of_8192_squared, area_in_use).is_ok()
        });
        assert_eq!(decoded, [true, true, true, false]);
    }
}
