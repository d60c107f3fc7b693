//! The Columns operation, which paints lines of text from a dictionary of pixel columns.
//!
//! Glyphs repeat, and so do their columns, whatever the font, the anti-aliasing or the spacing. A glyph's columns enter
//! the dictionary in order, so one token usually repeats a whole glyph.

use crate::{
    error::{Error, ensure},
    format::{Reader, Script},
    geometry::Rect,
    picture::Picture,
};

pub(crate) const MAX_COLUMNS: usize = 1 << 15;
pub(crate) const MAX_PIXELS: usize = 1 << 20;
pub(crate) const MAX_LINE_HEIGHT: u32 = 64;

/// The operation's flags.
pub(crate) mod flag {
    /// The dictionary is emptied first.
    pub(crate) const CLEARS: u32 = 1;
    /// Each new pixel's chroma is sent less that of the last pixel with the same green. Text in one ink then has none.
    pub(crate) const PREDICTS_CHROMA: u32 = 2;
}

/// The first byte of each token of a line.
pub(crate) mod token {
    pub(crate) const END: u8 = 0;
    pub(crate) const SKIP: u8 = 1;
    pub(crate) const BACKGROUND: u8 = 2;
    /// Plus the column's length, from 1.
    pub(crate) const NEW: u8 = 2;
    /// Plus the high bits of the first column's index.
    pub(crate) const RUN: u8 = 128;
}

/// A column's position relative to the previous column of its line.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Step {
    /// The background columns between them.
    pub(crate) skip: u16,
    /// How much lower it starts.
    pub(crate) dy: i8,
}

#[derive(Clone, Copy)]
struct Column {
    start: u32,
    length: u8,
    /// The step with which the column first appeared, which a run repeats.
    step: Step,
}

/// The columns that the encoder and the decoder both hold.
pub(crate) struct Dictionary {
    columns: Vec<Column>,
    pub(crate) pixels: Vec<u32>,
    /// How many of `pixels` belong to a column.
    used: usize,
    /// R - G and B - G of the last pixel that was sent with each green.
    chroma_by_green: [[u8; 2]; 256],
}

impl Dictionary {
    /// The reserved pages take no memory until they are written.
    pub(crate) fn new() -> Self {
        Self {
            columns: Vec::with_capacity(MAX_COLUMNS),
            pixels: Vec::with_capacity(MAX_PIXELS),
            used: 0,
            chroma_by_green: [[0; 2]; 256],
        }
    }

    pub(crate) fn clear(&mut self) {
        self.columns.clear();
        self.pixels.clear();
        self.used = 0;
        self.chroma_by_green = [[0; 2]; 256];
    }

    pub(crate) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn get(&self, index: usize) -> Option<(&[u32], Step)> {
        let column = self.columns.get(index)?;
        Some((&self.pixels[column.start as usize..][..column.length.into()], column.step))
    }

    /// Makes a column of the next `length` pixels that belong to none.
    pub(crate) fn add(&mut self, length: u8, step: Step) -> usize {
        self.columns.push(Column { start: self.used as u32, length, step });
        self.used += usize::from(length);
        self.columns.len() - 1
    }

    /// Writes the fields of a Columns operation before its lines, for the pixels from `first` on.
    pub(crate) fn write_pixels(&mut self, first: usize, clears: bool, script: &mut Script) {
        let split = |pixel: &u32| {
            let [_, r, g, b] = pixel.to_be_bytes();
            (usize::from(g), [r.wrapping_sub(g), b.wrapping_sub(g)])
        };
        let pixels = &self.pixels[first..];
        let mut trial = self.chroma_by_green;
        let hits = pixels.iter().map(split).filter(|&(g, chroma)| std::mem::replace(&mut trial[g], chroma) == chroma);
        // Grey text has runs of one chroma already, and sub-pixel text follows no green. A prediction would only hide
        // their repeats from zstd.
        let runs = pixels.windows(2).filter(|pair| split(&pair[0]).1 == split(&pair[1]).1).count();
        let predicts = hits.count() > runs + pixels.len() / 16;
        let flags = if clears { flag::CLEARS } else { 0 } | if predicts { flag::PREDICTS_CHROMA } else { 0 };
        script.uint(flags as usize).uint(pixels.len());
        script.bytes.extend(pixels.iter().map(|pixel| (pixel >> 8) as u8));
        script.bytes.extend(pixels.iter().map(split).flat_map(|(g, chroma)| {
            let last = std::mem::replace(&mut self.chroma_by_green[g], chroma);
            if predicts { [0, 1].map(|at| chroma[at].wrapping_sub(last[at])) } else { chroma }
        }));
    }

