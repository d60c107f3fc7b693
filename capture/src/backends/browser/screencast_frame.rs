//! Decodes a screencast frame, which is a PNG in base64.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use framewire_codec::Size;
use png::{ColorType, Transformations};

use crate::frame::{Frame, PixelLayout};

/// Reuses its buffers between frames.
#[derive(Default)]
pub(super) struct Decoder {
    png: Vec<u8>,
    pixels: Vec<u8>,
}

impl Decoder {
    /// `None` if the frame is corrupt, or too large to stream.
    pub(super) fn decode(&mut self, text: &str) -> Option<Frame<'_>> {
        self.png.clear();
        BASE64_STANDARD.decode_vec(text, &mut self.png).ok()?;
        let mut decoder = png::Decoder::new(Cursor::new(&self.png));
        decoder.set_transformations(Transformations::normalize_to_color8());
        let mut reader = decoder.read_info().ok()?;
        let size = Size::new(reader.info().width, reader.info().height);
        framewire_codec::check_size(size).ok()?;
        self.pixels.resize(reader.output_buffer_size()?, 0);
        let frame = reader.next_frame(&mut self.pixels).ok()?;
        let layout = match frame.color_type {
            ColorType::Rgb => PixelLayout::Rgb,
            ColorType::Rgba => PixelLayout::Rgbx,
            _ => return None,
        };
        Frame::new(&self.pixels, frame.line_size, layout, size.rect())
    }
}
