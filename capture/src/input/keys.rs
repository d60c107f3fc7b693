//! The non-character keys and the keypad, by their DOM names.

use keycode::{KeyMap, KeyMappingCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modifier {
    Shift,
    Control,
    Alt,
    Meta,
}

impl Modifier {
    pub const ALL: [Self; 4] = [Self::Shift, Self::Control, Self::Alt, Self::Meta];

    /// The left-hand key of this modifier.
    pub(crate) fn key(self) -> &'static Named {
        &NAMED[self as usize]
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Named {
    /// As `KeyboardEvent.key`.
    pub name: &'static str,
    /// As `KeyboardEvent.code`.
    pub code: &'static str,
    pub keysym: u32,
    /// The Windows virtual-key code, which browsers use on every system.
    pub virtual_key: u16,
}

const fn key(name: &'static str, code: &'static str, keysym: u32, virtual_key: u16) -> Named {
    Named { name, code, keysym, virtual_key }
}

/// A key whose `key` and `code` are the same.
const fn simple_key(name: &'static str, keysym: u32, virtual_key: u16) -> Named {
    key(name, name, keysym, virtual_key)
}

macro_rules! with_function_keys {
    ([$($others:expr),* $(,)?], $($number:literal)*) => {
        &[$($others,)* $(simple_key(concat!("F", $number), 0xFFBD + $number, 0x6F + $number)),*]
    };
}

/// The modifiers come first, in their order, on the left and then on the right.
static NAMED: &[Named] = with_function_keys!(
    [
        key("Shift", "ShiftLeft", 0xFFE1, 0xA0),
        key("Control", "ControlLeft", 0xFFE3, 0xA2),
        key("Alt", "AltLeft", 0xFFE9, 0xA4),
        key("Meta", "MetaLeft", 0xFFEB, 0x5B),
        key("Shift", "ShiftRight", 0xFFE2, 0xA1),
        key("Control", "ControlRight", 0xFFE4, 0xA3),
// The right Alt key may be AltGr on the shared desktop, so the left one is pressed instead.
        key("Alt", "AltLeft", 0xFFE9, 0xA4),
        key("Meta", "MetaRight", 0xFFEC, 0x5C),
        key("AltGraph", "AltRight", 0xFE03, 0xA5),
        key(" ", "Space", 0x20, 0x20),
        simple_key("Enter", 0xFF0D, 0x0D),
        simple_key("Tab", 0xFF09, 0x09),
        simple_key("Backspace", 0xFF08, 0x08),
        simple_key("Escape", 0xFF1B, 0x1B),
        simple_key("Delete", 0xFFFF, 0x2E),
        simple_key("Insert", 0xFF63, 0x2D),
        simple_key("Home", 0xFF50, 0x24),
        simple_key("End", 0xFF57, 0x23),
        simple_key("PageUp", 0xFF55, 0x21),
        simple_key("PageDown", 0xFF56, 0x22),
        simple_key("ArrowLeft", 0xFF51, 0x25),
        simple_key("ArrowUp", 0xFF52, 0x26),
        simple_key("ArrowRight", 0xFF53, 0x27),
        simple_key("ArrowDown", 0xFF54, 0x28),
        simple_key("CapsLock", 0xFFE5, 0x14),
        simple_key("NumLock", 0xFF7F, 0x90),
        simple_key("ScrollLock", 0xFF14, 0x91),
        simple_key("PrintScreen", 0xFF61, 0x2C),
        simple_key("Pause", 0xFF13, 0x13),
        simple_key("ContextMenu", 0xFF67, 0x5D),
        simple_key("BrowserBack", 0x1008_FF26, 0xA6),
        simple_key("BrowserForward", 0x1008_FF27, 0xA7),
        simple_key("AudioVolumeMute", 0x1008_FF12, 0xAD),
        simple_key("AudioVolumeDown", 0x1008_FF11, 0xAE),
        simple_key("AudioVolumeUp", 0x1008_FF13, 0xAF),
        simple_key("MediaTrackNext", 0x1008_FF17, 0xB0),
        simple_key("MediaTrackPrevious", 0x1008_FF16, 0xB1),
        simple_key("MediaPlayPause", 0x1008_FF14, 0xB3),
    ],
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24
);

/// Each meaning of each key of the keypad.
static KEYPAD: &[Named] = &[
    key("Enter", "NumpadEnter", 0xFF8D, 0x0D),
    key("*", "NumpadMultiply", 0xFFAA, 0x6A),
    key("+", "NumpadAdd", 0xFFAB, 0x6B),
    key("-", "NumpadSubtract", 0xFFAD, 0x6D),
    key("/", "NumpadDivide", 0xFFAF, 0x6F),
    key(",", "NumpadDecimal", 0xFFAC, 0x6E),
    key(".", "NumpadDecimal", 0xFFAE, 0x6E),
    key("0", "Numpad0", 0xFFB0, 0x60),
    key("1", "Numpad1", 0xFFB1, 0x61),
    key("2", "Numpad2", 0xFFB2, 0x62),
    key("3", "Numpad3", 0xFFB3, 0x63),
    key("4", "Numpad4", 0xFFB4, 0x64),
    key("5", "Numpad5", 0xFFB5, 0x65),
    key("6", "Numpad6", 0xFFB6, 0x66),
    key("7", "Numpad7", 0xFFB7, 0x67),
    key("8", "Numpad8", 0xFFB8, 0x68),
    key("9", "Numpad9", 0xFFB9, 0x69),
    key("Delete", "NumpadDecimal", 0xFF9F, 0x2E),
    key("Insert", "Numpad0", 0xFF9E, 0x2D),
    key("End", "Numpad1", 0xFF9C, 0x23),
    key("ArrowDown", "Numpad2", 0xFF99, 0x28),
    key("PageDown", "Numpad3", 0xFF9B, 0x22),
    key("ArrowLeft", "Numpad4", 0xFF96, 0x25),
    key("Clear", "Numpad5", 0xFF9D, 0x0C),
    key("ArrowRight", "Numpad6", 0xFF98, 0x27),
    key("Home", "Numpad7", 0xFF95, 0x24),
    key("ArrowUp", "Numpad8", 0xFF97, 0x26),
    key("PageUp", "Numpad9", 0xFF9A, 0x21),
];

impl Named {
    /// The keypad key with this meaning and position.
    pub(super) fn on_keypad(name: &str, code: &str) -> Option<&'static Self> {
        KEYPAD.iter().find(|entry| entry.name == name && entry.code == code)
    }

    /// Whether Num Lock gives this key of the keypad another meaning.
    pub fn depends_on_num_lock(&self) -> bool {
        KEYPAD.iter().any(|other| other.code == self.code && other != self)
    }

    /// `code` distinguishes the right-hand key of a pair from the left.
    pub fn find(name: &str, code: &str) -> Option<&'static Self> {
        let mut named = NAMED.iter().filter(|entry| entry.name == name);
        if code.ends_with("Right") { named.next_back() } else { named.next() }
    }

    pub fn modifier(&self) -> Option<Modifier> {
        Modifier::ALL.into_iter().find(|modifier| modifier.key().name == self.name)
    }

    pub fn physical(&self) -> Option<KeyMap> {
        physical(self.code)
    }
}

pub(super) fn physical(code: &str) -> Option<KeyMap> {
    code.parse::<KeyMappingCode>().ok().map(Into::into)
}

pub(super) fn character(key: &str) -> Option<char> {
    key.parse().ok().filter(|character: &char| !character.is_control())
}

/// The position of a letter or digit on the US layout.
pub(super) fn us_position(character: char) -> Option<KeyMap> {
    let kind = if character.is_ascii_digit() { "Digit" } else { "Key" };
    physical(&format!("{kind}{}", character.to_ascii_uppercase()))
}

/// Whether a key with this meaning and position can be pressed.
pub fn is_key(key: &str, code: &str) -> bool {
    character(key).is_some() || Named::find(key, code).is_some() || physical(code).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_named_key_has_a_place() {
        assert_eq!(NAMED.iter().chain(KEYPAD).find(|named| named.physical().is_none()), None);
        assert_eq!(Named::find("F12", "").map(|named| (named.keysym, named.virtual_key)), Some((0xFFC9, 0x7B)));
        assert_eq!(Named::find("Control", "ControlRight").and_then(Named::modifier), Some(Modifier::Control));
    }
}
