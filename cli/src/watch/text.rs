//! A few lines of text in the window.

use framewire_engine::{Rect, Size};
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::compose::Canvas;

const WEIGHT: FontWeight = FontWeight::Regular;
const HEIGHT: RasterHeight = RasterHeight::Size20;
const LINE_HEIGHT: u32 = 28;
const LONGEST_LINE: usize = 72;
const INK: u32 = 0xF0_F2F5;

fn wrap(text: &str, width: u32) -> Vec<String> {
    let columns = (width as usize / get_raster_width(WEIGHT, HEIGHT)).saturating_sub(4).min(LONGEST_LINE);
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

/// In the middle of the top left `room` of the window. Touches nothing outside `clip`.
pub(super) fn draw_centred(canvas: &mut Canvas<'_>, text: &str, room: Size, clip: Rect) {
    let advance = get_raster_width(WEIGHT, HEIGHT) as u32;
    let lines = wrap(text, room.width);
    let top = room.height.saturating_sub(lines.len() as u32 * LINE_HEIGHT) / 2;
    for (line, y) in lines.iter().zip((top..).step_by(LINE_HEIGHT as usize)) {
        let left = room.width.saturating_sub(line.chars().count() as u32 * advance) / 2;
        for (letter, x) in line.chars().zip((left..).step_by(advance as usize)) {
            let Some(glyph) = get_raster(letter, WEIGHT, HEIGHT).or_else(|| get_raster('?', WEIGHT, HEIGHT)) else {
                continue;
            };
            let place = Rect::new(x, y, glyph.width() as u32, glyph.height() as u32).intersection(clip);
            canvas.blend(place, |at_x, at_y| (INK, glyph.pixel((at_x - x) as usize, (at_y - y) as usize).unwrap_or(0)));
        }
    }
}
