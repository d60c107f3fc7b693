//! Gives the desktop the size that the holder of control asks for.

use framewire_protocol::builtin::{self, ResizeRequest};
use tokio::task::spawn_blocking;

use crate::{ChannelEvent, NodeChannel, Problem, Size, Source, code, node::control::ControlHandle};

const MIN_SIZE: Size = Size::new(320, 240);
const SCALES: std::ops::RangeInclusive<u32> = 100..=400;

fn unavailable(error: framewire_capture::Error) -> Problem {
    Problem::new(code::DEVICE_UNAVAILABLE, error.message, error.hint)
}

pub(super) fn max_size(source: &Source) -> Result<Size, Problem> {
    source.backend.max_size().ok_or_else(|| unavailable(framewire_capture::Error::no_resizing()))
}

/// The nearest size and scale that the source takes. A size that is too large keeps its shape and its size in points.
fn fit(ResizeRequest { width, height, scale }: ResizeRequest, max: Size) -> (Size, u32) {
    let room = |max: u32, wanted: u32| f64::from(max) / f64::from(wanted.max(1));
    let factor = room(max.width, width).min(room(max.height, height)).min(1.0);
    let shrink = |value: u32| (f64::from(value) * factor).round() as u32;
    let size = Size::new(shrink(width).max(MIN_SIZE.width), shrink(height).max(MIN_SIZE.height));
    (size, shrink(scale).clamp(*SCALES.start(), *SCALES.end()))
}

pub(super) async fn run(channel: NodeChannel, control: ControlHandle, source: Source, max_size: Size) {
    while let Ok(event) = channel.next_event().await {
        let ChannelEvent::Message { from, data } = event else { continue };
        let Some(request) = control.hold_of(&from).and(builtin::decode(data)) else { continue };
        let (size, scale) = fit(request, max_size);
        let backend = source.backend.clone();
        if let Ok(Err(error)) = spawn_blocking(move || backend.resize(size, scale)).await {
            control.refuse(&from, unavailable(error));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_request_fits_the_source() {
        let fitted = |width, height, scale| fit(ResizeRequest { width, height, scale }, Size::new(5120, 2880));
        assert_eq!(fitted(1001, 703, 125), (Size::new(1001, 703), 125));
        assert_eq!(fitted(7680, 4320, 300), (Size::new(5120, 2880), 200));
        assert_eq!(fitted(0, 0, 0), (MIN_SIZE, 100));
        assert_eq!(fitted(u32::MAX, 1, u32::MAX), (Size::new(5120, 240), 400));
    }
}
