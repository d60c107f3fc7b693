//! The output's pixels.

use crate::{Rect, Size};

pub(super) struct Canvas<'a> {
    pub(super) pixels: &'a mut [u32],
    pub(super) size: Size,
}

impl Canvas<'_> {
    pub(super) fn rows(&mut self, rect: Rect) -> impl Iterator<Item = &mut [u32]> {
        let rows =
            self.pixels.chunks_exact_mut(self.size.width as usize).skip(rect.y as usize).take(rect.height as usize);
        rows.map(move |row| &mut row[rect.x as usize..rect.right() as usize])
    }

    /// `paint` gives the colour and the opacity of each pixel.
    pub(super) fn blend(&mut self, rect: Rect, paint: impl Fn(u32, u32) -> (u32, u8)) {
        for (row, y) in self.rows(rect).zip(rect.y..) {
            for (pixel, x) in row.iter_mut().zip(rect.x..) {
                let (colour, alpha) = paint(x, y);
                let alpha = u32::from(alpha);
                let under = *pixel;
                let mix = |shift: u32| {
                    (((colour >> shift & 255) * alpha + (under >> shift & 255) * (255 - alpha)) / 255) << shift
                };
                *pixel = mix(16) | mix(8) | mix(0);
            }
        }
    }
}
