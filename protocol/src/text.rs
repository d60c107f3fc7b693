//! Text from a peer, made safe to show.

/// Replaces control characters, line separators and bidirectional overrides with spaces.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'), " ")
}

/// `text` in quotes for a message, escaped and cut to 200 characters. `{:.200?}` would ignore the precision.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
