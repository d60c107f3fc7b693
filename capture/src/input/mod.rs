//! Input. A backend's [`Injector`] presses the system's keys and buttons, and [`InputState`] decides which ones.

#[cfg(any(all(windows, feature = "windows"), all(target_os = "macos", feature = "macos")))]
pub(crate) mod clipboard;
mod entry;
mod injector;
mod keys;
#[cfg(all(target_os = "linux", any(feature = "wayland", feature = "wlroots", feature = "x11")))]
pub(crate) mod layout;
mod lease;
mod state;
mod us_layout;
mod wheel;

#[cfg(all(target_os = "linux", any(feature = "wlroots", feature = "x11")))]
pub(crate) mod mime;

pub use self::{
    entry::{ClipboardEntry, CopyListener},
    injector::{Button, Injector, KeyAction, KeyStroke, KeySymbol, PasteAction},
    keys::{Modifier, Named, is_key},
    state::InputState,
    us_layout::{KeyNames, UsLayout},
    wheel::{NOTCH, Wheel},
};

/// How long a program is given to fetch pasted text from the clipboard.
#[cfg(any(
    feature = "vnc",
    all(target_os = "linux", any(feature = "wlroots", feature = "x11")),
    all(windows, feature = "windows"),
    all(target_os = "macos", feature = "macos")
))]
pub(crate) const FETCH_TIMEOUT: std::time::Duration = std::time::Duration::from_millis(500);
