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

/// Pieces of input that the program has not read yet.
const MOST_UNREAD: usize = 256;

/// Dropping it hangs up.
pub(super) struct Shell {
    /// It closes when no program is left on the terminal.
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
    std::env::current_dir().into_iter().for_each(|folder| command.cwd(folder));
    // A snapshot does not keep the line-drawing character set, so ncurses is to draw in Unicode.
    let usual = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor"), ("NCURSES_NO_UTF8_ACS", "1")];
    usual.into_iter().for_each(|(name, value)| command.env(name, value));
    if cfg!(unix) && ["LC_ALL", "LC_CTYPE", "LANG"].iter().all(|name| command.get_env(name).is_none()) {
        command.env("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" });
    }
    command
}

impl Shell {
    pub(super) fn start(environment: &Environment, size: (u32, u32)) -> Result<Self, Box<dyn Error>> {
        let pair = native_pty_system().openpty(pty_size(size))?;
        let (mut reader, mut writer) = (pair.master.try_clone_reader()?, pair.master.take_writer()?);
        let ((read, output), (input, unread)) = (bounded(1), bounded::<Bytes>(MOST_UNREAD));
        let shell = Self { output, input, child: pair.slave.spawn_command(command(environment))?, master: pair.master };
        thread::Builder::new().name("fw-shell-out".into()).spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                match reader.read(&mut buffer) {
                    Ok(length @ 1..) if read.send(Bytes::copy_from_slice(&buffer[..length])).is_ok() => {}
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    _ => return,
                }
            }
        })?;
        let write = move || unread.iter().for_each(|bytes| _ = writer.write_all(&bytes).and_then(|()| writer.flush()));
        thread::Builder::new().name("fw-shell-in".into()).spawn(write)?;
        Ok(shell)
    }

    /// `None` if too much is unread.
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
