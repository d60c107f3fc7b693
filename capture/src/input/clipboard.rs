//! The clipboard of Windows and macOS. It is written, and never read.

use std::time::Instant;

#[cfg(target_os = "macos")]
use {arboard::SetExtApple, framewire_sys::macos::clipboard_serial};
#[cfg(windows)]
use {arboard::SetExtWindows, framewire_sys::windows::clipboard_serial};

use super::{FETCH_TIMEOUT, Modifier, Pasting, Symbol};
use crate::Error;

#[derive(Default)]
pub(crate) struct Clipboard {
    /// When text was last offered, and the serial that it had.
    offered: Option<(Instant, u64)>,
}

fn failed(error: arboard::Error) -> Error {
    Error::new(format!("The desktop's clipboard cannot be written: {error}"), "Paste again.")
}

impl Clipboard {
    /// `modifier` and V is the system's chord for pasting.
    pub(crate) fn offer(&mut self, text: &str, modifier: Modifier) -> Result<Pasting, Error> {
        let mut clipboard = arboard::Clipboard::new().map_err(failed)?;
        let setter = clipboard.set().exclude_from_history();
        #[cfg(windows)]
        let setter = setter.exclude_from_cloud();
        setter.text(text).map_err(failed)?;
        self.offered = Some((Instant::now(), clipboard_serial()));
        Ok(Pasting::Press(modifier, Symbol::Shortcut('v')))
    }

    /// Removes what was offered, unless something else has been copied since.
    pub(crate) fn clear(&mut self) -> Result<(), Error> {
        let Some((offered_at, serial)) = self.offered else { return Ok(()) };
        std::thread::sleep(FETCH_TIMEOUT.saturating_sub(offered_at.elapsed()));
        if clipboard_serial() == serial {
            arboard::Clipboard::new().and_then(|mut clipboard| clipboard.clear()).map_err(failed)?;
        }
        self.offered = None;
        Ok(())
    }
}
