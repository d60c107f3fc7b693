//! Pixels to updates and back. Not for direct use: it changes without notice.
//!
//! There is no I/O, clock or thread here. The caller passes the time, and lends threads through [`Workers`] and video
//! through [`VideoEncoder`] and [`VideoDecoder`]. `docs/protocol.md` specifies the format.

mod decoder;
mod encoder;
mod error;
mod format;
mod geometry;
mod photo;
mod picture;
mod slots;
mod video;

pub use decoder::{Decoder, keyframe_size};
pub use encoder::{Encoder, OneThread, Quality, Shrinker, Summary, Tools, Workers};
pub use error::Error;
pub use format::{check_size, longest_update};
pub use framewire_sys::Range;
pub use geometry::{Rect, Size};
pub use picture::{Picture, View};
pub use video::{VideoCodec, VideoDecoder, VideoEncoder, VideoFrame};
