//! Reads a server's messages, and keeps the picture that they paint.

use std::io::{self, Read};

use framewire_codec::{Picture, Rect, Size, View, check_size};

use super::{
    wire::{ReadFields, invalid},
    zrle::ZrleDecoder,
};
use crate::{Change, support::damage};

const RAW: i32 = 0;
const COPY_RECT: i32 = 1;
const ZRLE: i32 = 16;
const DESKTOP_SIZE: i32 = -223;
const LAST_RECT: i32 = -224;
const POINTER_POSITION: i32 = -232;
const CURSOR: i32 = -239;
const FASTEST_COMPRESSION: i32 = -255;
const EXTENDED_CLIPBOARD: i32 = 0xC0A1_E5CE_u32.cast_signed();
/// In order of preference. All are lossless.
pub(super) const ENCODINGS: [i32; 9] =
    [COPY_RECT, ZRLE, RAW, DESKTOP_SIZE, LAST_RECT, POINTER_POSITION, CURSOR, FASTEST_COMPRESSION, EXTENDED_CLIPBOARD];

const MAX_CURSOR_SIDE: u32 = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    Update(Update),
    /// The flags of an Extended Clipboard message. The clipboard's content is never kept.
    Clipboard(u32),
    Ignored,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Update {
    pub damage: Vec<Rect>,
    /// The pixels that were sent since the last resize. Overlapping ones count twice.
    pub area: usize,
    pub is_resized: bool,
    pub cursor: Option<Change>,
    pub pointer: Option<(i32, i32)>,
}

/// Expects pixels of 32 bits, little-endian, with blue in the low byte.
pub struct MessageReader {
    screen: Picture,
    zrle: ZrleDecoder,
}

fn new_screen(size: Size) -> io::Result<Picture> {
    check_size(size).map_err(|_| invalid(format_args!("a screen size of {size}")))?;
    Ok(Picture::new(size))
}

impl MessageReader {
    pub fn new(size: Size) -> io::Result<Self> {
        Ok(Self { screen: new_screen(size)?, zrle: ZrleDecoder::new() })
    }

    pub fn screen(&self) -> View<'_> {
        self.screen.view()
    }

    pub fn read(&mut self, input: &mut impl Read) -> io::Result<Message> {
        match input.u8()? {
            0 => return self.read_update(input).map(Message::Update),
            // Colour map entries.
            1 => {
                let [.., high, low] = input.array::<5>()?;
                input.discard(6 * u64::from(u16::from_be_bytes([high, low])))?;
            }
            // The bell.
            2 => {}
            3 => {
                input.discard(3)?;
                let length = input.u32()?.cast_signed();
                if length <= -4 {
                    let flags = input.u32()?;
                    input.discard(u64::from(length.unsigned_abs()) - 4)?;
                    return Ok(Message::Clipboard(flags));
                }
                input.discard(length.unsigned_abs().into())?;
            }
            kind => return Err(invalid(format_args!("a message of the unknown type {kind}"))),
        }
        Ok(Message::Ignored)
    }

    fn read_update(&mut self, input: &mut impl Read) -> io::Result<Update> {
        input.discard(1)?;
        let mut update = Update::default();
        for _ in 0..input.u16()? {
            let area = Rect::new(input.u16()?.into(), input.u16()?.into(), input.u16()?.into(), input.u16()?.into());
            match input.u32()?.cast_signed() {
                LAST_RECT => break,
                // Servers repeat the size when nothing has changed, and do not repaint.
                DESKTOP_SIZE if area.size() == self.screen.size() => {}
                DESKTOP_SIZE => {
                    self.screen = new_screen(area.size())?;
                    update = Update { is_resized: true, damage: Vec::new(), area: 0, ..update };
                }
                POINTER_POSITION => update.pointer = Some((area.x as i32, area.y as i32)),
                CURSOR => update.cursor = Some(read_cursor(input, area)?),
                encoding => {
                    self.read_pixels(input, self.inside_screen(area)?, encoding)?;
                    damage::add(&mut update.damage, area);
                    update.area = update.area.saturating_add(area.area());
                }
            }
        }
        Ok(update)
    }

    fn inside_screen(&self, area: Rect) -> io::Result<Rect> {
        let size = self.screen.size();
        if area.right() > size.width || area.bottom() > size.height {
            return Err(invalid("a rectangle outside its screen"));
        }
        Ok(if area.is_empty() { Rect::default() } else { area })
    }

    fn read_pixels(&mut self, input: &mut impl Read, area: Rect, encoding: i32) -> io::Result<()> {
        match encoding {
            RAW => self.screen.rows_mut(area).try_for_each(|row| input.read_exact(framewire_sys::as_bytes_mut(row))),
            ZRLE => self.zrle.read(input, area, &mut self.screen),
            COPY_RECT => {
                let source = self.inside_screen(Rect { x: input.u16()?.into(), y: input.u16()?.into(), ..area })?;
                let mut row = vec![0; area.width as usize];
                for step in 0..area.height {
                    // Rows are copied in the order that reads each before it is overwritten.
                    let offset = if source.y < area.y { area.height - 1 - step } else { step };
                    row.copy_from_slice(self.screen.view().crop(source).row(offset));
                    self.screen.paste(View::new(&row, Size::new(area.width, 1), row.len()), area.x, area.y + offset);
                }
                Ok(())
            }
            _ => Err(invalid(format_args!("the encoding {encoding}, which was not asked for"))),
        }
    }
}

