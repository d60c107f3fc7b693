//! An inverted X11 or Wayland keyboard layout, which maps a keysym to the stroke that produces it.

use std::collections::HashMap;

use xkeysym::Keysym;

use super::{KeyStroke, KeySymbol};

/// The XKB keycode of Caps Lock, the last key of the main block.
const CAPS_LOCK: u32 = 66;

#[derive(Debug, Default)]
pub(crate) struct Layout(HashMap<u32, KeyStroke>);

/// Many characters have both a legacy keysym and a Unicode keysym.
fn canonical(keysym: Keysym) -> u32 {
    let character = keysym.key_char().filter(|character| !character.is_control() && !keysym.is_keypad_key());
    character.map_or(keysym, Keysym::from_char).raw()
}

pub(crate) fn keysym_of(symbol: KeySymbol) -> Option<u32> {
    match symbol {
        KeySymbol::Character(character) | KeySymbol::Shortcut(character) => Some(Keysym::from_char(character).raw()),
        KeySymbol::Named(named) | KeySymbol::Keypad(named) => Some(named.keysym),
        KeySymbol::Physical(_) => None,
    }
}

impl Layout {
    /// `keys` are XKB keycodes. `keysym_for` returns the keysym that a stroke produces.
    pub(crate) fn new(keys: impl Iterator<Item = u32> + Clone, mut keysym_for: impl FnMut(KeyStroke) -> u32) -> Self {
        let mut strokes = HashMap::new();
        // Main-block keys take precedence. A virtual machine on the desktop reads keys by position, so `(` must be
        // Shift+9 and not the rare key that produces it directly.
        for is_main_block in [true, false] {
            for (shift, alt_graph) in [(false, false), (true, false), (false, true), (true, true)] {
                for key in keys.clone().filter(|&key| (key <= CAPS_LOCK) == is_main_block) {
                    let stroke = KeyStroke { key, shift, alt_graph };
                    let keysym = Keysym::new(keysym_for(stroke));
                    if stroke == KeyStroke::plain(key)
                        || keysym.key_char().is_some_and(|character| !character.is_control())
                    {
                        strokes.entry(canonical(keysym)).or_insert(stroke);
                    }
                }
            }
        }
        Self(strokes)
    }

    pub(crate) fn locate(&self, symbol: KeySymbol) -> Option<KeyStroke> {
        match symbol {
            KeySymbol::Physical(position) => (9..=255).contains(&position.xkb).then(|| KeyStroke::plain(position.xkb)),
            KeySymbol::Keypad(named) => {
                self.0.get(&named.keysym).copied().filter(|stroke| *stroke == KeyStroke::plain(stroke.key))
            }
            _ => self.0.get(&keysym_of(symbol)?).copied(),
        }
    }
}
