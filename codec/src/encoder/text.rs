//! Encodes text as Columns operations, and estimates what that would cost.

use std::ops::Range;

use framewire_sys::{RGB, Simd};

use super::{
    column_index::{ColumnIndex, Ink, hash},
    lines::{Line, LineSplitter, MAX_OVERHANG},
    quantize::quantize_column,
};
use crate::{
    columns::{MAX_COLUMNS, MAX_LINE_HEIGHT, MAX_PIXELS, Step, token},
    format::{Script, op},
    geometry::{Rect, Size, TILE},
    picture::View,
};

/// This many adjacent columns of one colour are a new background.
const MIN_BACKGROUND_WIDTH: u32 = 8;
/// The most that a pixel takes: its colour, and a token of its own.
const MAX_BYTES_PER_PIXEL: usize = 6;
const SAMPLED_HASHES: usize = 1 << 14;

/// What a sample of text would take.
#[derive(Clone, Copy, Default)]
pub(super) struct TextSample {
    pub(super) area: usize,
    /// The pixels of its columns.
    pub(super) ink: usize,
    /// The pixels of those columns that have not been seen before.
    pub(super) new_ink: usize,
}

/// Which columns of a sample count as seen before, besides those in the dictionary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeats {
    OfEarlierSamples,
    WithinSample,
}

pub(super) struct TextEncoder {
    simd: Simd,
    splitter: LineSplitter,
    writer: LineWriter,
    /// For each column of the picture, the rows of the last line that this update painted there.
    painted: Vec<Range<u16>>,
    /// The part of `painted` that is in use.
    painted_bounds: Rect,
    /// Hashes of the columns of earlier samples. Text that is sent as video never enters the dictionary.
    sampled: Vec<u32>,
    /// The same for the current sample.
    in_sample: Vec<u32>,
}

impl TextEncoder {
    pub(super) fn new(simd: Simd, size: Size) -> Self {
        let writer = LineWriter {
            index: ColumnIndex::new(),
            lines: Script::new(size),
            first_new_pixel: 0,
            has_cleared: false,
            background: 0,
        };
        Self {
            simd,
            splitter: LineSplitter::new(size),
            writer,
            painted: vec![0..0; size.width as usize],
            painted_bounds: Rect::EMPTY,
            sampled: vec![0; SAMPLED_HASHES],
            in_sample: vec![0; SAMPLED_HASHES],
        }
    }

    /// Call this when the zstd stream restarts, which empties the viewer's dictionary.
    pub(super) fn restart(&mut self) {
        self.writer.index.clear();
        self.writer.first_new_pixel = 0;
    }

    /// The most that `write` adds to the script for `area`.
    pub(super) fn max_bytes(area: Rect) -> usize {
        MAX_BYTES_PER_PIXEL * area.width as usize * (area.height + 2 * MAX_OVERHANG) as usize
    }

    /// What `flush` will add to the script.
    pub(super) fn pending_bytes(&self) -> usize {
        let writer = &self.writer;
        writer.lines.bytes.len() + 3 * (writer.index.dictionary.pixels.len() - writer.first_new_pixel)
    }

    /// Paints `area`, which is at most a tile high, and the rest of the lines that it cuts, as far as `limits`.
    pub(super) fn write(
        &mut self,
        picture: View<'_>,
        area: Rect,
        limits: Range<u32>,
        quality: u8,
        script: &mut Script,
    ) {
        let Self { splitter, writer, painted, .. } = self;
        self.painted_bounds = self.painted_bounds.union(area);
        splitter.split(self.simd, picture, area, limits, |mut line| {
            let Rect { x, y, width, .. } = line.rect;
            let rows = y as u16..line.rect.bottom() as u16;
            let painted = &mut painted[x as usize..][..width as usize];
            let is_missing = |done: &Range<u16>| done.start > rows.start.max(area.y as u16) || done.end < rows.end;
            let (Some(first), Some(last)) = (painted.iter().position(is_missing), painted.iter().rposition(is_missing))
            else {
                return;
            };
            line.rect = Rect { x: x + first as u32, width: (last + 1 - first) as u32, ..line.rect };
            if line.rect.bottom() > area.bottom() {
                painted[first..=last].fill(rows);
            }
            for_each_background(picture, &line, |line, background| {
                writer.write(picture, line, background, quality, script);
            });
        });
    }

