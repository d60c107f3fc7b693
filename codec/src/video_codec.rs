//! The video formats that an update can carry.

/// A video format. The discriminant is the format's bit in the set that a viewer can decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoCodec {
    H264 = 1,
    Vp8 = 2,
    Vp9 = 4,
}

impl VideoCodec {
    pub const ALL: [Self; 3] = [Self::H264, Self::Vp8, Self::Vp9];
}
