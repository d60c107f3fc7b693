//! A keyboard for those that take keys by a browser's names: every character has a key, in its American place if any.

use super::{Named, Stroke, Symbol};

/// A key's number is its character, or this and its place among those that were named.
const FIRST_NAMED: u32 = char::MAX as u32 + 1;
/// Without and with Shift, and the key's `code` and virtual key.
const SIGNS: [([char; 2], &str, u16); 12] = [
    ([' ', ' '], "Space", 32),
    ([';', ':'], "Semicolon", 186),
    (['=', '+'], "Equal", 187),
    ([',', '<'], "Comma", 188),
    (['-', '_'], "Minus", 189),
    (['.', '>'], "Period", 190),
    (['/', '?'], "Slash", 191),
    (['`', '~'], "Backquote", 192),
    (['[', '{'], "BracketLeft", 219),
    (['\\', '|'], "Backslash", 220),
    ([']', '}'], "BracketRight", 221),
    (['\'', '"'], "Quote", 222),
];
const OVER_DIGITS: &str = ")!@#$%^&*(";

/// A key as in a browser's `KeyboardEvent`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct KeyNames {
    pub key: String,
    /// Empty for a character that an American keyboard lacks.
    pub code: String,
    pub virtual_key: u16,
}

/// With whether it takes Shift.
fn names_of(character: char) -> (KeyNames, bool) {
    let digit = OVER_DIGITS.find(character).map(|digit| char::from(b'0' + digit as u8));
    let cap = digit.unwrap_or(character.to_ascii_uppercase());
    let (code, virtual_key, shift) = match SIGNS.iter().find(|(signs, ..)| signs.contains(&character)) {
        Some(&([plain, _], code, virtual_key)) => (code.into(), virtual_key, character != plain),
        None if cap.is_ascii_digit() => (format!("Digit{cap}"), cap as u16, digit.is_some()),
        None if cap.is_ascii_uppercase() => (format!("Key{cap}"), cap as u16, character == cap),
        None => (String::new(), 0, character.is_uppercase()),
    };
    (KeyNames { key: character.into(), code, virtual_key }, shift)
}

#[derive(Default)]
pub struct American(Vec<&'static Named>);

impl American {
    pub fn locate(&mut self, symbol: Symbol) -> Option<Stroke> {
        let stroke = |character| Stroke { shift: names_of(character).1, ..Stroke::plain(character) };
        match symbol {
            Symbol::Character(character) => Some(stroke(character)),
            Symbol::Shortcut(character) => character.is_ascii().then(|| stroke(character)),
            Symbol::Physical(place) => {
                let code = place.code?.to_string();
                (' '..='~').find(|&each| matches!(names_of(each), (names, false) if names.code == code)).map(stroke)
            }
            Symbol::Named(named) | Symbol::Keypad(named) => {
                if !self.0.contains(&named) {
                    self.0.push(named);
                }
                self.0.iter().position(|each| *each == named).map(|at| Stroke::plain(FIRST_NAMED + at as u32))
            }
        }
    }

    pub fn named(&self, key: u32) -> Option<&'static Named> {
        self.0.get(key.checked_sub(FIRST_NAMED)? as usize).copied()
    }

    pub fn names(&self, key: u32) -> KeyNames {
        let Some(named) = self.named(key) else { return char::from_u32(key).map(names_of).unwrap_or_default().0 };
        let virtual_key = match named.virtual_key {
            // Pages know Shift, Control and Alt by one number for both sides.
            side @ 0xA0..=0xA5 => 16 + (side - 0xA0) / 2,
            other => other,
        };
        KeyNames { key: named.name.into(), code: named.code.into(), virtual_key }
    }
}
