//! The user's own terminal, in raw mode.

use std::io::{self, Read, Write};

use framewire_command::system_error;
use framewire_engine::Problem;
use rustix::{
    stdio::stdin,
    termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr},
};
use tokio::sync::mpsc;

use super::replies::without_replies;

/// Ends any escape sequence and the alternate screen, and switches off what a program may have left on. A full reset would
/// also erase the user's scrollback.
const RESTORE_MODES: &[u8] =
    b"\x18\x1b7\x1b[?1047l\x1b[r\x1b8\x1b[0m\x1b[?25h\x1b[?1;1000;1002;1003;1004;1006;2004l\x1b>";
const CLEAR: &[u8] = b"\x1b[H\x1b[2J";

/// Restores the terminal when dropped.
pub(super) struct Tty {
    before: Termios,
}

impl Tty {
    pub(super) fn check() -> Result<Termios, Problem> {
        let hint = "Run it in one. A program can use the tools of `framewire mcp`.";
        tcgetattr(stdin()).map_err(|_| Problem::invalid("`framewire attach` needs a terminal.", hint))
    }

    /// Also returns what is typed.
    pub(super) fn enter() -> Result<(Self, mpsc::Receiver<Vec<u8>>), Problem> {
        let tty = Self { before: Self::check()? };
        let mut raw = tty.before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw).map_err(|error| system_error("set up the terminal", error))?;
        let (sender, typed) = mpsc::channel(1);
        let read = move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = io::stdin().read(&mut buffer)
                && sender.blocking_send(without_replies(&buffer[..length])).is_ok()
            {}
        };
        std::thread::Builder::new().spawn(read).map_err(|error| system_error("start a thread", error))?;
        Ok((tty, typed))
    }

    /// Columns and rows.
    pub(super) fn size(&self) -> Option<(u32, u32)> {
        tcgetwinsize(stdin()).ok().filter(|size| size.ws_col > 0).map(|size| (size.ws_col.into(), size.ws_row.into()))
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        // A terminal that has gone away also ends the input.
        let mut out = io::stdout().lock();
        _ = out.write_all(bytes).and_then(|()| out.flush());
    }

    pub(super) fn clear(&self) {
        self.write(&[RESTORE_MODES, CLEAR].concat());
    }

    /// Writes a line of framewire's own between the node's output.
    pub(super) fn announce(&self, text: &str) {
        self.write(format!("\r\n\x1b[7m framewire: {} \x1b[27m\r\n", framewire_command::printable(text)).as_bytes());
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.write(&[RESTORE_MODES, b"\r\n"].concat());
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.before);
    }
}
