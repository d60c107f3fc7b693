//! The traits through which the codec uses an external video encoder and decoder for moving areas.

use framewire_sys::Range;

use crate::{
    error::Error,
    geometry::{Rect, Size},
    picture::{Picture, View},
    video_codec::VideoCodec,
};

/// The properties of an encoded frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VideoFrame {
    pub codec: VideoCodec,
    /// The frame depends on no earlier frame.
    pub key: bool,
    pub range: Range,
    /// The frame holds only the area's pixels at even coordinates.
    pub is_half_size: bool,
}

impl VideoFrame {
    pub(crate) fn flags(self) -> usize {
        usize::from(self.key) | usize::from(self.range == Range::Limited) << 1 | usize::from(self.is_half_size) << 2
    }

    pub(crate) fn from_fields(codec: u32, flags: u32) -> Option<Self> {
        let codec = VideoCodec::ALL.into_iter().find(|&known| known as u32 == codec)?;
        (flags < 8).then_some(Self {
            codec,
            key: flags & 1 != 0,
            range: if flags & 2 == 0 { Range::Full } else { Range::Limited },
            is_half_size: flags & 4 != 0,
        })
    }
}

/// Each frame takes one `begin`, an `update` for each part that has changed, and one `finish`. If `begin` or `finish`
/// declines, the area is sent as still pictures.
pub trait VideoEncoder {
    /// Starts a frame of `picture`: a key frame if `key` is set, or the size or codec is new. Returns whether the encoder
    /// is ready for it.
    fn begin(&mut self, picture: View<'_>, key: bool) -> bool;

    /// Takes `part` of the picture into the frame. Elsewhere the frame may keep earlier pixels, since the viewer paints
    /// only these parts. A frame of half size must also take the adjacent pixels, from which a part is interpolated.
    fn update(&mut self, picture: View<'_>, part: Rect);

    /// Appends the frame to `out`. Returning `None` must leave `out` unchanged.
    fn finish(&mut self, out: &mut Vec<u8>) -> Option<VideoFrame>;
}

pub trait VideoDecoder {
    /// Decodes one frame, of at least `size`.
    fn decode(&mut self, frame: VideoFrame, size: Size, data: &[u8]) -> Result<(), Error>;

    /// Copies `part` of the frame last decoded, which lies inside its `size`, to `target` of `picture`.
    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect);
}
