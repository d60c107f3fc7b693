//! Doubles the size of a video frame by linear interpolation.

use framewire_sys::RGB;

use crate::{
    geometry::Rect,
    photo::grow_to,
    picture::{Picture, View},
};

/// Holds the scratch rows.
#[derive(Default)]
pub(crate) struct Upscaler {
    blended: Vec<u32>,
    widened: Vec<u32>,
}

impl Upscaler {
    /// Paints `part` of the doubled `frame` at `target`. The frame's pixels are those at even coordinates.
    pub(crate) fn paint(&mut self, frame: View<'_>, part: Rect, picture: &mut Picture, target: Rect) {
        let columns = part.x as usize / 2..(part.right() / 2 + 1).min(frame.size().width) as usize;
        let blended = grow_to(&mut self.blended, columns.len() + 1);
        let widened = grow_to(&mut self.widened, 2 * columns.len());
        for (row, y) in picture.rows_mut(target).zip(part.rows()) {
            let upper = &frame.row(y / 2)[columns.clone()];
            let lower = &frame.row(y.div_ceil(2).min(frame.size().height - 1))[columns.clone()];
            for (pixel, (&upper, &lower)) in blended.iter_mut().zip(upper.iter().zip(lower)) {
                *pixel = mean_rounded_up(upper, lower);
            }
            blended[columns.len()] = blended[columns.len() - 1];
            for (pair, (&left, &right)) in widened.as_chunks_mut().0.iter_mut().zip(blended.iter().zip(&blended[1..])) {
                *pair = [left, mean_rounded_down(left, right)];
            }
            row.copy_from_slice(&widened[part.x as usize % 2..][..row.len()]);
        }
    }
}

// The two directions round differently, so that the picture gets neither darker nor lighter.
fn mean_rounded_up(a: u32, b: u32) -> u32 {
    ((a | b) & RGB) - ((a ^ b) >> 1 & 0x7F_7F7F)
}

fn mean_rounded_down(a: u32, b: u32) -> u32 {
    (a & b) + ((a ^ b) >> 1 & 0x7F_7F7F)
}
