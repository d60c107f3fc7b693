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

/// A number that changes whenever the clipboard does.
pub fn clipboard_serial() -> u64 {
    objc2_app_kit::NSPasteboard::generalPasteboard().changeCount() as u64
}
