//! Decodes ZRLE, for pixels of three bytes. RFC 6143 section 7.7.6.

use std::io::{self, Read};

use flate2::{Decompress, FlushDecompress};
use framewire_codec::{Picture, Rect, View};

use super::wire::{ReadFields, invalid};

const TILE: u32 = 64;
/// A tile's type and its largest palette.
const MAX_TILE_HEADER_BYTES: usize = 1 + 127 * 3;
/// A run of one: its colour and its length.
const MAX_PIXEL_BYTES: usize = 4;

/// One zlib stream runs through the whole connection.
pub(super) struct ZrleDecoder(Decompress);

impl ZrleDecoder {
    pub(super) fn new() -> Self {
        Self(Decompress::new(true))
    }

    /// `area` lies inside `screen`.
    pub(super) fn read(&mut self, input: &mut impl Read, area: Rect, screen: &mut Picture) -> io::Result<()> {
        let tiles = (area.width.div_ceil(TILE) * area.height.div_ceil(TILE)) as usize;
        let max_length = (tiles + 1) * MAX_TILE_HEADER_BYTES + area.area() * MAX_PIXEL_BYTES;
        let length = input.u32()? as usize;
        if length > 2 * max_length {
            return Err(invalid("a rectangle with too much data"));
        }
        let compressed = input.vector(length)?;
        let mut bytes = Vec::with_capacity(max_length);
        let before = self.0.total_in();
        self.0.decompress_vec(&compressed, &mut bytes, FlushDecompress::Sync)?;
        if self.0.total_in() - before != length as u64 {
            return Err(invalid("a rectangle with too much data"));
        }
        let mut bytes = &bytes[..];
        let mut pixels = Vec::new();
        for y in area.rows().step_by(TILE as usize) {
            for x in (area.x..area.right()).step_by(TILE as usize) {
                let tile = Rect::new(x, y, TILE, TILE).intersection(area);
                pixels.clear();
                read_tile(&mut bytes, tile, &mut pixels).map_err(|_| invalid("a damaged tile"))?;
                screen.paste(View::new(&pixels, tile.size(), tile.width as usize), x, y);
            }
        }
        Ok(())
    }
}

fn colour(input: &mut &[u8]) -> io::Result<u32> {
    input.array().map(|[blue, green, red]| u32::from_le_bytes([blue, green, red, 0]))
}

fn run_length(input: &mut &[u8]) -> io::Result<usize> {
    let mut length = 1;
    loop {
        let byte = input.u8()?;
        length += usize::from(byte);
        if byte != u8::MAX {
            return Ok(length);
        }
    }
}

fn read_tile(input: &mut &[u8], tile: Rect, pixels: &mut Vec<u32>) -> io::Result<()> {
    let kind = input.u8()?;
    let palette = (0..kind & 0x7F).map(|_| colour(input)).collect::<io::Result<Vec<_>>>()?;
    let look_up = |index: u8| palette.get(usize::from(index)).copied().ok_or(io::ErrorKind::InvalidData);
    match kind {
        0 => {
            for _ in 0..tile.area() {
                pixels.push(colour(input)?);
            }
        }
        1 => pixels.resize(tile.area(), palette[0]),
        2..=16 => {
            let bits = ((kind - 1).ilog2() + 1).next_power_of_two();
            for _ in tile.rows() {
                let mut byte = 0;
                for offset in (0..tile.width).map(|x| x * bits % 8) {
                    if offset == 0 {
                        byte = input.u8()?;
                    }
                    pixels.push(look_up(byte << offset >> (8 - bits))?);
                }
            }
        }
        128 | 130.. => {
            while pixels.len() < tile.area() {
                let (pixel, length) = if kind == 128 {
                    (colour(input)?, run_length(input)?)
                } else {
                    let index = input.u8()?;
                    (look_up(index & 0x7F)?, if index & 0x80 == 0 { 1 } else { run_length(input)? })
                };
                if length > tile.area() - pixels.len() {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                pixels.resize(pixels.len() + length, pixel);
            }
        }
        _ => return Err(io::ErrorKind::InvalidData.into()),
    }
    Ok(())
}
