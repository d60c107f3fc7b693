//! The layout of an update, and the reading and writing of its script.

use crate::{
    error::{Error, ensure},
    geometry::{Grid, Rect, Size},
    slots::SLOT_SIZE,
};

pub(crate) const KEYFRAME: u8 = 1;
pub(crate) const NEW_STREAM: u8 = 2;

pub(crate) const WINDOW_LOG: u32 = 23;
pub(crate) const MAX_SLOTS: usize = 8192;
pub(crate) const MAX_MOVED_RECTS: usize = 1024;
const MAX_SIDE: u32 = 16384;
const MAX_AREA: usize = 1 << 26;

/// The first byte of each operation.
pub(crate) mod op {
    pub(crate) const FILL: u8 = 1;
    pub(crate) const PIXELS: u8 = 2;
    pub(crate) const MOVE: u8 = 3;
    pub(crate) const SAVE: u8 = 4;
    pub(crate) const RESTORE: u8 = 5;
    pub(crate) const JPEG: u8 = 6;
    pub(crate) const PHOTO: u8 = 7;
    pub(crate) const VIDEO: u8 = 8;
    pub(crate) const COLUMNS: u8 = 9;
    pub(crate) const STRIP: u8 = 10;
}

/// Whether a picture of this size can be streamed.
pub fn check_size(size: Size) -> Result<(), Error> {
    let fits = size.width.max(size.height) <= MAX_SIDE && (1..=MAX_AREA).contains(&size.area());
    if fits { Ok(()) } else { Err(Error::Size(size)) }
}

/// The maximum length of an update, or of its script, for a picture of this size.
pub fn max_update_length(size: Size) -> usize {
    4 * size.area().min(MAX_AREA) + (1 << 20)
}

/// The maximum number of pixels that one script may touch.
pub(crate) fn max_work(grid: Grid) -> usize {
    8 * grid.count() * SLOT_SIZE.area()
}

pub(crate) fn put_uint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The base for delta-coding rectangles and slots, which turns a run of similar operations into repeated bytes.
#[derive(Default)]
struct Previous {
    rect: Rect,
    next_slot: i64,
}

pub(crate) struct Script {
    pub(crate) bytes: Vec<u8>,
    previous: Previous,
}

impl Script {
    /// Reserves room for a whole screen. The pages take no memory until they are written.
    pub(crate) fn new(size: Size) -> Self {
        Self { bytes: Vec::with_capacity(max_update_length(size)), previous: Previous::default() }
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.previous = Previous::default();
    }

    pub(crate) fn byte(&mut self, byte: u8) -> &mut Self {
        self.bytes.push(byte);
        self
    }

    pub(crate) fn uint(&mut self, value: usize) -> &mut Self {
        put_uint(&mut self.bytes, value);
        self
    }

    pub(crate) fn sint(&mut self, value: i64) -> &mut Self {
        self.uint(((value << 1) ^ (value >> 63)) as usize)
    }

    pub(crate) fn colour(&mut self, colour: u32) -> &mut Self {
        self.bytes.extend(&colour.to_be_bytes()[1..]);
        self
    }

    pub(crate) fn rect(&mut self, rect: Rect) -> &mut Self {
        let previous = std::mem::replace(&mut self.previous.rect, rect);
        self.sint(i64::from(rect.x) - i64::from(previous.right())).sint(i64::from(rect.y) - i64::from(previous.y));
        self.uint(rect.width as usize).uint(rect.height as usize)
    }

    pub(crate) fn rects(&mut self, rects: &[Rect]) -> &mut Self {
        self.uint(rects.len());
        for &rect in rects {
            self.rect(rect);
        }
        self
    }

    pub(crate) fn slot(&mut self, slot: usize) -> &mut Self {
        let expected = std::mem::replace(&mut self.previous.next_slot, slot as i64 + 1);
        self.sint(slot as i64 - expected)
    }
}

/// Reads an update or its script, checking every field.
pub(crate) struct Reader<'a> {
    rest: &'a [u8],
    previous: Previous,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, previous: Previous::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub(crate) fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.rest.split_off(..length).ok_or(Error::Damaged("it ends early"))
    }

    pub(crate) fn byte(&mut self) -> Result<u8, Error> {
        Ok(self.take(1)?[0])
    }

    /// No number in an update needs more than 32 bits.
    pub(crate) fn uint(&mut self) -> Result<u32, Error> {
        let mut value = 0u64;
        for shift in (0..35).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| Error::Damaged("a number is too large"));
            }
        }
        Err(Error::Damaged("a number is too long"))
    }

    pub(crate) fn sint(&mut self) -> Result<i32, Error> {
        self.uint().map(|value| (value >> 1) as i32 ^ -((value & 1) as i32))
    }

    pub(crate) fn colour(&mut self) -> Result<u32, Error> {
        Ok(u32::from_be_bytes([0, self.byte()?, self.byte()?, self.byte()?]))
    }

    pub(crate) fn rect(&mut self, inside: Rect) -> Result<Rect, Error> {
        let x = self.previous.rect.right().checked_add_signed(self.sint()?);
        let y = self.previous.rect.y.checked_add_signed(self.sint()?);
        let rect = Rect::new(x.unwrap_or(u32::MAX), y.unwrap_or(u32::MAX), self.uint()?, self.uint()?);
        ensure(!rect.is_empty() && inside.contains(rect), "a rectangle is empty or out of bounds")?;
        self.previous.rect = rect;
        Ok(rect)
    }

    pub(crate) fn slot(&mut self, count: usize) -> Result<usize, Error> {
        let slot = self.previous.next_slot + i64::from(self.sint()?);
        ensure((0..count as i64).contains(&slot), "no such slot")?;
        self.previous.next_slot = slot + 1;
        Ok(slot as usize)
    }
}
