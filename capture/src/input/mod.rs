//! Input. An [`Injector`] presses a system's keys and buttons, and [`Hands`] works out which.

mod american;
#[cfg(any(all(windows, feature = "windows"), all(target_os = "macos", feature = "macos")))]
pub(crate) mod clipboard;
mod hands;
mod keys;
#[cfg(all(target_os = "linux", any(feature = "wayland", feature = "x11")))]
pub(crate) mod layout;
mod lease;

use std::time::Duration;

use keycode::KeyMap;

pub use self::{
    american::{American, KeyNames},
    hands::Hands,
    keys::{Modifier, Named, is_key},
};
use crate::{Error, Monitor};

/// What a notch of the wheel counts as.
pub const NOTCH: i32 = 120;
/// How long a program is given to fetch pasted text from the clipboard.
#[cfg(any(
    all(target_os = "linux", feature = "x11"),
    all(windows, feature = "windows"),
    all(target_os = "macos", feature = "macos")
))]
pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Left,
    Middle,
    Right,
    Back,
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Down,
    /// A system that repeats a held key by itself ignores it.
    Repeat,
    Up,
}

/// What a key is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Character(char),
    /// A character in a chord, in lower case.
    Shortcut(char),
    Named(&'static Named),
    /// A key of the keypad, where it is certain to have this meaning.
    Keypad(&'static Named),
    /// The key in a place, whatever it means.
    Physical(KeyMap),
}

/// A key in the system's own numbering, and what must be down with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stroke {
    pub key: u32,
    pub shift: bool,
    pub alt_graph: bool,
}

impl Stroke {
    pub fn plain(key: impl Into<u32>) -> Self {
        Self { key: key.into(), shift: false, alt_graph: false }
    }
}

/// What is left to do after text was offered for pasting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pasting {
    Done,
    /// Press this chord.
    Press(Modifier, Symbol),
    /// The system has no way but to type it.
    Type,
}

/// One system's input. It stays on the thread that asked for it, and is not used again once it has lost the desktop.
pub trait Injector {
    /// To a pixel inside the monitor.
    fn move_pointer(&mut self, monitor: &Monitor, x: u32, y: u32) -> Result<(), Error>;

    /// `clicks` is 2 in the second click of a double click.
    fn button(&mut self, button: Button, is_down: bool, clicks: u32) -> Result<(), Error>;

    /// In parts of a [`NOTCH`].
    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error>;

    /// `None` if no key gives it under the present layout.
    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error>;

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error>;

    /// How long a key is down before the system repeats it by itself. `None` if it repeats only at [`Motion::Repeat`].
    fn repeat_delay(&mut self) -> Result<Option<Duration>, Error> {
        Ok(None)
    }

    /// Types a character without a key, and returns whether it could.
    fn write(&mut self, _character: char) -> Result<bool, Error> {
        Ok(false)
    }

    /// Whether `write` gives its character even while Shift is down.
    fn writes_under_shift(&self) -> bool {
        false
    }

    fn paste(&mut self, _text: &str) -> Result<Pasting, Error> {
        Ok(Pasting::Type)
    }

    /// Whether `clipboard_serial` tells anything.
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

    /// Returns once the system has all that went before.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

/// Gathers small turns into whole notches, for a system that knows only those.
#[derive(Debug, Default)]
pub struct Wheel([i32; 2]);

impl Wheel {
    pub fn notches(&mut self, right: i32, down: i32) -> [i32; 2] {
        [(0, right), (1, down)].map(|(axis, turn)| {
            // A turn the other way does not first undo what was left over.
            let total = if self.0[axis].signum() == -turn.signum() { turn } else { self.0[axis].saturating_add(turn) };
            self.0[axis] = total % NOTCH;
            total / NOTCH
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_turns_add_up_to_notches_in_one_direction() {
        let mut wheel = Wheel::default();
        let turns = [(0, 70), (0, 70), (-240, 0), (0, -120)];
        assert_eq!(turns.map(|(right, down)| wheel.notches(right, down)), [[0, 0], [0, 1], [-2, 0], [0, -1]]);
    }
}