    /// Reads the fields of a Columns operation, and returns a reader of its lines.
    pub(crate) fn begin<'a>(&mut self, script: &mut Reader<'a>) -> Result<Reader<'a>, Error> {
        let flags = script.uint()?;
        ensure(flags & !(flag::CLEARS | flag::PREDICTS_CHROMA) == 0, "unknown flags")?;
        if flags & flag::CLEARS != 0 {
            self.clear();
        }
        let count = script.uint()? as usize;
        ensure(count <= MAX_PIXELS - self.pixels.len(), "the dictionary has too many pixels")?;
        let green = script.take(count)?;
        let chroma = script.take(2 * count)?.as_chunks().0;
        let pixel = |(&g, sent): (&u8, &[u8; 2])| {
            let last = &mut self.chroma_by_green[usize::from(g)];
            let predicts = flags & flag::PREDICTS_CHROMA != 0;
            *last = if predicts { [0, 1].map(|at| sent[at].wrapping_add(last[at])) } else { *sent };
            u32::from_be_bytes([0, last[0].wrapping_add(g), g, last[1].wrapping_add(g)])
        };
        self.pixels.extend(green.iter().zip(chroma).map(pixel));
        let length = script.uint()? as usize;
        Ok(Reader::new(script.take(length)?))
    }

    /// Reads and paints one line's tokens. `background` is the previous line's, and becomes this line's.
    pub(crate) fn paint_line(
        &mut self,
        tokens: &mut Reader<'_>,
        background: &mut u32,
        picture: &mut Picture,
        rect: Rect,
    ) -> Result<(), Error> {
        ensure(rect.height <= MAX_LINE_HEIGHT, "a line is too tall")?;
        let mut kind = tokens.byte()?;
        if kind == token::BACKGROUND {
            *background = tokens.colour()?;
            kind = tokens.byte()?;
        }
        picture.fill(rect, *background);
        let (pixels, stride) = picture.raw_mut(rect);
        let mut line = LinePainter { pixels, stride, rect, x: 0, y: 0 };
        while kind != token::END {
            let mut skip = 0;
            if kind == token::SKIP {
                skip = u16::try_from(tokens.uint()?).map_err(|_| OUTSIDE_LINE)?;
                kind = tokens.byte()?;
            }
            let step = |tokens: &mut Reader<'_>| -> Result<Step, Error> {
                Ok(Step { skip, dy: i8::try_from(tokens.sint()?).map_err(|_| OUTSIDE_LINE)? })
            };
            let (first, step, followers) = if kind >= token::RUN {
                let index = usize::from(kind - token::RUN) << 8 | usize::from(tokens.byte()?);
                (index, step(tokens)?, usize::from(tokens.byte()?))
            } else {
                let length = kind.saturating_sub(token::NEW);
                ensure((1..=MAX_LINE_HEIGHT).contains(&length.into()), "unknown token")?;
                ensure(self.len() < MAX_COLUMNS, "the dictionary has too many columns")?;
                ensure(self.used + usize::from(length) <= self.pixels.len(), "a new column has no pixels")?;
                let step = step(tokens)?;
                (self.add(length, step), step, 0)
            };
            for index in first..=first + followers {
                let (column, first_step) = self.get(index).ok_or(Error::Damaged("no such column"))?;
                line.paint(column, if index == first { step } else { first_step })?;
            }
            kind = tokens.byte()?;
        }
        Ok(())
    }

    pub(crate) fn end(&self) -> Result<(), Error> {
        ensure(self.used == self.pixels.len(), "pixels are left over")
    }
}

const OUTSIDE_LINE: Error = Error::Damaged("a column starts outside its line");

struct LinePainter<'a> {
    /// From the line's top left.
    pixels: &'a mut [u32],
    stride: usize,
    rect: Rect,
    /// One past the previous column.
    x: u32,
    /// The top of the previous column.
    y: u32,
}

impl LinePainter<'_> {
    /// The line's bottom cuts the column off.
    fn paint(&mut self, column: &[u32], step: Step) -> Result<(), Error> {
        let x = self.x + u32::from(step.skip);
        self.y = self.y.wrapping_add_signed(step.dy.into());
        if x >= self.rect.width || self.y >= self.rect.height {
            return Err(OUTSIDE_LINE);
        }
        for (&pixel, y) in column.iter().zip(self.y..self.rect.height) {
            self.pixels[y as usize * self.stride + x as usize] = pixel;
        }
        self.x = x + 1;
        Ok(())
    }
}
