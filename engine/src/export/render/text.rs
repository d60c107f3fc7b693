//! Draws a few lines of wrapped text.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::canvas::Canvas;
use crate::{Rect, Size};

const WEIGHT: FontWeight = FontWeight::Regular;
const HEIGHT: RasterHeight = RasterHeight::Size20;
const LINE_HEIGHT: u32 = 28;
const MAX_LINE_LENGTH: usize = 72;
const TEXT_COLOUR: u32 = 0xF0_F2F5;

fn wrap(text: &str, width: u32) -> Vec<String> {
    let columns = (width as usize / get_raster_width(WEIGHT, HEIGHT)).saturating_sub(4).min(MAX_LINE_LENGTH);
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= columns => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

pub(super) fn height(text: &str, width: u32) -> u32 {
    wrap(text, width).len() as u32 * LINE_HEIGHT
}

/// Centres `text` in a box of size `bounds` at the canvas's origin. Draws nothing outside `clip`.
pub(super) fn draw_centred(canvas: &mut Canvas<'_>, text: &str, bounds: Size, clip: Rect) {
    let advance = get_raster_width(WEIGHT, HEIGHT) as u32;
    let lines = wrap(text, bounds.width);
    let top = bounds.height.saturating_sub(lines.len() as u32 * LINE_HEIGHT) / 2;
    for (line, y) in lines.iter().zip((top..).step_by(LINE_HEIGHT as usize)) {
        let left = bounds.width.saturating_sub(line.chars().count() as u32 * advance) / 2;
        for (letter, x) in line.chars().zip((left..).step_by(advance as usize)) {
            let Some(glyph) = get_raster(letter, WEIGHT, HEIGHT).or_else(|| get_raster('?', WEIGHT, HEIGHT)) else {
                continue;
            };
            let rect = Rect::new(x, y, glyph.width() as u32, glyph.height() as u32).intersection(clip);
            canvas.blend(rect, |at_x, at_y| {
                (TEXT_COLOUR, glyph.pixel((at_x - x) as usize, (at_y - y) as usize).unwrap_or(0))
            });
        }
    }
}
