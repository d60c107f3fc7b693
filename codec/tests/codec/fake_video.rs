//! A stand-in for video, since the codec has none of its own: each channel loses its low bits.

use framewire_codec::{Error, Picture, Range, Rect, Size, VideoCodec, VideoDecoder, VideoEncoder, VideoFrame, View};

struct Encoder {
    frames_left: usize,
    size: Size,
}

impl VideoEncoder for Encoder {
    fn encode(&mut self, picture: View<'_>, key: bool, out: &mut Vec<u8>) -> Option<VideoFrame> {
        self.frames_left = self.frames_left.checked_sub(1)?;
        out.extend(picture.to_rgb().iter().map(|channel| channel & 0xF8));
        let resized = std::mem::replace(&mut self.size, picture.size()) != picture.size();
        Some(VideoFrame { codec: VideoCodec::Vp8, key: key || resized, range: Range::Full })
    }
}

struct Decoder(Picture);

impl VideoDecoder for Decoder {
    fn decode(&mut self, frame: VideoFrame, size: Size, data: &[u8]) -> Result<(), Error> {
        assert!(frame.key || size == self.0.size());
        self.0 = Picture::new(size);
        for (pixel, rgb) in self.0.rows_mut(size.rect()).flatten().zip(data.chunks(3)) {
            *pixel = u32::from_be_bytes([0, rgb[0], rgb[1], rgb[2]]);
        }
        Ok(())
    }

    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect) {
        picture.paste(self.0.view().crop(part), target.x, target.y);
    }
}

/// The encoder fails permanently after `frames` frames.
pub(crate) fn pair(frames: usize) -> Option<(Box<dyn VideoEncoder>, Box<dyn VideoDecoder + Send>)> {
    Some((Box::new(Encoder { frames_left: frames, size: Size::default() }), Box::new(Decoder(Picture::default()))))
}
