//! Text from a peer, made safe to show.

/// Replaces control characters, line separators and bidirectional overrides with spaces.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'), " ")
}
