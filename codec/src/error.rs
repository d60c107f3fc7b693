use crate::{geometry::Size, video_codec::VideoCodec};

/// Why an update could not be made or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a picture of {0} is outside the limits (1 to 16384 a side, 2^26 pixels)")]
    Size(Size),
    #[error("damaged update: {0}")]
    Damaged(&'static str),
    #[error("zstd: {0}")]
    Zstd(&'static str),
    #[error("JPEG: {0}")]
    Jpeg(#[from] turbojpeg::Error),
    #[error("video: {1}")]
    Video(VideoCodec, String),
}

impl Error {
    pub(crate) fn zstd(code: zstd_safe::ErrorCode) -> Self {
        Self::Zstd(zstd_safe::get_error_name(code))
    }
}

pub(crate) fn ensure(condition: bool, message: &'static str) -> Result<(), Error> {
    if condition { Ok(()) } else { Err(Error::Damaged(message)) }
}
