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
}

impl VideoFrame {
    pub(crate) fn flags(self) -> usize {
        usize::from(self.key) | usize::from(self.range == Range::Limited) << 1
    }

    pub(crate) fn from_fields(codec: u32, flags: u32) -> Option<Self> {
        let codec = VideoCodec::ALL.into_iter().find(|&known| known as u32 == codec)?;
        (flags < 4).then_some(Self {
            codec,
            key: flags & 1 != 0,
            range: if flags & 2 == 0 { Range::Full } else { Range::Limited },
        })
    }
}

pub trait VideoEncoder {
    /// Appends `picture` to `out` as one frame: a key frame if `key` is set, or the size or codec is new.
    /// Returning `None` must leave `out` unchanged. The area is then sent as still pictures.
    fn encode(&mut self, picture: View<'_>, key: bool, out: &mut Vec<u8>) -> Option<VideoFrame>;
}

pub trait VideoDecoder {
    /// Decodes one frame, of at least `size`.
    fn decode(&mut self, frame: VideoFrame, size: Size, data: &[u8]) -> Result<(), Error>;

    /// Copies `part` of the frame last decoded, which lies inside its `size`, to `target` of `picture`.
    fn paint(&mut self, part: Rect, picture: &mut Picture, target: Rect);
}
