//! A stand-in for a video codec, so that what surrounds one can be timed and counted.

use framewire_codec::{Error, Picture, Range, Rect, Size, VideoCodec, VideoDecoder, VideoEncoder, VideoFrame, View};

use crate::art::photograph;

/// Carries a fixed frame of half size outside the update, so that the decoder does nothing but scale it up.
#[derive(Clone)]
pub struct HalfSizeFrame(pub Picture);

impl HalfSizeFrame {
    /// For any area of a screen of this size.
    pub fn new(size: Size) -> Self {
        Self(photograph(size.halved(), 1, 0.0))
    }

    pub fn pair(&self) -> (Box<dyn VideoEncoder>, Box<dyn VideoDecoder + Send>) {
        (Box::new(self.clone()), Box::new(self.clone()))
    }
}

impl VideoEncoder for HalfSizeFrame {
    fn begin(&mut self, _: View<'_>, _: bool) -> bool {
        true
    }

    fn update(&mut self, _: View<'_>, _: Rect) {}

    fn finish(&mut self, _: &mut Vec<u8>) -> Option<VideoFrame> {
        Some(VideoFrame { codec: VideoCodec::H264, key: true, range: Range::Full, is_half_size: true })
    }
}

impl VideoDecoder for HalfSizeFrame {
    fn decode(&mut self, _: VideoFrame, _: Size, _: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect) {
        picture.paste(self.0.view().crop(part), target.x, target.y);
    }
}
