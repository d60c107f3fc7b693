//! Clipboard entries by MIME type, as both X11 and Wayland exchange them.

use std::time::Duration;

use super::{ClipboardEntry, CopyListener, KeySymbol, Modifier, Named, PasteAction};
use crate::Error;

/// Password managers set this, and clipboard managers then keep the entry out of their history. Pasted entries have it too.
pub(crate) const PASSWORD_HINT: &str = "x-kde-passwordManagerHint";
/// Marks a pasted entry, so that it is not reported as a copy.
const PASTED_TYPE: &str = "application/x-framewire-pasted";
/// How long a program may pause while it hands over what was copied.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(2);
/// A clipboard manager restores an entry within this time of the clipboard's emptying. That is no new copy.
pub(crate) const RESTORE_TIME: Duration = Duration::from_millis(300);
const SECRET_TYPES: [&str; 3] =
    [PASSWORD_HINT, "application/x-nspasteboard-concealed-type", "org.nspasteboard.ConcealedType"];
/// The preferred one first.
const TEXT_TYPES: [&str; 4] = ["UTF8_STRING", "text/plain;charset=utf-8", "text/plain", "TEXT"];
const HTML_TYPE: &str = "text/html";
const PNG_TYPE: &str = "image/png";

/// What a program answers when asked for one type.
pub(crate) enum Fetched {
    Bytes(Vec<u8>),
    TooLong,
    Nothing,
}

pub(crate) fn all_types() -> impl Iterator<Item = &'static str> {
    TEXT_TYPES.into_iter().chain([HTML_TYPE, PNG_TYPE, PASTED_TYPE]).chain(SECRET_TYPES)
}

/// Each type that `entry` is offered as, with its bytes. An empty entry is an empty text.
pub(crate) fn offers(entry: &ClipboardEntry) -> Vec<(&'static str, &[u8])> {
    let mut offers = vec![
        (HTML_TYPE, entry.html.as_bytes()),
        (PNG_TYPE, &entry.png),
        (PASSWORD_HINT, b"secret"),
        (PASTED_TYPE, b"1"),
    ];
    offers.retain(|(_, bytes)| !bytes.is_empty());
    if entry.is_empty() || !entry.text.is_empty() {
        offers.extend(TEXT_TYPES.map(|kind| (kind, entry.text.as_bytes())));
    }
    offers
}

pub(crate) fn with_unix_line_breaks(entry: &ClipboardEntry) -> ClipboardEntry {
    ClipboardEntry { text: entry.text.replace("\r\n", "\n"), ..entry.clone() }
}

/// Shift+Insert pastes text in terminals too, where Ctrl+V does not. Image editors know only Ctrl+V.
pub(crate) fn paste_chord(entry: &ClipboardEntry) -> PasteAction {
    match Named::find("Insert", "") {
        Some(insert) if !entry.text.is_empty() => PasteAction::Press(Modifier::Shift, KeySymbol::Named(insert)),
        _ => PasteAction::Press(Modifier::Control, KeySymbol::Shortcut('v')),
    }
}

/// Reads a copy that is `offered` in these types. `fetch` gets a type and the most bytes to take. Of a secret, nothing
/// is fetched. A copy in no known format is an empty entry, and a pasted entry is `None`.
pub(crate) fn read_entry(
    offered: &[&str],
    listener: &CopyListener,
    mut fetch: impl FnMut(&str, usize) -> Result<Fetched, Error>,
) -> Option<Result<ClipboardEntry, Error>> {
    if offered.contains(&PASTED_TYPE) {
        return None;
    }
    if SECRET_TYPES.iter().any(|kind| offered.contains(kind)) {
        return Some(Err(Error::refused(
            "What was copied is marked as secret.",
            "It can be pasted only on the desktop.",
        )));
    }
    let mut room = listener.max_length;
    let mut is_too_long = false;
    let mut formats: [Vec<u8>; 3] = Default::default();
    for (kinds, format) in [&TEXT_TYPES[..], &[PNG_TYPE], &[HTML_TYPE]].into_iter().zip(&mut formats) {
        let Some(kind) = kinds.iter().find(|kind| offered.contains(kind)) else { continue };
        match fetch(kind, room) {
            Ok(Fetched::Bytes(bytes)) => *format = bytes,
            Ok(Fetched::TooLong) => is_too_long = true,
            Ok(Fetched::Nothing) => {}
            Err(error) => return Some(Err(error)),
        }
        room = room.saturating_sub(format.len());
    }
    let [text, png, html] = formats;
    // HTML in another encoding is left out, and its text remains.
    let html = String::from_utf8(html).unwrap_or_default();
    let entry = ClipboardEntry { text: String::from_utf8_lossy(&text).into(), html, png };
    if entry.len() > listener.max_length || entry.is_empty() && is_too_long {
        let message = format!("What was copied has more than {} MiB.", listener.max_length >> 20);
        return Some(Err(Error::refused(message, "It stays on the desktop. Save it as a file, and download that.")));
    }
    Some(Ok(entry))
}
