//! A connection to the X server, and a wait for its events that another thread can end.

use std::{
    fmt::Display,
    os::fd::OwnedFd,
    sync::Arc,
    task::{Wake, Waker},
    time::Duration,
};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use x11rb::{
    connection::{Connection, RequestConnection},
    errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError},
    protocol::xproto::{Screen, Window},
    reexports::x11rb_protocol::parse_display::ConnectAddress,
    rust_connection::{DefaultStream, RustConnection},
};

use super::X11;
use crate::Error;

pub(super) const COOKIE_KIND: &[u8] = b"MIT-MAGIC-COOKIE-1";

pub(super) fn lost(cause: impl Display) -> Error {
    Error::new(format!("The X server stopped answering: {cause}."), "Start it again; sharing then resumes by itself.")
}

macro_rules! lost_from {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                lost(error)
            }
        }
    )*};
}
lost_from!(ConnectionError, ReplyError, ReplyOrIdError);

struct Bell(OwnedFd);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // It can fail only by being rung already.
        _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }
}

pub(super) struct Server {
    pub(super) x: RustConnection,
    screen: usize,
    bell: Arc<Bell>,
}

impl Server {
    pub(super) fn connect(source: &X11) -> Result<Self, Error> {
        let connected = match source.cookie {
            None => RustConnection::connect(Some(&source.display)),
            Some(cookie) => connect_with_cookie(&source.display, cookie),
        };
        let (x, screen) = connected.map_err(|error| {
            let hint = match error {
                ConnectError::SetupFailed(_) | ConnectError::SetupAuthenticate(_) => {
                    "Run framewire as the user who is logged in there, or set XAUTHORITY to that user's file."
                }
                _ => "Check DISPLAY, or share a desktop of its own with `--source virtual`.",
            };
            let cause = error.to_string();
            Error::new(format!("X11 display {} cannot be opened: {}.", source.display, cause.trim_end()), hint)
        })?;
        let bell = Bell(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map_err(lost)?);
        Ok(Self { x, screen, bell: Arc::new(bell) })
    }

    pub(super) fn screen(&self) -> &Screen {
        &self.x.setup().roots[self.screen]
    }

    pub(super) fn root(&self) -> Window {
        self.screen().root
    }

    pub(super) fn has(&self, extension: &'static str) -> bool {
        matches!(self.x.extension_information(extension), Ok(Some(_)))
    }

    pub(super) fn waker(&self) -> Waker {
        self.bell.clone().into()
    }

    /// Sleeps until the server sends something, the waker is woken or the time is up. Returns whether it was woken.
    /// Events that have already been read do not end it, so take those first.
    pub(super) fn sleep(&self, timeout: Option<Duration>) -> Result<bool, Error> {
        let mut waits = [PollFd::new(self.x.stream(), PollFlags::IN), PollFd::new(&self.bell.0, PollFlags::IN)];
        match poll(&mut waits, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(lost(error)),
        }
        Ok(!waits[1].revents().is_empty() && rustix::io::read(&self.bell.0, &mut [0; 8]).is_ok())
    }
}

fn connect_with_cookie(display: &str, cookie: [u8; 16]) -> Result<(RustConnection, usize), ConnectError> {
    let socket = format!("/tmp/.X11-unix/X{}", display.trim_start_matches(':'));
    let (stream, _) = DefaultStream::connect(&ConnectAddress::Socket(socket))?;
    Ok((RustConnection::connect_to_stream_with_auth_info(stream, 0, COOKIE_KIND.into(), cookie.into())?, 0))
}
