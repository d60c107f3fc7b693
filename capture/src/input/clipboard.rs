//! Pasting through the clipboard on Windows and macOS. The clipboard's content is never read.

use std::time::Instant;

#[cfg(target_os = "macos")]
use {arboard::SetExtApple, framewire_sys::macos::clipboard_serial};
#[cfg(windows)]
use {arboard::SetExtWindows, framewire_sys::windows::clipboard_serial};

use super::{FETCH_TIMEOUT, KeySymbol, Modifier, PasteAction};
use crate::Error;

#[derive(Default)]
pub(crate) struct Clipboard {
    offered: Option<Offer>,
}

/// The text that was last put on the clipboard.
#[derive(Clone, Copy)]
struct Offer {
    at: Instant,
    /// The clipboard's serial number just afterwards.
    serial: u64,
}

fn failed(error: arboard::Error) -> Error {
    Error::new(format!("The desktop's clipboard cannot be written: {error}"), "Paste again.")
}

impl Clipboard {
    /// Puts `text` on the clipboard. `modifier` with V is the system's paste shortcut.
    pub(crate) fn offer(&mut self, text: &str, modifier: Modifier) -> Result<PasteAction, Error> {
        let mut clipboard = arboard::Clipboard::new().map_err(failed)?;
        let setter = clipboard.set().exclude_from_history();
        #[cfg(windows)]
        let setter = setter.exclude_from_cloud();
        setter.text(text).map_err(failed)?;
        self.offered = Some(Offer { at: Instant::now(), serial: clipboard_serial() });
        Ok(PasteAction::Press(modifier, KeySymbol::Shortcut('v')))
    }

    /// Removes what was offered, unless something else has been copied since.
    pub(crate) fn clear(&mut self) -> Result<(), Error> {
        let Some(Offer { at: offered_at, serial }) = self.offered else { return Ok(()) };
        std::thread::sleep(FETCH_TIMEOUT.saturating_sub(offered_at.elapsed()));
        if clipboard_serial() == serial {
            arboard::Clipboard::new().and_then(|mut clipboard| clipboard.clear()).map_err(failed)?;
        }
        self.offered = None;
        Ok(())
    }
}
