//! A wait for a display server's socket, which another thread can interrupt.

use std::{
    io,
    os::fd::{BorrowedFd, OwnedFd},
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::Error;

struct EventFd(OwnedFd);

impl Wake for EventFd {
    fn wake(self: Arc<Self>) {
        // The write fails only if the eventfd is already signalled.
        _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

/// Wakes a thread's [`Sleeper`] when dropped, which that thread takes as the request to end.
pub(crate) struct Stop(pub(crate) Waker);

impl Stop {
    pub(crate) fn error() -> Error {
        Error::new("Control has ended.", "Take it again.")
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.wake_by_ref();
    }
}

pub(crate) struct Sleeper(Arc<EventFd>);

impl Sleeper {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(EventFd(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))))
    }

    pub(crate) fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    /// Sleeps until `socket` is readable, the waker is woken or the time is up. Returns whether it was woken.
    pub(crate) fn sleep(&self, socket: BorrowedFd<'_>, timeout: Option<Duration>) -> io::Result<bool> {
        let mut fds = [PollFd::new(&socket, PollFlags::IN), PollFd::new(&self.0.0, PollFlags::IN)];
        match poll(&mut fds, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(!fds[1].revents().is_empty() && rustix::io::read(&self.0.0, &mut [0; 8]).is_ok())
    }
}
