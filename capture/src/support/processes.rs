//! Programs that end with the value that started them, or with its thread if this process is killed.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process_group};

const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// The programs in start order. They are stopped in reverse.
#[derive(Default)]
pub(crate) struct ProcessSet(pub(crate) Vec<Child>);

impl ProcessSet {
    pub(crate) fn spawn(&mut self, command: &mut Command) -> io::Result<()> {
        // A separate process group spares the program the terminal's Ctrl-C until the viewers have been told.
        self.0.push(framewire_sys::terminate_on_thread_exit(command).process_group(0).stdin(Stdio::null()).spawn()?);
        Ok(())
    }

    pub(crate) fn is_first_running(&mut self) -> bool {
        self.0.first_mut().is_some_and(|first| matches!(first.try_wait(), Ok(None)))
    }

    #[cfg(feature = "x11")]
    pub(crate) fn is_last_running(&mut self) -> bool {
        self.0.last_mut().is_some_and(|last| matches!(last.try_wait(), Ok(None)))
    }
}

impl Drop for ProcessSet {
    fn drop(&mut self) {
        for mut child in self.0.drain(..).rev() {
            let group = Pid::from_child(&child);
            let deadline = Instant::now() + EXIT_TIMEOUT;
            _ = kill_process_group(group, Signal::TERM);
            while matches!(child.try_wait(), Ok(None)) {
                if Instant::now() > deadline {
                    _ = kill_process_group(group, Signal::KILL);
                }
                thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
