//! Draws a few lines of wrapped text.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::canvas::Canvas;
use crate::{Rect, Size};

const WEIGHT: FontWeight = FontWeight::Regular;
const HEIGHT: RasterHeight = RasterHeight::Size20;
const LINE_HEIGHT: u32 = 28;
const MAX_LINE_LENGTH: usize = 72;
const TEXT_COLOUR: u32 = 0xF0_F2F5;
/// A grey that shows on light and on dark.
const WATERMARK: Ink = Ink { colour: 0x80_8080, opacity: 130 };
const WATERMARK_SPACING: Size = Size::new(120, 160);

#[derive(Clone, Copy)]
struct Ink {
    colour: u32,
    opacity: u16,
}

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
        draw_line(canvas, line, left, y, Ink { colour: TEXT_COLOUR, opacity: 255 }, clip);
    }
}

/// Tiles the canvas with one line, each row shifted against the last. Draws nothing outside `clip`.
pub(super) fn draw_repeated(canvas: &mut Canvas<'_>, line: &str, clip: Rect) {
    let period = (line.chars().count() * get_raster_width(WEIGHT, HEIGHT)) as u32 + WATERMARK_SPACING.width;
    let rows = (WATERMARK_SPACING.height / 2..clip.y + clip.height).step_by(WATERMARK_SPACING.height as usize);
    for (row, y) in rows.enumerate().filter(|(_, y)| y + LINE_HEIGHT > clip.y) {
        for left in (row as u32 % 2 * period / 2..clip.x + clip.width).step_by(period as usize) {
            draw_line(canvas, line, left, y, WATERMARK, clip);
        }
    }
}

fn draw_line(canvas: &mut Canvas<'_>, line: &str, left: u32, y: u32, ink: Ink, clip: Rect) {
    for (letter, x) in line.chars().zip((left..).step_by(get_raster_width(WEIGHT, HEIGHT))) {
        let Some(glyph) = get_raster(letter, WEIGHT, HEIGHT).or_else(|| get_raster('?', WEIGHT, HEIGHT)) else {
            continue;
        };
        let rect = Rect::new(x, y, glyph.width() as u32, glyph.height() as u32).intersection(clip);
        canvas.blend(rect, |at_x, at_y| {
            let coverage = glyph.pixel((at_x - x) as usize, (at_y - y) as usize).unwrap_or(0);
            (ink.colour, (u16::from(coverage) * ink.opacity / 255) as u8)
        });
    }
}
