//! macOS's ScreenCaptureKit, pointer, keys and accessibility API.

mod accessibility;
mod cursor;
mod keys;
mod power;
mod sample;
mod sound;
mod stream;

pub use self::{
    accessibility::UiElement,
    cursor::{CursorImage, cursor_image},
    keys::{character_of, may_post_input},
    power::{KeepAwake, online_displays},
    sample::Sample,
    sound::SAMPLE_RATE,
    stream::{Receiver, Stream},
};

/// A number that changes whenever the clipboard does.
pub fn clipboard_serial() -> u64 {
    objc2_app_kit::NSPasteboard::generalPasteboard().changeCount() as u64
}
