//! The values that a holder of control types by name, and their removal from what the node sends.

use crate::{Problem, quoted};

const MAX_NAME_LENGTH: usize = 64;
/// In characters.
const MAX_VALUE_LENGTH: usize = 1024;

/// Each name and value, the longest value first, so that one which contains another is redacted whole.
pub(super) struct Secrets(Vec<(String, String)>);

/// What follows `byte` at the start of `text`, where it stands as it is or as an address encodes it.
fn strip_byte(text: &[u8], byte: u8) -> Option<&[u8]> {
    match text {
        [b'%', high, low, rest @ ..] if [*high, *low].eq_ignore_ascii_case(format!("{byte:02x}").as_bytes()) => {
            Some(rest)
        }
        [first, rest @ ..] if *first == byte || (*first, byte) == (b'+', b' ') => Some(rest),
        _ => None,
    }
}

fn strip_value<'a>(text: &'a [u8], value: &str) -> Option<&'a [u8]> {
    text.strip_prefix(value.as_bytes()).or_else(|| value.bytes().try_fold(text, strip_byte))
}

/// Whether more text could complete `value`.
fn ends_within(text: &[u8], value: &str) -> bool {
    let mut rest = text;
    for byte in value.bytes() {
        if matches!(rest, [] | [b'%'] | [b'%', b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F']) {
            return true;
        }
        let Some(after) = strip_byte(rest, byte) else { break };
        rest = after;
    }
    text.len() < value.len() && value.as_bytes().starts_with(text)
}

impl Secrets {
    pub(super) fn new(mut secrets: Vec<(String, String)>) -> Result<Self, Problem> {
        for (index, (name, value)) in secrets.iter().enumerate() {
            let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            if !is_word || !(1..=MAX_NAME_LENGTH).contains(&name.len()) {
                let hint = format!("Use 1 to {MAX_NAME_LENGTH} letters, digits, `-`, `_` and `.`.");
                return Err(Problem::invalid(format!("Secret number {} has no usable name.", index + 1), hint));
            }
            if secrets[..index].iter().any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                return Err(Problem::invalid(format!("Two secrets are called {name}."), "Rename one."));
            }
            if !(1..=MAX_VALUE_LENGTH).contains(&value.chars().count()) || value.contains(char::is_control) {
                let hint = format!("Give one line of 1 to {MAX_VALUE_LENGTH} characters, without tabs.");
                return Err(Problem::invalid(
                    format!("The secret {name} cannot be typed into a password field."),
                    hint,
                ));
            }
        }
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Ok(Self(secrets))
    }

    pub(super) fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names
    }

    pub(super) fn get(&self, name: &str) -> Result<String, Problem> {
        if let Some((_, value)) = self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim())) {
            return Ok(value.clone());
        }
        let names = self.names();
        let hint = match names[..] {
            [] => "The node has none. It takes `framewire share --secret NAME=FILE` there.".into(),
            _ => format!("The node has: {}.", names.join(", ")),
        };
        Err(Problem::invalid(format!("There is no secret {}.", quoted(name)), hint))
    }

    pub(super) fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_stream(&mut text.into(), true)).into_owned()
    }

    /// Redacts `text`, and only then cuts it to at most `length` bytes, so that no part of a value is left.
    pub(super) fn shorten(&self, text: &str, length: usize) -> String {
        let text = self.redact(text);
        if text.len() <= length {
            text
        } else {
            format!("{}…", &text[..text.floor_char_boundary(length - '…'.len_utf8())])
        }
    }

    /// Takes the `pending` bytes of a stream, with `[secret NAME]` in the place of each value. Until the stream
    /// `has_ended`, it leaves those that may be the start of a value.
    pub(super) fn redact_stream(&self, pending: &mut Vec<u8>, has_ended: bool) -> Vec<u8> {
        if self.0.is_empty() {
            return std::mem::take(pending);
        }
        let mut redacted = Vec::with_capacity(pending.len());
        let mut rest = &pending[..];
        while let Some((&first, after_first)) = rest.split_first() {
            if !has_ended && self.0.iter().any(|(_, value)| ends_within(rest, value)) {
                break;
            }
            match self.0.iter().find_map(|(name, value)| Some((name, strip_value(rest, value)?))) {
                Some((name, after_value)) => {
                    redacted.extend_from_slice(format!("[secret {name}]").as_bytes());
                    rest = after_value;
                }
                None => {
                    redacted.push(first);
                    rest = after_first;
                }
            }
        }
        *pending = rest.into();
        redacted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_redacted_also_as_an_address_encodes_it() {
        let secrets = Secrets::new(vec![("a".into(), "p@ss é%25".into())]).unwrap();
        let text = "p@ss é%25 ?p=p%40ss+%C3%A9%2525& /p@ss%20%c3%a9%2525 p@ss";
        assert_eq!(secrets.redact(text), "[secret a] ?p=[secret a]& /[secret a] p@ss");
    }

    #[test]
    fn a_stream_is_redacted_the_same_wherever_it_is_split() {
        let secrets = Secrets::new(vec![("a".into(), "p@ss%25!".into()), ("b".into(), "p@s".into())]).unwrap();
        let text = "p@ss%25! p%40ss%2525%21 p@ss%2 100%";
        for length in 1..text.len() {
            let (mut pending, mut redacted) = (Vec::new(), Vec::new());
            for part in text.as_bytes().chunks(length) {
                pending.extend(part);
                redacted.extend(secrets.redact_stream(&mut pending, false));
            }
            redacted.extend(secrets.redact_stream(&mut pending, true));
            assert_eq!(redacted, b"[secret a] [secret a] [secret b]s%2 100%", "{length}");
        }
    }
}
