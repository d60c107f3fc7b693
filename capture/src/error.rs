//! The crate's error type, and the errors that several backends report.

use framewire_codec::Size;

/// Why a desktop cannot be captured or controlled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: String,
    pub kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// What returned the error is of no further use.
    Failed,
    /// The desktop works, but its keyboard layout cannot produce the requested key or character.
    MissingKey,
    /// The desktop works, but this request is not carried out.
    Refused,
    /// The request names something that does not exist.
    Invalid,
    /// A browser could not load a page.
    NotLoaded,
}

impl Error {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), kind: ErrorKind::Failed }
    }

    pub fn refused(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Refused, ..Self::new(message, hint) }
    }

    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Invalid, ..Self::new(message, hint) }
    }

    pub(crate) fn no_accessibility() -> Self {
        let hint = "That takes a browser, or a whole desktop other than Wayland or VNC. Work from screenshots.";
        Self::refused("This source does not list its controls.", hint)
    }

    pub(crate) fn no_windows() -> Self {
        Self::refused("This source does not list its windows.", "That takes the whole of an X11 or a virtual desktop.")
    }

    pub(crate) fn no_key(what: impl std::fmt::Display, hint: &str) -> Self {
        let message = format!("The desktop's keyboard layout has no key for {what}.");
        Self { kind: ErrorKind::MissingKey, ..Self::new(message, hint) }
    }

    pub fn no_clipboard() -> Self {
        let hint = "That takes X11, a virtual desktop, sway or Hyprland. `--allow paste` works on every source.";
        Self::refused("This source cannot share its clipboard.", hint)
    }

    pub fn no_resizing() -> Self {
        let hint = "That takes a virtual desktop with one monitor, or a browser that framewire starts.";
        Self::refused("This source cannot be resized.", hint)
    }

    pub fn no_relative_motion() -> Self {
        Self::refused("This source takes no relative motion.", "Move the pointer to a position instead.")
    }

    pub(crate) fn resized() -> Self {
        Self::new("The monitor is changing its size.", "Sharing resumes by itself.")
    }

    pub(crate) fn no_picture() -> Self {
        Self::new("The monitor sends no picture.", "If it is asleep, wake it; sharing then resumes by itself.")
    }

    pub(crate) fn no_input() -> Self {
        Self::new("This source takes no input.", "Open it with input, or share it without `--allow control`.")
    }

    pub(crate) fn no_thread(cause: impl std::fmt::Display) -> Self {
        Self::new(
            format!("The system would not start a thread: {cause}."),
            "Close other programs, or raise the limits.",
        )
    }
}

pub(crate) fn check_size(size: Size) -> Result<(), Error> {
    framewire_codec::check_size(size)
        .map_err(|error| Error::new(format!("The monitor cannot be captured: {error}."), "Try another resolution."))
}

/// `text` in quotes for a message, escaped and cut to 200 characters. `{:.200?}` would ignore the precision.
#[cfg(any(feature = "browser", all(target_os = "linux", feature = "x11")))]
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", format!("{text:.200}"))
}
