//! What the holder of control does.

use std::{ops::BitOr, time::Duration};

use bytes::{Bytes, BytesMut};

use crate::{
    Permissions, Problem,
    control::not_allowed,
    field::{Field, Malformed, numbered, tagged},
};

/// While a key or a button is down, its viewer sends something at least this often.
pub const HOLD_PERIOD: Duration = Duration::from_secs(1);
/// While a key is down, a viewer sends Hold this often, so that the node can tell a stalled link from a held key.
pub const KEY_HOLD_PERIOD: Duration = Duration::from_millis(50);
const MAX_KEY_NAME_LENGTH: usize = 64;
const MAX_TEXT_LENGTH: usize = 4096;
const MAX_PASTE_LENGTH: usize = 64 << 10;
/// A hundred notches.
const MAX_SCROLL: u32 = 12_000;
const MAX_MOTION: u32 = 16_384;
const MIN_TERMINAL_SIZE: (u32, u32) = (10, 2);
const MAX_TERMINAL_SIZE: (u32, u32) = (500, 200);

/// A pointer button.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Button {
    /// The primary one.
    Left,
    /// The wheel.
    Middle,
    /// The one that opens menus.
    Right,
    /// The rear one at the side.
    Back,
    /// The front one at the side.
    Forward,
    /// From a later release.
    #[doc(hidden)]
    Unknown,
}

/// A set of modifier keys. Join them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u32);

impl Modifiers {
    /// No key.
    pub const NONE: Self = Self(0);
    /// Shift.
    pub const SHIFT: Self = Self(1);
    /// Control.
    pub const CONTROL: Self = Self(2);
    /// Alt, or Option. Not AltGr, which only helps to make a character.
    pub const ALT: Self = Self(4);
    /// The Windows key, Super or Command.
    pub const META: Self = Self(8);

    /// Whether it has all of `other`.
    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Modifiers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Field for Modifiers {
    fn put(&self, out: &mut BytesMut) {
        self.0.put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        u32::get(input).map(Self)
    }
}

tagged! {
    /// One thing that the holder of control does.
    #[non_exhaustive]
    pub enum Input {
        /// Moves the pointer to one of a monitor's own pixels, whatever the preset.
        1 Move {
            /// The monitor's id.
            monitor: u32,
            /// From its left edge.
            x: u32,
            /// From its top edge.
            y: u32
        }
        /// Presses or releases a button, where the pointer is.
        2 Button {
            /// The button.
            button: Button,
            /// Whether it is pressed.
            is_down: bool
        }
        /// Turns the wheel, in 120ths of a notch.
        3 Scroll {
            /// Negative to the left.
            right: i32,
            /// Negative upwards.
            down: i32
        }
        /// Presses, repeats or releases a key. The node gives its meaning, whatever its own layout.
        4 Key {
            /// Its meaning, as a browser's `KeyboardEvent.key`: a character, or a name such as `Enter`.
            key: String,
            /// Its place, as a browser's `KeyboardEvent.code`, such as `KeyA`. It may be empty.
            code: String,
            /// Whether it is pressed.
            is_down: bool
        }
        /// Presses and releases modifier keys, until just these are down.
        5 Modifiers {
            /// Those to be down.
            held: Modifiers
        }
        /// Types.
        6 Text {
            /// At most 4,096 bytes.
            text: String
        }
        /// Pastes.
        7 Paste {
            /// UTF-8, at most 64 KiB.
            text: Bytes
        }
        /// Releases all keys and buttons.
        8 ReleaseAll {}
        /// A keep-alive for the keys and buttons that are down. A viewer sends it by itself.
        #[doc(hidden)]
        9 Hold {}
        /// Types into the terminal.
        10 TerminalKeys {
            /// As a terminal sends them, at most 64 KiB.
            bytes: Bytes
        }
        /// Resizes the terminal, to between 10x2 and 500x200.
        11 TerminalSize {
            /// Characters across.
            columns: u32,
            /// Lines down.
            rows: u32
        }
        /// Has the node note the state of the desktop's clipboard, before a chord that may or may not copy.
        #[doc(hidden)]
        12 MarkClipboard {}
        /// Pastes and skips the rest of its message, unless something was copied on the desktop since the mark.
        #[doc(hidden)]
        13 PasteUnlessCopied { text: Bytes }
        /// Moves the pointer as a mouse does, for programs that capture it. Not every source can.
        14 MoveBy {
            /// In pixels, negative to the left.
            right: i32,
            /// In pixels, negative upwards.
            down: i32
        }
    }
}

impl Input {
    /// The maximum number of inputs in one message.
    pub const MOST_AT_ONCE: usize = 64;

