//! A keyboard layout of X11 or Wayland, read backwards: from what is wanted to the key that gives it.

use std::collections::HashMap;

use xkeysym::Keysym;

use super::{Stroke, Symbol};

/// The last of the typewriter's keys, by XKB's numbers.
const CAPS_LOCK: u32 = 66;

#[derive(Debug, Default)]
pub(crate) struct Layout(HashMap<u32, Stroke>);

/// Many characters have an old keysym and one from Unicode.
fn canonical(keysym: Keysym) -> u32 {
    let character = keysym.key_char().filter(|character| !character.is_control() && !keysym.is_keypad_key());
    character.map_or(keysym, Keysym::from_char).raw()
}

pub(crate) fn keysym_of(symbol: Symbol) -> Option<u32> {
    match symbol {
        Symbol::Character(character) | Symbol::Shortcut(character) => Some(Keysym::from_char(character).raw()),
        Symbol::Named(named) | Symbol::Keypad(named) => Some(named.keysym),
        Symbol::Physical(_) => None,
    }
}

impl Layout {
    /// Keys have XKB's numbers. `gives` tells the keysym of each stroke.
    pub(crate) fn new(keys: impl Iterator<Item = u32> + Clone, mut gives: impl FnMut(Stroke) -> u32) -> Self {
        let mut strokes = HashMap::new();
        // A virtual machine on that desktop goes by a key's place, so `(` is Shift and 9 rather than a rare key of its own.
        for is_usual in [true, false] {
            for (shift, alt_graph) in [(false, false), (true, false), (false, true), (true, true)] {
                for key in keys.clone().filter(|&key| (key <= CAPS_LOCK) == is_usual) {
                    let stroke = Stroke { key, shift, alt_graph };
                    let keysym = Keysym::new(gives(stroke));
                    if stroke == Stroke::plain(key)
                        || keysym.key_char().is_some_and(|character| !character.is_control())
                    {
                        strokes.entry(canonical(keysym)).or_insert(stroke);
                    }
                }
            }
        }
        Self(strokes)
    }

    pub(crate) fn locate(&self, symbol: Symbol) -> Option<Stroke> {
        match symbol {
            Symbol::Physical(place) => (9..=255).contains(&place.xkb).then(|| Stroke::plain(place.xkb)),
            Symbol::Keypad(named) => {
                self.0.get(&named.keysym).copied().filter(|stroke| *stroke == Stroke::plain(stroke.key))
            }
            _ => self.0.get(&keysym_of(symbol)?).copied(),
        }
    }
}
