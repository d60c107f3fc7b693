//! The trait through which a backend takes input.

use std::time::Duration;

use keycode::KeyMap;

use super::{
    entry::{ClipboardEntry, CopyListener},
    keys::{Modifier, Named},
};
use crate::{Error, Monitor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Left,
    Middle,
    Right,
    Back,
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAction {
    Down,
    /// Ignored by systems that repeat a held key themselves.
    Repeat,
    Up,
}

/// What a key press should produce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeySymbol {
    Character(char),
    /// The character of a keyboard shortcut, in lower case.
    Shortcut(char),
    Named(&'static Named),
    /// A keypad key, to be located only if it is certain to have this meaning.
    Keypad(&'static Named),
    /// The key at a position, whatever its meaning.
    Physical(KeyMap),
}

/// A key in the system's own numbering, and the modifiers that must be down with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyStroke {
    pub key: u32,
    pub shift: bool,
    pub alt_graph: bool,
}

impl KeyStroke {
    pub fn plain(key: impl Into<u32>) -> Self {
        Self { key: key.into(), shift: false, alt_graph: false }
    }
}

/// What is left to do after text was offered for pasting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PasteAction {
    Done,
    /// Press this chord.
    Press(Modifier, KeySymbol),
    /// The system cannot paste, so the text must be typed.
    Type,
}

/// One system's input. An injector stays on the thread that created it, and is discarded once it loses the desktop.
pub trait Injector {
    /// `x` and `y` are pixels within `monitor`.
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error>;

    /// Whether `move_by` is supported.
    fn has_relative_motion(&self) -> bool {
        false
    }

    /// Moves the pointer as a mouse does, which is all that a program that has captured the pointer sees.
    fn move_by(&mut self, _right: i32, _down: i32) -> Result<(), Error> {
        Err(Error::no_relative_motion())
    }

    /// `clicks` is 2 in the second click of a double click.
    fn button(&mut self, button: Button, is_down: bool, clicks: u32) -> Result<(), Error>;

    /// One wheel notch is [`NOTCH`](super::NOTCH) units.
    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error>;

    /// Finds the stroke that produces `symbol`. `None` if the current layout has none.
    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, Error>;

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), Error>;

    /// How long a key is down before the system repeats it. `None` if keys repeat only on [`KeyAction::Repeat`].
    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(None)
    }

    /// Types a character without pressing a key. Returns `false` if the system cannot.
    fn write(&mut self, _character: char) -> Result<bool, Error> {
        Ok(false)
    }

    /// Whether `write` produces its character even while Shift is down.
    fn writes_under_shift(&self) -> bool {
        false
    }

    /// Without `shares_clipboard`, the entry has only text.
    fn paste(&mut self, _entry: &ClipboardEntry) -> Result<PasteAction, Error> {
        Ok(PasteAction::Type)
    }

    /// Waits briefly until a program has fetched what was pasted. Keys that came sooner would land before it.
    fn await_paste(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether `follow_clipboard` is supported.
    fn shares_clipboard(&self) -> bool {
        false
    }

    /// Reports what is copied from now until `end_turn`. A secret is reported as an error.
    fn follow_clipboard(&mut self, _listener: CopyListener) -> Result<(), Error> {
        Err(Error::no_clipboard())
    }

    /// Whether `clipboard_serial` is supported.
    fn detects_copies(&self) -> bool {
        false
    }

    /// A number that changes whenever something is copied on the desktop.
    fn clipboard_serial(&mut self) -> Result<u64, Error> {
        Ok(0)
    }

    /// Control has ended: removes pasted text from the clipboard, and restores the settings that were changed.
    fn end_turn(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Returns once the system has received all earlier input.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}
