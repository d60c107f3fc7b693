//! The clipboard of Windows and macOS. It is written, and never read.

use super::{Modifier, Pasting, Symbol};
use crate::Error;

/// `modifier` and V is the system's chord for pasting.
pub(crate) fn offer(text: &str, modifier: Modifier) -> Result<Pasting, Error> {
    let written = arboard::Clipboard::new().and_then(|mut clipboard| clipboard.set_text(text));
    let failed = |error| Error::new(format!("The desktop's clipboard cannot be written: {error}"), "Paste again.");
    written.map(|()| Pasting::Press(modifier, Symbol::Shortcut('v'))).map_err(failed)
}
