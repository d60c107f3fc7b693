//! macOS's ScreenCaptureKit and pointer.

mod pointer;
mod sample;
mod stream;

pub use self::{
    pointer::{CursorImage, cursor_image},
    sample::Sample,
    stream::{Receiver, Stream},
};
