//! Cuts an area of text into lines, so that each glyph's columns are the same wherever the glyph appears.

use std::ops::Range;

use framewire_sys::Simd;

use super::tile_mask::columns;
use crate::{
    columns::MAX_LINE_HEIGHT,
    geometry::{Rect, Size, TILE},
    picture::View,
};

/// How far past the area a line that it cuts is followed.
pub(super) const MAX_OVERHANG: u32 = 32;
/// Blocks of text that are this far apart, such as a sidebar and a page, need not have their lines aligned.
const MIN_BLOCK_GAP: u32 = 32;
/// A block starts this far before its first glyph, which shows its background.
const BLOCK_MARGIN: u32 = 8;
/// A longer run of rows without a blank one is taken for lines that touch.
const MAX_TEXT_HEIGHT: u32 = 40;
const MIN_TEXT_HEIGHT: u32 = 8;

/// One bit for each pixel of a row.
#[derive(Clone, Copy)]
pub(super) struct RowBits<'a>(&'a [u64]);

impl RowBits<'_> {
    pub(super) fn get(self, x: u32) -> bool {
        self.0[(x / 64) as usize] >> (x % 64) & 1 != 0
    }

    fn count(self, span: &Range<u32>) -> u32 {
        let in_word = |word: u32| {
            let left = span.start.max(word * 64);
            let right = span.end.min(word * 64 + 64);
            (self.0[word as usize] & columns(left % 64, right - left)).count_ones()
        };
        (span.start / 64..span.end.div_ceil(64)).map(in_word).sum()
    }

    /// The first set bit from `x`, or else `end`.
    pub(super) fn next(self, mut x: u32, end: u32) -> u32 {
        while x < end {
            let rest = self.0[(x / 64) as usize] >> (x % 64);
            if rest != 0 {
                return end.min(x + rest.trailing_zeros());
            }
            x = (x + 1).next_multiple_of(64);
        }
        end
    }
}

/// A line of text, or a run of equal rows between two lines.
pub(super) struct Line<'a> {
    pub(super) rect: Rect,
    /// The columns that are not of one colour, counted from `origin`.
    pub(super) varying: RowBits<'a>,
    pub(super) origin: u32,
}

pub(super) struct LineSplitter {
    /// For each row near the area, the pixels that differ from the one above.
    edges: Vec<u64>,
    /// The OR of the area's edges, and of one line's.
    varying_in_area: Vec<u64>,
    varying_in_line: Vec<u64>,
}

impl LineSplitter {
    pub(super) fn new(size: Size) -> Self {
        let words = size.width.div_ceil(64) as usize;
        let rows = (TILE + 2 * MAX_OVERHANG + 2) as usize;
        Self { edges: vec![0; rows * words], varying_in_area: vec![0; words], varying_in_line: vec![0; words] }
    }

    /// Visits lines that cover `area`, which is at most a tile high. They stay inside the rows of `limits`.
    pub(super) fn split(
        &mut self,
        simd: Simd,
        picture: View<'_>,
        area: Rect,
        limits: Range<u32>,
        mut visit: impl FnMut(Line<'_>),
    ) {
        let limits =
            limits.start.max(area.y.saturating_sub(MAX_OVERHANG))..limits.end.min(area.bottom() + MAX_OVERHANG);
        let words = area.width.div_ceil(64) as usize;
        let view = picture.crop(Rect { y: limits.start, height: limits.end - limits.start, ..area });
        let rows = area.y - limits.start..area.bottom() - limits.start;
        let mut edges = Edges { simd, view, bits: &mut self.edges, words, is_known: [false; 2 * TILE as usize] };
        let in_area = &mut self.varying_in_area[..words];
        let in_line = &mut self.varying_in_line[..words];
        edges.union(rows.clone(), in_area);

        let mut left = 0;
        while left < area.width {
            let span = left..block_end(RowBits(in_area), left, area.width);
            let mut top = edges.line_start(rows.start, &span);
            while top < rows.end {
                let bottom = edges.line_end(top, rows.end, &span);
                edges.union(top..bottom, in_line);
                let rect = Rect::between(area.x + left, limits.start + top, area.x + span.end, limits.start + bottom);
                visit(Line { rect, varying: RowBits(in_line), origin: area.x });
                top = bottom;
            }
            left = span.end;
        }
    }
}

/// Where the block after the one at `left` starts.
fn block_end(varying: RowBits<'_>, left: u32, width: u32) -> u32 {
    let mut x = varying.next(left, width);
    while x < width {
        let next = varying.next(x + 1, width);
        if next - x > MIN_BLOCK_GAP && next < width {
            return next - BLOCK_MARGIN;
        }
        x = next;
    }
    width
}

/// The pixels of `view` that differ from the one above. Each row is compared when it is first needed.
struct Edges<'a> {
    simd: Simd,
    view: View<'a>,
    bits: &'a mut [u64],
    words: usize,
    is_known: [bool; 2 * TILE as usize],
}

impl Edges<'_> {
    /// `y` is at least 1.
    fn row(&mut self, y: u32) -> RowBits<'_> {
        let bits = &mut self.bits[y as usize * self.words..][..self.words];
        if !std::mem::replace(&mut self.is_known[y as usize], true) {
            self.simd.diff(self.view.row(y), self.view.row(y - 1), bits);
        }
        RowBits(bits)
    }

    /// Marks the columns that are not of one colour within `rows`.
    fn union(&mut self, rows: Range<u32>, varying: &mut [u64]) {
        varying.fill(0);
        for y in rows.start + 1..rows.end {
            for (varying, edges) in varying.iter_mut().zip(self.row(y).0) {
                *varying |= edges;
            }
        }
    }

    fn repeats_above(&mut self, y: u32, span: &Range<u32>) -> bool {
        (1..self.view.size().height).contains(&y) && self.row(y).next(span.start, span.end) == span.end
    }

    fn is_blank(&mut self, y: u32, span: &Range<u32>) -> bool {
        let row = &self.view.row(y)[span.start as usize..span.end as usize];
        self.repeats_above(y, span)
            || self.repeats_above(y + 1, span)
            || row.chunks(64).all(|part| self.simd.is_flat(part, row[0]))
    }

    /// The top of the line that row `y` is in, or `y` if that line starts too far up.
    fn line_start(&mut self, y: u32, span: &Range<u32>) -> u32 {
        (0..=y).rev().find(|&above| self.is_blank(above, span)).map_or(y, |blank| y.min(blank + 1))
    }

    /// The bottom of the line from `top`. Only a line of text ends below `area_end`.
    fn line_end(&mut self, top: u32, area_end: u32, span: &Range<u32>) -> u32 {
        if self.is_blank(top, span) {
            let end = area_end.min(top + MAX_LINE_HEIGHT);
            return (top + 1..end).find(|&y| !self.repeats_above(y, span)).unwrap_or(end);
        }
        let end = self.view.size().height.min(top + MAX_TEXT_HEIGHT + 1);
        if let Some(blank) = (top + 1..end).find(|&y| self.is_blank(y, span)) {
            return blank;
        }
        if area_end - top <= MAX_TEXT_HEIGHT {
            return area_end;
        }
        // Lines that touch are cut where the fewest strokes start or end.
        (top + MIN_TEXT_HEIGHT..top + MAX_TEXT_HEIGHT).min_by_key(|&y| self.row(y).count(span)).unwrap_or(area_end)
    }
}