    /// Ends the operation that `write` has been collecting.
    pub(super) fn flush(&mut self, script: &mut Script) {
        self.writer.flush(script);
        let bounds = std::mem::take(&mut self.painted_bounds);
        self.painted[bounds.x as usize..bounds.right() as usize].fill(0..0);
    }

    /// Counts the new columns in `areas`, which are each at most a tile, without sending anything.
    pub(super) fn sample(
        &mut self,
        picture: View<'_>,
        areas: impl Iterator<Item = Rect>,
        repeats: Repeats,
    ) -> TextSample {
        let Self { splitter, writer, sampled, in_sample, .. } = self;
        let mut sample = TextSample::default();
        for area in areas {
            debug_assert!(area.height <= TILE);
            splitter.split(self.simd, picture, area, 0..picture.size().height, |line| {
                sample.area += line.rect.area();
                for_each_background(picture, &line, |line, background| {
                    for_each_column(picture, line, background, 100, |_, _, ink| {
                        let hash = hash(ink.pixels());
                        sample.ink += ink.length;
                        let slot = hash as usize % SAMPLED_HASHES;
                        let seen = if repeats == Repeats::WithinSample { in_sample[slot] } else { sampled[slot] };
                        if seen != hash && writer.index.find(ink, hash).is_none() {
                            sample.new_ink += ink.length;
                            in_sample[slot] = hash;
                        }
                    });
                });
            });
        }
        if repeats == Repeats::OfEarlierSamples {
            for (earlier, &hash) in sampled.iter_mut().zip(&*in_sample) {
                *earlier = if hash == 0 { *earlier } else { hash };
            }
        }
        in_sample.fill(0);
        sample
    }
}

