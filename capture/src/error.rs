//! The crate's error type, and the errors that several backends report.

use framewire_codec::Size;

/// Why a desktop cannot be captured or controlled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: String,
    /// The desktop works, but its keyboard layout cannot produce the requested key or character.
    pub is_missing_key: bool,
}

impl Error {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), is_missing_key: false }
    }

    pub(crate) fn no_key(what: impl std::fmt::Display, hint: &str) -> Self {
        Self {
            is_missing_key: true,
            ..Self::new(format!("The desktop's keyboard layout has no key for {what}."), hint)
        }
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
