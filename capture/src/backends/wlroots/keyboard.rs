//! A virtual keyboard with a keymap of its own, so that the desktop's layout and locks do not affect what is typed.
//!
//! The keymap is the US layout. Other characters are put on its letter keys in a second group, as they are needed.

use std::{fmt::Write as _, fs::File, io::Write as _, os::fd::AsFd};

use rustix::fs::{MemfdFlags, memfd_create};
use wayland_client::protocol::wl_keyboard::KeymapFormat;
use wayland_protocols_misc::zwp_virtual_keyboard_v1::client::zwp_virtual_keyboard_v1::ZwpVirtualKeyboardV1;
use xkbcommon::xkb;

use crate::{
    Error,
    input::{KeyStroke, KeySymbol, layout::Layout},
    support::wayland::{XKB_OFFSET, compositor_lost, read_layouts},
};

/// The XKB names of the rows of letter keys, and how many of each row carry a character of the second group. Programs
/// such as Chromium ignore keys that a real keyboard lacks.
const ROWS: [(&str, usize); 3] = [("AD", 12), ("AC", 11), ("AB", 10)];

fn spare_keys() -> impl Iterator<Item = String> {
    ROWS.into_iter().flat_map(|(row, length)| (1..=length).map(move |column| format!("{row}{column:02}")))
}

fn compile(context: &xkb::Context, extra_characters: &[char]) -> Result<xkb::Keymap, Error> {
    let mut text = String::from(
        r#"xkb_keymap { xkb_keycodes { include "evdev" }; xkb_types { include "complete" };
        xkb_compat { include "complete" }; xkb_symbols { include "pc+us+inet(evdev)""#,
    );
    for (key, &character) in spare_keys().zip(extra_characters) {
        let keysym = xkeysym::Keysym::from_char(character).raw();
        _ = write!(text, " key <{key}> {{ symbols[Group2] = [ {keysym:#x} ] }};");
    }
    text += " }; };";
    xkb::Keymap::new_from_string(context, text, xkb::KEYMAP_FORMAT_TEXT_V1, xkb::COMPILE_NO_FLAGS)
        .ok_or_else(|| Error::new("The US keyboard layout cannot be loaded.", "Install xkeyboard-config (xkb-data)."))
}

pub(super) struct VirtualKeyboard {
    proxy: ZwpVirtualKeyboardV1,
    context: xkb::Context,
    /// The compositor leaves it to the client to work out the modifiers.
    state: xkb::State,
    layout: Layout,
    /// The characters on the `spare_keys`.
    extra_characters: Vec<char>,
    /// Keys are reused in turn, because a program under Xwayland may read the keymap some time after the key.
    next_slot: usize,
}

impl VirtualKeyboard {
    pub(super) fn new(proxy: ZwpVirtualKeyboardV1) -> Result<Self, Error> {
        let context = xkb::Context::new(xkb::CONTEXT_NO_FLAGS);
        let keymap = compile(&context, &[])?;
        let layout = read_layouts(&keymap).into_iter().next().unwrap_or_default();
        let keyboard = Self {
            proxy,
            context,
            state: xkb::State::new(&keymap),
            layout,
            extra_characters: Vec::new(),
            next_slot: 0,
        };
        keyboard.upload(&keymap)?;
        Ok(keyboard)
    }

    fn upload(&self, keymap: &xkb::Keymap) -> Result<(), Error> {
        let text = keymap.get_as_string(xkb::KEYMAP_FORMAT_TEXT_V1) + "\0";
        let mut file = File::from(memfd_create("keymap", MemfdFlags::CLOEXEC).map_err(compositor_lost)?);
        file.write_all(text.as_bytes()).map_err(compositor_lost)?;
        self.proxy.keymap(KeymapFormat::XkbV1.into(), file.as_fd(), text.len() as u32);
        Ok(())
    }

    pub(super) fn locate(&self, symbol: KeySymbol) -> Option<KeyStroke> {
        self.layout.locate(symbol)
    }

    /// Locks are never sent: the viewer's own have already been applied to its characters.
    fn send_modifiers(&self, group: u32) {
        self.proxy.modifiers(self.state.serialize_mods(xkb::STATE_MODS_DEPRESSED), 0, 0, group);
    }

    pub(super) fn key(&mut self, key: u32, is_down: bool, time: u32) {
        self.proxy.key(time, key - XKB_OFFSET, is_down.into());
        let direction = if is_down { xkb::KeyDirection::Down } else { xkb::KeyDirection::Up };
        if self.state.update_key(key.into(), direction) & xkb::STATE_MODS_DEPRESSED != 0 {
            self.send_modifiers(0);
        }
    }

    /// Types a character that the US layout lacks.
    pub(super) fn write(&mut self, character: char, time: u32) -> Result<(), Error> {
        let slot = match self.extra_characters.iter().position(|&extra| extra == character) {
            Some(slot) => slot,
            None => self.add(character)?,
        };
        let key = spare_keys().nth(slot).and_then(|name| self.state.get_keymap().key_by_name(&name));
        let key = key.ok_or_else(|| Error::no_key(character, "Reinstall xkeyboard-config (xkb-data)."))?.raw();
        self.send_modifiers(1);
        for is_down in [true, false] {
            self.proxy.key(time, key - XKB_OFFSET, is_down.into());
        }
        self.send_modifiers(0);
        Ok(())
    }

    /// Every program can read the keymap, and so what was typed.
    pub(super) fn forget_characters(&mut self) -> Result<(), Error> {
        self.next_slot = 0;
        if std::mem::take(&mut self.extra_characters).is_empty() {
            Ok(())
        } else {
            self.upload(&self.state.get_keymap())
        }
    }

    fn add(&mut self, character: char) -> Result<usize, Error> {
        let slot = self.next_slot;
        self.next_slot = (slot + 1) % spare_keys().count();
        match self.extra_characters.get_mut(slot) {
            Some(extra) => *extra = character,
            None => self.extra_characters.push(character),
        }
        self.upload(&compile(&self.context, &self.extra_characters)?)?;
        Ok(slot)
    }
}
