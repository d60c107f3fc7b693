//! What the two Wayland backends share: the compositor's monitors, keymaps, and input constants.

mod compositor;
mod keymap;
mod outputs;

use std::time::Duration;

pub use self::{
    compositor::Compositor,
    outputs::{Output, compositor_lost},
};
pub(crate) use self::{
    keymap::{XKB_OFFSET, read_layouts},
    outputs::{Display, layout_position},
};

/// The evdev codes, in the order of `Button`.
pub(crate) const BUTTONS: [u16; 5] = [0x110, 0x112, 0x111, 0x113, 0x114];
/// The pause after each key. A compositor disconnects a program whose events pile up.
pub(crate) const KEY_PAUSE: Duration = Duration::from_millis(2);
/// Used unless the compositor reports its own delay. Shorter than any desktop's default.
pub(crate) const ASSUMED_REPEAT_DELAY: Duration = Duration::from_millis(250);
/// The distance that one notch of a wheel scrolls, as libinput reports it.
pub(crate) const NOTCH_DISTANCE: i32 = 15;
