//! Child processes that end with their parent.

use std::{os::unix::process::CommandExt, process::Command};

use rustix::process::{Signal, set_parent_process_death_signal};

/// Has the kernel send the child SIGTERM when the thread that spawns it ends, even if this process is killed.
pub fn terminate_on_thread_exit(command: &mut Command) -> &mut Command {
    // SAFETY: the hook makes one system call, and neither allocates nor locks, so it may run after a fork.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) }
}
