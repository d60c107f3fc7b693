//! A script and its attachments, wrapped in a valid keyframe, since a fuzzer rarely gets through zstd by itself.

#![no_main]

use framewire_codec::{Decoder, Error, Picture, Rect, Size, VideoDecoder, VideoFrame};

/// Paints from a frame of exactly the promised size, so that a rectangle outside it is a panic.
struct Blank(Picture);

impl VideoDecoder for Blank {
    fn decode(&mut self, _: VideoFrame, size: Size, _: &[u8]) -> Result<(), Error> {
        self.0 = Picture::new(size);
        Ok(())
    }

    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect) {
        picture.paste(self.0.view().crop(part), target.x, target.y);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [width, height, length, rest @ ..] = data else { return };
    let length = length % 119;
    let Some((script, attachments)) = rest.split_at_checked(length.into()) else { return };
    let zstd_header = [0x28, 0xB5, 0x2F, 0xFD, 0, 0];
    let raw_block = (u32::from(length) << 3).to_le_bytes();
    let header = [3, width % 128, height % 128, 4, length, length + 9];
    let update = [&header[..], &zstd_header, &raw_block[..3], script, attachments].concat();
    _ = Decoder::new(Some(Box::new(Blank(Picture::default())))).unwrap().decode(&update);
});
