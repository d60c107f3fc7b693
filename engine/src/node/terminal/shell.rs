//! The user's shell on a pseudo-terminal, with a thread for each direction, since both can block.

use std::{
    error::Error,
    io::{ErrorKind, Read, Write},
    thread,
};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded};
use framewire_capture::Environment;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

/// Writes that the program has not read yet.
const MAX_UNREAD_WRITES: usize = 256;

/// Dropping the shell hangs up its terminal.
pub(super) struct Shell {
    /// Closes when no program is left on the terminal.
    pub(super) output: Receiver<Bytes>,
    input: Sender<Bytes>,
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
}

fn pty_size((columns, rows): (u32, u32)) -> PtySize {
    PtySize { cols: columns as u16, rows: rows as u16, ..PtySize::default() }
}

fn command(environment: &Environment) -> CommandBuilder {
    let mut command = CommandBuilder::new_default_prog();
    command.env_clear();
    for (name, value) in environment.iter() {
        command.env(name, value);
    }
    if let Ok(folder) = std::env::current_dir() {
        command.cwd(folder);
    }
    // A snapshot does not keep the line-drawing character set, so ncurses is to draw in Unicode.
    command.env("NCURSES_NO_UTF8_ACS", "1");
    command.env("TERM", "xterm-256color");
    command.env("COLORTERM", "truecolor");
    command
}

impl Shell {
    pub(super) fn start(environment: &Environment, size: (u32, u32)) -> Result<Self, Box<dyn Error>> {
        let pair = native_pty_system().openpty(pty_size(size))?;
        let mut reader = pair.master.try_clone_reader()?;
        let mut writer = pair.master.take_writer()?;
        let (output_sender, output) = bounded(1);
        let (input, unread) = bounded::<Bytes>(MAX_UNREAD_WRITES);
        let shell = Self { output, input, child: pair.slave.spawn_command(command(environment))?, master: pair.master };
        thread::Builder::new().name("fw-shell-out".into()).spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                match reader.read(&mut buffer) {
                    Ok(length @ 1..) => {
                        if output_sender.send(Bytes::copy_from_slice(&buffer[..length])).is_err() {
                            return;
                        }
                    }
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    _ => return,
                }
            }
        })?;
        let write = move || {
            for bytes in unread {
                _ = writer.write_all(&bytes).and_then(|()| writer.flush());
            }
        };
        thread::Builder::new().name("fw-shell-in".into()).spawn(write)?;
        Ok(shell)
    }

    /// Returns `None` if too many writes are unread.
    pub(super) fn write(&self, bytes: Bytes) -> Option<()> {
        self.input.try_send(bytes).ok()
    }

    pub(super) fn resize(&self, size: (u32, u32)) {
        _ = self.master.resize(pty_size(size));
    }

    pub(super) fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Shell {
    /// The shell ends first. The writer sends a newline as it closes, which would run a half-typed command. That newline's
    /// echo is what ends the reader, where a background job still has the terminal.
    fn drop(&mut self) {
        if !self.has_ended() {
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}
