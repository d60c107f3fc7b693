//! A virtual keyboard for backends that take DOM key names. Every character has a key, at its US position if any.

use super::{
    injector::{KeyStroke, KeySymbol},
    keys::Named,
};

/// A key's number is its character, or for a named key, this offset plus its index in [`UsLayout`].
const FIRST_NAMED: u32 = char::MAX as u32 + 1;

struct PunctuationKey {
    /// Without and with Shift.
    characters: [char; 2],
    code: &'static str,
    virtual_key: u16,
}

const fn punctuation(characters: [char; 2], code: &'static str, virtual_key: u16) -> PunctuationKey {
    PunctuationKey { characters, code, virtual_key }
}

const PUNCTUATION_KEYS: [PunctuationKey; 12] = [
    punctuation([' ', ' '], "Space", 32),
    punctuation([';', ':'], "Semicolon", 186),
    punctuation(['=', '+'], "Equal", 187),
    punctuation([',', '<'], "Comma", 188),
    punctuation(['-', '_'], "Minus", 189),
    punctuation(['.', '>'], "Period", 190),
    punctuation(['/', '?'], "Slash", 191),
    punctuation(['`', '~'], "Backquote", 192),
    punctuation(['[', '{'], "BracketLeft", 219),
    punctuation(['\\', '|'], "Backslash", 220),
    punctuation([']', '}'], "BracketRight", 221),
    punctuation(['\'', '"'], "Quote", 222),
];
const SHIFTED_DIGITS: &str = ")!@#$%^&*(";

/// A key as in a browser's `KeyboardEvent`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeyNames {
    pub key: String,
    /// Empty for a character that the US layout lacks.
    pub code: String,
    pub virtual_key: u16,
}

/// The key that produces `character`, and whether Shift is needed.
fn names_of(character: char) -> (KeyNames, bool) {
    let digit = SHIFTED_DIGITS.find(character).map(|digit| char::from(b'0' + digit as u8));
    let label = digit.unwrap_or(character.to_ascii_uppercase());
    let (code, virtual_key, shift) = match PUNCTUATION_KEYS.iter().find(|key| key.characters.contains(&character)) {
        Some(key) => (key.code.into(), key.virtual_key, character != key.characters[0]),
        None if label.is_ascii_digit() => (format!("Digit{label}"), label as u16, digit.is_some()),
        None if label.is_ascii_uppercase() => (format!("Key{label}"), label as u16, character == label),
        None => (String::new(), 0, character.is_uppercase()),
    };
    (KeyNames { key: character.into(), code, virtual_key }, shift)
}

/// The US layout. Holds the named keys located so far, which are numbered in that order.
#[derive(Default)]
pub struct UsLayout(Vec<&'static Named>);

impl UsLayout {
    pub fn locate(&mut self, symbol: KeySymbol) -> Option<KeyStroke> {
        let stroke = |character| KeyStroke { shift: names_of(character).1, ..KeyStroke::plain(character) };
        match symbol {
            KeySymbol::Character(character) => Some(stroke(character)),
            KeySymbol::Shortcut(character) => character.is_ascii().then(|| stroke(character)),
            KeySymbol::Physical(position) => {
                let code = position.code?.to_string();
                (' '..='~')
                    .find(|&candidate| matches!(names_of(candidate), (names, false) if names.code == code))
                    .map(stroke)
            }
            KeySymbol::Named(named) | KeySymbol::Keypad(named) => {
                if !self.0.contains(&named) {
                    self.0.push(named);
                }
                self.0
                    .iter()
                    .position(|candidate| *candidate == named)
                    .map(|index| KeyStroke::plain(FIRST_NAMED + index as u32))
            }
        }
    }

    pub fn named(&self, key: u32) -> Option<&'static Named> {
        self.0.get(key.checked_sub(FIRST_NAMED)? as usize).copied()
    }

    pub fn names(&self, key: u32) -> KeyNames {
        let Some(named) = self.named(key) else { return char::from_u32(key).map(names_of).unwrap_or_default().0 };
        let virtual_key = match named.virtual_key {
            // Web pages expect the same number for the left and right Shift, Control and Alt.
            side @ 0xA0..=0xA5 => 16 + (side - 0xA0) / 2,
            other => other,
        };
        KeyNames { key: named.name.into(), code: named.code.into(), virtual_key }
    }
}
