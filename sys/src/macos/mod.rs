//! macOS's ScreenCaptureKit, pointer and keys.

mod keys;
mod pointer;
mod sample;
mod stream;

pub use self::{
    keys::{character_of, may_post_input},
    pointer::{CursorImage, cursor_image},
    sample::Sample,
    stream::{Receiver, Stream},
};
