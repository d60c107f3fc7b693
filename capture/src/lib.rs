//! Screen capture and input, a module for each backend. Not for direct use: it changes without notice.
//!
//! The engine calls these blocking methods from its own threads. What is not a backend is portable, so that the
//! arithmetic of every system is tested on any.

pub mod arrangement;
pub mod board;
#[cfg(feature = "browser")]
pub mod browser;
pub mod damage;
mod environment;
pub mod feed;
pub mod frame;
pub mod framebuffer;
pub mod input;
#[cfg(all(target_os = "macos", feature = "macos"))]
pub mod macos;
pub mod nothing;
pub mod pointer;
pub mod polled;
#[cfg(all(target_os = "linux", feature = "wayland"))]
pub mod wayland;
#[cfg(all(windows, feature = "windows"))]
pub mod windows;
#[cfg(all(target_os = "linux", feature = "x11"))]
pub mod x11;

use std::{task::Waker, time::Duration};

use framewire_codec::{Rect, Size, View};

pub use self::environment::Environment;
use self::input::Injector;

/// Why a desktop cannot be captured or driven.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: String,
    /// The desktop works, and only cannot make this key or character.
    pub lacks_key: bool,
}

impl Error {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), lacks_key: false }
    }

    fn no_key(what: impl std::fmt::Display, hint: &str) -> Self {
        Self { lacks_key: true, ..Self::new(format!("The desktop's keyboard layout has no key for {what}."), hint) }
    }

    fn resized() -> Self {
        Self::new("The monitor is changing its size.", "Sharing resumes by itself.")
    }

    fn no_input() -> Self {
        Self::new("This source takes no input.", "Open it with input, or share it without `--allow control`.")
    }

    fn no_thread(cause: impl std::fmt::Display) -> Self {
        Self::new(
            format!("The system would not start a thread: {cause}."),
            "Close other programs, or raise the limits.",
        )
    }
}

fn check_size(size: Size) -> Result<(), Error> {
    framewire_codec::check_size(size)
        .map_err(|error| Error::new(format!("The monitor cannot be captured: {error}."), "Try another resolution."))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub name: String,
    pub x: i32,
    pub y: i32,
    pub size: Size,
    /// Pixels a point, in percent.
    pub scale: u32,
    pub primary: bool,
}

/// A change to the desktop, other than to its pixels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Monitors(Vec<Monitor>),
    /// In the monitors' coordinates.
    PointerMoved {
        x: i32,
        y: i32,
        visible: bool,
    },
    /// `rgba` is not premultiplied.
    PointerShape {
        size: Size,
        hot_x: u32,
        hot_y: u32,
        rgba: Vec<u8>,
    },
}

/// A desktop. After an error from anything that it returned, the same calls may be tried again.
pub trait Source: Send + Sync {
    /// What it is, for people: "X11 display :0".
    fn description(&self) -> String;

    fn observe(&self) -> Result<Box<dyn Observer>, Error>;

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error>;

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Err(Error::no_input())
    }
}

/// Follows the monitors and the pointer.
pub trait Observer: Send {
    /// Ends the current or next `next`, from any thread.
    fn waker(&self) -> Waker;

    /// The pointer is reported only while this is on, starting with its present place and shape.
    fn follow_pointer(&mut self, on: bool) -> Result<(), Error>;

    /// Waits for a change; `None` if woken. The first is the list of monitors.
    fn next(&mut self) -> Result<Option<Change>, Error>;
}

/// Follows one monitor's pixels. It stays on the thread that asked for it.
pub trait Capture {
    /// Ends the current or next `wait`, from any thread.
    fn waker(&self) -> Waker;

    /// Waits for damage, a wake or the timeout, and returns whether there is damage. At first, everything is damaged.
    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error>;

    /// Makes sure that the next `grab` sees everything painted before this call.
    fn catch_up(&mut self) -> Result<(), Error>;

    /// Takes everything for damaged, in case the system missed a change.
    fn refresh(&mut self);

    /// Brings `picture` up to date, and appends what may have changed in it to `damage`.
    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error>;

    /// The monitor as of the last `grab`, without the pointer.
    fn picture(&self) -> View<'_>;
}
