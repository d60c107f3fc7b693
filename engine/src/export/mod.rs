//! Saves a recording as an MP4, and a picture as a PNG.

mod atomic_file;
mod gap;
mod mp4;
mod png;
#[doc(hidden)]
pub mod render;
mod sound_track;

pub use self::{
    mp4::ExportEvent,
    png::{save_png, write_png},
};
