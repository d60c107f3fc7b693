//! Input through SendInput. A key's number has the virtual key in its high 16 bits and the scan code in its low 16.

use framewire_sys::windows::{
    clipboard_serial,
    input::{self, KeyboardLayout},
};

use super::check_unlocked;
use crate::{
    Error, Monitor,
    input::{
        Button, ClipboardEntry, Injector, KeyAction, KeyStroke, KeySymbol, Modifier, PasteAction, clipboard::Clipboard,
    },
};

#[derive(Default)]
pub(super) struct WindowsInjector {
    clipboard: Clipboard,
}

fn failed(cause: std::io::Error) -> Error {
    let hint = "A window that runs as administrator takes input only from a framewire that does too.";
    check_unlocked().err().unwrap_or_else(|| Error::new(format!("Windows refuses input: {cause}."), hint))
}

fn stroke(virtual_key: u16, scan: u16) -> KeyStroke {
    KeyStroke::plain(u32::from(virtual_key) << 16 | u32::from(scan))
}

impl Injector for WindowsInjector {
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        input::move_pointer(monitor.x.saturating_add_unsigned(x), monitor.y.saturating_add_unsigned(y)).map_err(failed)
    }

    fn has_relative_motion(&self) -> bool {
        true
    }

    fn move_by(&mut self, right: i32, down: i32) -> Result<(), Error> {
        input::move_pointer_by(right, down).map_err(failed)
    }

    fn button(&mut self, button: Button, is_down: bool, _: u32) -> Result<(), Error> {
        input::press_button(button as usize, is_down).map_err(failed)
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        input::turn_wheel(right, down).map_err(failed)
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error> {
        let layout = KeyboardLayout::in_front();
        let stroke_of = |character| {
            layout.key_of(character).map(|(key, shift)| KeyStroke { shift, ..stroke(key, layout.scan_of(key)) })
        };
        Ok(match symbol {
            // Punctuation may be on a dead key, so it is typed as Unicode instead.
            KeySymbol::Character(character) if !character.is_ascii_alphanumeric() || input::is_caps_lock_on() => None,
            KeySymbol::Character(character) | KeySymbol::Shortcut(character) => stroke_of(character),
            // The desktop's layout decides between a point and a comma.
            KeySymbol::Keypad(named) if matches!(named.name, "." | ",") => None,
            KeySymbol::Named(named) | KeySymbol::Keypad(named) => {
                Some(stroke(named.virtual_key, named.physical().map_or(0, |position| position.win)))
            }
            KeySymbol::Physical(position) => {
                Some(layout.key_at(position.win)).filter(|&key| key != 0).map(|key| stroke(key, position.win))
            }
        })
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error> {
        input::press_key((key >> 16) as u16, key as u16, motion != KeyAction::Up).map_err(failed)
    }

    fn write(&mut self, character: char) -> Result<bool, Error> {
        input::type_character(character).map(|()| true).map_err(failed)
    }

    fn writes_under_shift(&self) -> bool {
        true
    }

    fn paste(&mut self, ClipboardEntry { text, .. }: &ClipboardEntry) -> Result<PasteAction, Error> {
        self.clipboard.offer(&text.replace("\r\n", "\n").replace('\n', "\r\n"), Modifier::Control)
    }

    fn detects_copies(&self) -> bool {
        true
    }

    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        Ok(clipboard_serial())
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.clipboard.clear()
    }
}