    /// Whether it is allowed and within the limits.
    #[doc(hidden)]
    pub fn check(&self, allowed: Permissions) -> Result<(), Problem> {
        let (what, is_allowed) = match self {
            Self::ReleaseAll {} | Self::Hold {} => return Ok(()),
            Self::TerminalKeys { .. } | Self::TerminalSize { .. } => ("terminal", allowed.terminal),
            Self::Paste { .. } | Self::PasteUnlessCopied { .. } => ("paste", allowed.paste),
            _ => ("control", allowed.control),
        };
        if !is_allowed {
            return Err(not_allowed(what));
        }
        let (message, hint) = match self {
            Self::Unknown | Self::Button { button: Button::Unknown, .. } => {
                ("This kind of input is from a later release.", "Update the node and the relay.")
            }
            Self::Key { key, code, .. } if key.len().max(code.len()) > MAX_KEY_NAME_LENGTH => {
                ("A key's name is too long.", "Use the names of a browser's KeyboardEvent.")
            }
            Self::Scroll { right, down } if right.unsigned_abs().max(down.unsigned_abs()) > MAX_SCROLL => {
                ("The wheel turns at most 100 notches at once.", "Scroll in several steps.")
            }
            Self::MoveBy { right, down } if right.unsigned_abs().max(down.unsigned_abs()) > MAX_MOTION => {
                ("The pointer moves at most 16,384 pixels at once.", "Move it in several steps.")
            }
            Self::Text { text } if text.len() > MAX_TEXT_LENGTH => {
                ("At most 4,096 bytes are typed at once.", "Type it in parts, or paste it.")
            }
            Self::Paste { text: bytes } | Self::PasteUnlessCopied { text: bytes } | Self::TerminalKeys { bytes }
                if bytes.len() > MAX_PASTE_LENGTH =>
            {
                ("At most 64 KiB are pasted at once.", "Paste it in parts.")
            }
            Self::Paste { text } | Self::PasteUnlessCopied { text } if str::from_utf8(text).is_err() => {
                ("The pasted text is not UTF-8.", "Convert it.")
            }
            Self::TerminalSize { columns, rows }
                if !(MIN_TERMINAL_SIZE.0..=MAX_TERMINAL_SIZE.0).contains(columns)
                    || !(MIN_TERMINAL_SIZE.1..=MAX_TERMINAL_SIZE.1).contains(rows) =>
            {
                ("The terminal cannot have that size.", "Give it 10 to 500 columns and 2 to 200 rows.")
            }
            _ => return Ok(()),
        };
        Err(Problem::invalid(message, hint))
    }

    /// Whether a key or a button would stay down if it were lost.
    #[doc(hidden)]
    pub fn is_release(&self) -> bool {
        matches!(self, Self::Key { is_down: false, .. } | Self::Button { is_down: false, .. } | Self::ReleaseAll {})
    }

    /// Its approximate size in a queue, in bytes.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Key { key, code, .. } => key.len() + code.len(),
                Self::Text { text } => text.len(),
                Self::Paste { text } | Self::PasteUnlessCopied { text } => text.len(),
                Self::TerminalKeys { bytes } => bytes.len(),
                _ => 0,
            }
    }
}

numbered!(Button { Left, Middle, Right, Back, Forward });
