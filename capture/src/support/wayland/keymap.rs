//! Inverts an XKB keymap.

use xkbcommon::xkb;

use crate::input::{KeyStroke, layout::Layout};

/// An XKB keycode is the evdev code plus this offset.
pub(crate) const XKB_OFFSET: u32 = 8;

pub(crate) fn read_layouts(keymap: &xkb::Keymap) -> Vec<Layout> {
    let mask = |name: &str, is_on: bool| u32::from(is_on).checked_shl(keymap.mod_get_index(name)).unwrap_or(0);
    let mut state = xkb::State::new(keymap);
    let layout = |group| {
        Layout::new(XKB_OFFSET + 1..=u8::MAX.into(), |KeyStroke { key, shift, alt_graph }| {
            state.update_mask(mask("Shift", shift) | mask("Mod5", alt_graph), 0, 0, 0, 0, group);
            state.key_get_one_sym(key.into()).raw()
        })
    };
    (0..keymap.num_layouts()).map(layout).collect()
}
