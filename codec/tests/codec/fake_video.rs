//! A stand-in for video, since the codec has none of its own: each channel loses its low bits.

use framewire_codec::{Error, Picture, Range, Rect, Size, VideoCodec, VideoDecoder, VideoEncoder, VideoFrame, View};

struct Encoder {
    frames_left: usize,
    /// Black where it was never updated.
    frame: Picture,
    key: bool,
    is_half_size: bool,
}

impl VideoEncoder for Encoder {
    fn begin(&mut self, picture: View<'_>, key: bool) -> bool {
        self.key = key || self.frame.size() != picture.size();
        if self.key {
            self.frame = Picture::new(picture.size());
        }
        true
    }

    fn update(&mut self, picture: View<'_>, part: Rect) {
        let margin = i32::from(self.is_half_size);
        let part =
            part.shifted(-margin, -margin).union(part.shifted(margin, margin)).intersection(picture.size().rect());
        self.frame.paste(picture.crop(part), part.x, part.y);
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Option<VideoFrame> {
        self.frames_left = self.frames_left.checked_sub(1)?;
        let step = if self.is_half_size { 2 } else { 1 };
        for pixel in self.frame.view().rows().step_by(step).flat_map(|row| row.iter().step_by(step)) {
            out.extend(&(pixel & 0xF8_F8F8).to_be_bytes()[1..]);
        }
        Some(VideoFrame { codec: VideoCodec::Vp8, key: self.key, range: Range::Full, is_half_size: self.is_half_size })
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

type Pair = Option<(Box<dyn VideoEncoder>, Box<dyn VideoDecoder + Send>)>;

/// The encoder fails permanently after `frames` frames.
pub(crate) fn pair(frames: usize) -> Pair {
    pair_of_size(frames, false)
}

pub(crate) fn pair_of_size(frames: usize, is_half_size: bool) -> Pair {
    let encoder = Encoder { frames_left: frames, frame: Picture::default(), key: true, is_half_size };
    Some((Box::new(encoder), Box::new(Decoder(Picture::default()))))
}