/// Cuts a line where its background changes, and visits each part with its background.
fn for_each_background(picture: View<'_>, line: &Line<'_>, mut visit: impl FnMut(&Line<'_>, u32)) {
    let Line { rect, varying, origin } = *line;
    let top_row = &picture.row(rect.y)[origin as usize..];
    let colour = |x: u32| top_row[x as usize] & RGB;
    let mut part = |left: u32, right: u32, background: u32| {
        visit(&Line { rect: Rect { x: origin + left, width: right - left, ..rect }, ..*line }, background);
    };
    let (mut left, end) = (rect.x - origin, rect.right() - origin);
    // Until a wide run shows the background, the longest run so far stands for it.
    let mut background = colour(left);
    let mut longest = 0;
    let mut x = left;
    while x < end {
        if varying.get(x) {
            x += 1;
            continue;
        }
        let run_colour = colour(x);
        let constant = &top_row[x as usize..varying.next(x, end) as usize];
        let length = constant.iter().position(|pixel| pixel & RGB != run_colour).unwrap_or(constant.len()) as u32;
        if longest < MIN_BACKGROUND_WIDTH && length > longest {
            background = run_colour;
            longest = length;
        } else if length >= MIN_BACKGROUND_WIDTH && run_colour != background {
            part(left, x, background);
            left = x;
            background = run_colour;
        }
        x += length;
    }
    part(left, end, background);
}

/// Visits each column that is not all background, with its position in the line.
fn for_each_column(
    picture: View<'_>,
    line: &Line<'_>,
    background: u32,
    quality: u8,
    mut visit: impl FnMut(u32, u32, Ink<'_>),
) {
    let (pixels, stride) = picture.crop(line.rect).raw();
    let offset = line.rect.x - line.origin;
    let mut buffer = [0; MAX_LINE_HEIGHT as usize];
    let column = &mut buffer[..line.rect.height as usize];
    let mut x = 0;
    while x < line.rect.width {
        let next_varying = line.varying.next(offset + x, offset + line.rect.width) - offset;
        let constant = &pixels[x as usize..next_varying as usize];
        x += constant.iter().position(|pixel| pixel & RGB != background).unwrap_or(constant.len()) as u32;
        if x == line.rect.width {
            return;
        }
        for (y, pixel) in column.iter_mut().enumerate() {
            *pixel = pixels[y * stride + x as usize] & RGB;
        }
        if quality < 100 {
            quantize_column(column, background, quality);
        }
        let is_ink = |&pixel: &u32| pixel != background;
        if let (Some(top), Some(last)) = (column.iter().position(is_ink), column.iter().rposition(is_ink)) {
            visit(x, top as u32, Ink { to_bottom: &column[top..], length: last + 1 - top });
        }
        x += 1;
    }
}

/// Collects the lines and the new pixels of one operation.
struct LineWriter {
    index: ColumnIndex,
    lines: Script,
    /// The dictionary's pixels from here on have not been sent.
    first_new_pixel: usize,
    /// The operation must start by emptying the dictionary.
    has_cleared: bool,
    background: u32,
}

impl LineWriter {
    fn write(&mut self, picture: View<'_>, line: &Line<'_>, background: u32, quality: u8, script: &mut Script) {
        let dictionary = &self.index.dictionary;
        if dictionary.len() + line.rect.width as usize > MAX_COLUMNS
            || dictionary.pixels.len() + line.rect.area() > MAX_PIXELS
        {
            self.flush(script);
            self.index.clear();
            self.first_new_pixel = 0;
            self.has_cleared = true;
        }
        let Self { index, lines, .. } = self;
        lines.rect(line.rect);
        if std::mem::replace(&mut self.background, background) != background {
            lines.byte(token::BACKGROUND).colour(background);
        }
        let (mut next_x, mut previous_y) = (0, 0);
        // The column that would continue the last run, and the position of that run's count.
        let mut run: Option<(usize, usize)> = None;
        for_each_column(picture, line, background, quality, |x, y, ink| {
            let step = Step { skip: (x - next_x) as u16, dy: (y as i32 - previous_y as i32) as i8 };
            (next_x, previous_y) = (x + 1, y);
            if let Some((follower, count_at)) = &mut run
                && lines.bytes[*count_at] < u8::MAX
                && index
                    .dictionary
                    .get(*follower)
                    .is_some_and(|(column, first)| first == step && ink.is_painted_by(column))
            {
                lines.bytes[*count_at] += 1;
                *follower += 1;
                return;
            }
            if step.skip > 0 {
                lines.byte(token::SKIP).uint(step.skip.into());
            }
            let hash = hash(ink.pixels());
            if let Some(found) = index.find(ink, hash) {
                lines.byte(token::RUN + (found >> 8) as u8).byte(found as u8).sint(step.dy.into()).byte(0);
                run = Some((found + 1, lines.bytes.len() - 1));
            } else {
                index.add(ink.pixels(), hash, step);
                lines.byte(token::NEW + ink.length as u8).sint(step.dy.into());
                run = None;
            }
        });
        lines.byte(token::END);
    }

    fn flush(&mut self, script: &mut Script) {
        if self.lines.bytes.is_empty() {
            return;
        }
        let dictionary = &mut self.index.dictionary;
        dictionary.write_pixels(self.first_new_pixel, std::mem::take(&mut self.has_cleared), script.byte(op::COLUMNS));
        script.uint(self.lines.bytes.len()).bytes.extend_from_slice(&self.lines.bytes);
        self.first_new_pixel = dictionary.pixels.len();
        self.lines.clear();
        self.background = 0;
    }
}
