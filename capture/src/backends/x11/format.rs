//! Converts images from the server's pixel format.

use framewire_codec::{Picture, Rect};
use x11rb::{
    connection::Connection,
    protocol::xproto::{ImageOrder, VisualClass},
};

use super::server::{Server, server_lost};
use crate::Error;

#[derive(Clone, Copy, Debug)]
pub(super) struct PixelFormat {
    bytes: usize,
    /// Rows are padded to a multiple of this many bytes.
    padding: usize,
    big_endian: bool,
    /// The bit masks of red, green and blue.
    masks: [u32; 3],
}

impl PixelFormat {
    pub(super) fn of(server: &Server) -> Result<Self, Error> {
        let setup = server.connection.setup();
        let screen = server.screen();
        let mut visuals = screen.allowed_depths.iter().flat_map(|depth| &depth.visuals);
        let visual = visuals.find(|visual| visual.visual_id == screen.root_visual);
        let layout = setup.pixmap_formats.iter().find(|layout| layout.depth == screen.root_depth);
        let format = visual.zip(layout).and_then(|(visual, layout)| {
            let masks = [visual.red_mask, visual.green_mask, visual.blue_mask];
            let has_colours = matches!(visual.class, VisualClass::TRUE_COLOR | VisualClass::DIRECT_COLOR);
            (has_colours && !masks.contains(&0) && matches!(layout.bits_per_pixel, 8 | 16 | 24 | 32)).then_some(Self {
                bytes: usize::from(layout.bits_per_pixel / 8),
                padding: usize::from(layout.scanline_pad / 8).max(1),
                big_endian: setup.image_byte_order == ImageOrder::MSB_FIRST,
                masks,
            })
        });
        format.ok_or_else(|| {
            let message = format!("The X server's screen has depth {} and a colour table.", screen.root_depth);
            Error::new(message, "Start it at depth 16, 24 or 30.")
        })
    }

    /// Whether the server's pixels need no conversion.
    pub(super) fn is_native(self) -> bool {
        self.bytes == 4 && !self.big_endian && self.masks == [0xFF_0000, 0xFF00, 0xFF]
    }

    pub(super) fn row_bytes(self, width: u32) -> usize {
        (width as usize * self.bytes).next_multiple_of(self.padding)
    }

    /// Converts an image of `rect`'s size into that part of `picture`.
    pub(super) fn convert(self, image: &[u8], picture: &mut Picture, rect: Rect) -> Result<(), Error> {
        let row_bytes = self.row_bytes(rect.width);
        if image.len() < row_bytes * rect.height as usize {
            return Err(server_lost("it sent a short image"));
        }
        for (row, bytes) in picture.rows_mut(rect).zip(image.chunks_exact(row_bytes)) {
            if self.is_native() {
                framewire_sys::as_bytes_mut(row).copy_from_slice(&bytes[..4 * rect.width as usize]);
            } else {
                for (pixel, bytes) in row.iter_mut().zip(bytes.chunks_exact(self.bytes)) {
                    *pixel = self.pixel(bytes);
                }
            }
        }
        Ok(())
    }

    fn pixel(self, bytes: &[u8]) -> u32 {
        let append = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
        let value = if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) };
        self.masks.into_iter().fold(0, |pixel, mask| {
            // A short channel is widened by repeating its bits, so that its brightest value becomes 255.
            let channel = (value & mask) << mask.leading_zeros() >> 24;
            let bits = mask.count_ones().min(8);
            pixel << 8 | channel | channel >> bits | channel >> (2 * bits) | channel >> (3 * bits)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_byte_order_are_honoured() {
        let format = |bytes, big_endian, masks| PixelFormat { bytes, padding: 4, big_endian, masks };
        assert_eq!(format(2, false, [0xF800, 0x7E0, 0x1F]).pixel(&[0x1F, 0x84]), 0x84_82FF);
        assert_eq!(format(4, false, [0x3FF0_0000, 0xF_FC00, 0x3FF]).pixel(&0x3FF8_0007_u32.to_le_bytes()), 0xFF_8001);
        assert_eq!(format(3, true, [0xFF, 0xFF00, 0xFF_0000]).pixel(&[1, 2, 3]), 0x03_0201);
        assert_eq!(format(3, true, [0xFF, 0xFF00, 0xFF_0000]).row_bytes(1001), 3004);
    }
}
