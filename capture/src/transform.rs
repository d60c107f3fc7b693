//! How the buffer of a rotated or mirrored monitor maps to the upright picture.

use framewire_codec::{Rect, Size};

/// Mirrors the buffer, and then swaps its axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transform {
    pub flips_x: bool,
    pub flips_y: bool,
    pub swaps_axes: bool,
}

impl Transform {
    /// Undoes a `wl_output.transform`. PipeWire's video transforms have the same numbers.
    pub fn from_wayland(number: u32) -> Self {
        let (flips_x, flips_y) = match number {
            1 | 6 => (false, true),
            2 | 7 => (true, true),
            3 | 4 => (true, false),
            _ => (false, false),
        };
        Self { flips_x, flips_y, swaps_axes: matches!(number, 1 | 3 | 5 | 7) }
    }

    /// Converts a buffer's size to the upright size, or back.
    pub fn size(self, size: Size) -> Size {
        if self.swaps_axes { Size::new(size.height, size.width) } else { size }
    }

    /// Where a rectangle of a buffer of this size is in the upright picture.
    pub fn to_upright(self, rect: Rect, buffer: Size) -> Rect {
        self.swap(self.flip(rect.intersection(buffer.rect()), buffer))
    }

    /// Where a rectangle inside the upright picture is in a buffer of this size.
    pub(crate) fn to_buffer(self, rect: Rect, buffer: Size) -> Rect {
        self.flip(self.swap(rect), buffer)
    }

    fn flip(self, rect: Rect, buffer: Size) -> Rect {
        Rect {
            x: if self.flips_x { buffer.width.saturating_sub(rect.right()) } else { rect.x },
            y: if self.flips_y { buffer.height.saturating_sub(rect.bottom()) } else { rect.y },
            ..rect
        }
    }

    fn swap(self, rect: Rect) -> Rect {
        if self.swaps_axes { Rect::new(rect.y, rect.x, rect.height, rect.width) } else { rect }
    }
}
