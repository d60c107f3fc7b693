//! Where a picture lies in an output, which is a window or a video frame.

use crate::{Rect, Size};

/// The largest size within `max` that has the aspect ratio of `size`, and is no larger than `size`.
pub fn fit_within(size: Size, max: Size) -> Size {
    let scale =
        (f64::from(max.width) / f64::from(size.width)).min(f64::from(max.height) / f64::from(size.height)).min(1.0);
    let shrink = |length: u32| ((f64::from(length) * scale).round() as u32).max(1);
    Size::new(shrink(size.width), shrink(size.height))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub output: Size,
    pub(super) picture: Size,
    /// The part of the output that shows the picture.
    pub(super) viewport: Rect,
}

impl Layout {
    /// As large as fits, and centred. An output that is only slightly larger shows the picture unscaled instead of blurred.
    pub fn fit(picture: Size, output: Size) -> Self {
        let ratio = |to: u32, from: u32| f64::from(to) / f64::from(from.max(1));
        let scale = ratio(output.width, picture.width).min(ratio(output.height, picture.height));
        let scale = if (1.0..1.1).contains(&scale) { 1.0 } else { scale };
        let side = |length: u32, max: u32| ((f64::from(length) * scale).round() as u32).min(max);
        let width = side(picture.width, output.width);
        let height = side(picture.height, output.height);
        let viewport = Rect::new((output.width - width) / 2, (output.height - height) / 2, width, height);
        Self { output, picture, viewport }
    }

    pub(super) fn is_scaled(self) -> bool {
        self.viewport.size() != self.picture
    }

    pub(super) fn to_output(self, x: u32, y: u32) -> (u32, u32) {
        let scale = |at: u32, to: u32, from: u32| (u64::from(at) * u64::from(to) / u64::from(from.max(1))) as u32;
        (
            self.viewport.x + scale(x, self.viewport.width, self.picture.width),
            self.viewport.y + scale(y, self.viewport.height, self.picture.height),
        )
    }

    /// A point of the output, as fractions of the picture's width and height.
    pub fn to_fractions(self, x: f64, y: f64) -> [f64; 2] {
        let fraction =
            |at: f64, edge: u32, length: u32| (at.floor() + 0.5 - f64::from(edge)) / f64::from(length.max(1));
        [fraction(x, self.viewport.x, self.viewport.width), fraction(y, self.viewport.y, self.viewport.height)]
    }

    /// The part of the output that changes with `rect` of the picture.
    pub fn affected_by(self, rect: Rect) -> Rect {
        // The filter's radius is two pixels of whichever grid is coarser.
        let margin = if self.is_scaled() { 1 + 2 * self.viewport.width.div_ceil(self.picture.width.max(1)) } else { 0 };
        let (left, top) = self.to_output(rect.x, rect.y);
        let (right, bottom) = self.to_output(rect.right(), rect.bottom());
        let size = Size::new(right - left + 2 * margin, bottom - top + 2 * margin);
        size.rect().shifted(left as i32 - margin as i32, top as i32 - margin as i32).intersection(self.viewport)
    }
}
