//! Encodes pixels into updates, and decodes them. Not for direct use: the API changes without notice.
//!
//! There is no I/O, clock or thread here. The caller passes the time, and lends threads through [`Workers`] and video
//! through [`VideoEncoder`] and [`VideoDecoder`]. `docs/protocol.md` specifies the format.

mod columns;
mod compress;
mod decoder;
mod encoder;
mod error;
mod format;
mod geometry;
mod photo;
mod picture;
mod range_coder;
mod slots;
mod strip;
mod upscale;
mod video;
mod video_codec;

pub use decoder::{Decoder, keyframe_size};
pub use encoder::{Downscaler, EncodeContext, Encoder, OneThread, OptionalOps, Quality, UpdateStats, Workers};
pub use error::Error;
pub use format::{check_size, max_update_length};
pub use framewire_sys::Range;
pub use geometry::{Rect, Size};
pub use picture::{Picture, View};
pub use video::{VideoDecoder, VideoEncoder, VideoFrame};
pub use video_codec::VideoCodec;