/// The hotspot is at `area`'s origin. An empty cursor becomes one transparent pixel.
fn read_cursor(input: &mut impl Read, area: Rect) -> io::Result<Change> {
    if area.width.max(area.height) > MAX_CURSOR_SIDE {
        return Err(invalid(format_args!("a cursor of {}", area.size())));
    }
    if area.is_empty() {
        return Ok(Change::PointerShape { size: Size::new(1, 1), hot_x: 0, hot_y: 0, rgba: vec![0; 4] });
    }
    let width = area.width as usize;
    let mut rgba = input.vector(4 * area.area())?;
    for row in rgba.as_chunks_mut::<4>().0.chunks_mut(width) {
        let mask = input.vector(width.div_ceil(8))?;
        for (x, pixel) in row.iter_mut().enumerate() {
            let alpha = if mask[x / 8] << (x % 8) & 0x80 == 0 { 0 } else { u8::MAX };
            *pixel = [pixel[2], pixel[1], pixel[0], alpha];
        }
    }
    let (hot_x, hot_y) = (area.x.min(area.width - 1), area.y.min(area.height - 1));
    Ok(Change::PointerShape { size: area.size(), hot_x, hot_y, rgba })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn update(rects: &[([u16; 4], i32, &[u8])]) -> Vec<u8> {
        let mut bytes = vec![0, 0, 0, rects.len() as u8];
        for (area, encoding, data) in rects {
            bytes.extend(area.iter().flat_map(|field| field.to_be_bytes()));
            bytes.extend(encoding.to_be_bytes());
            bytes.extend_from_slice(data);
        }
        bytes
    }

    fn zrle(tiles: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(tiles).unwrap();
        encoder.flush().unwrap();
        [&(encoder.get_ref().len() as u32).to_be_bytes()[..], encoder.get_ref()].concat()
    }

    fn read(bytes: &[u8]) -> io::Result<Vec<u32>> {
        let mut reader = MessageReader::new(Size::new(3, 3)).unwrap();
        reader.read(&mut &bytes[..])?;
        Ok(reader.screen().rows().flatten().copied().collect())
    }

    #[test]
    fn a_copy_may_overlap_its_source_in_either_direction() {
        let pixels: Vec<_> = (1..=9u32).flat_map(u32::to_le_bytes).collect();
        let raw = ([0, 0, 3, 3], RAW, &pixels[..]);
        let down = read(&update(&[raw, ([1, 1, 2, 2], COPY_RECT, &[0, 0, 0, 0])]));
        assert_eq!(down.unwrap(), [1, 2, 3, 4, 1, 2, 7, 4, 5]);
        let up = read(&update(&[raw, ([0, 0, 2, 2], COPY_RECT, &[0, 1, 0, 1])]));
        assert_eq!(up.unwrap(), [5, 6, 3, 8, 9, 6, 7, 8, 9]);
    }

    #[test]
    fn each_kind_of_tile_is_decoded() {
        let palette = [1, 0, 0, 2, 0, 0, 3, 0, 0];
        for (tile, expected) in [
            (vec![1, 7, 0, 0], [7; 9]),
            ([&[3][..], &palette, &[0b0001_1000, 0b1010_1000, 0]].concat(), [1, 2, 3, 3, 3, 3, 1, 1, 1]),
            (vec![128, 5, 0, 0, 3, 6, 0, 0, 4], [5, 5, 5, 5, 6, 6, 6, 6, 6]),
            ([&[131][..], &palette, &[2, 0x81, 6, 0]].concat(), [3, 2, 2, 2, 2, 2, 2, 2, 1]),
        ] {
            assert_eq!(read(&update(&[([0, 0, 3, 3], ZRLE, &zrle(&tile))])).unwrap(), expected);
        }
    }

    #[test]
    fn what_lies_outside_a_limit_is_an_error_that_says_so() {
        for (area, encoding, data, words) in [
            ([2, 0, 2, 1], RAW, vec![0; 8], "outside its screen"),
            ([0, 0, 2, 2], COPY_RECT, vec![0, 2, 0, 0], "outside its screen"),
            ([0, 0, 65535, 65535], DESKTOP_SIZE, vec![], "screen size of 65535x65535"),
            ([0, 0, 2000, 2], CURSOR, vec![], "cursor of 2000x2"),
            ([0, 0, 3, 3], ZRLE, vec![255; 4], "too much data"),
            ([0, 0, 3, 3], ZRLE, zrle(&[0; 100_000]), "too much data"),
            ([0, 0, 3, 3], ZRLE, zrle(&[128, 5, 0, 0, 9]), "damaged tile"),
            ([0, 0, 3, 3], 7, vec![], "encoding 7"),
        ] {
            let error = read(&update(&[(area, encoding, &data)])).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
