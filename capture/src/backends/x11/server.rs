//! A connection to the X server, with a wait for events that another thread can interrupt.

use std::{fmt::Display, os::fd::AsFd, task::Waker, time::Duration};

use x11rb::{
    connection::{Connection, RequestConnection},
    errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError},
    protocol::xproto::{Atom, ConnectionExt as _, CreateWindowAux, EventMask, Screen, Window, WindowClass},
    reexports::x11rb_protocol::parse_display::ConnectAddress,
    rust_connection::{DefaultStream, RustConnection},
};

use crate::{Error, support::sleeper::Sleeper};

pub(super) const AUTH_PROTOCOL: &[u8] = b"MIT-MAGIC-COOKIE-1";

/// Where an X server listens, and how to authenticate.
#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    pub(super) display: String,
    /// Without a cookie, the user's Xauthority file is consulted.
    pub(super) cookie: Option<[u8; 16]>,
}

pub(super) fn server_lost(cause: impl Display) -> Error {
    Error::new(format!("The X server stopped answering: {cause}."), "Start it again; sharing then resumes by itself.")
}

macro_rules! impl_from_error {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                server_lost(error)
            }
        }
    )*};
}
impl_from_error!(ConnectionError, ReplyError, ReplyOrIdError);

pub(super) struct Server {
    pub(super) connection: RustConnection,
    screen: usize,
    sleeper: Sleeper,
}

impl Server {
    pub(super) fn connect(endpoint: &Endpoint) -> Result<Self, Error> {
        let connected = match endpoint.cookie {
            None => RustConnection::connect(Some(&endpoint.display)),
            Some(cookie) => connect_with_cookie(&endpoint.display, cookie),
        };
        let (connection, screen) = connected.map_err(|error| {
            let hint = match error {
                ConnectError::SetupFailed(_) | ConnectError::SetupAuthenticate(_) => {
                    "Run framewire as the user who is logged in there, or set XAUTHORITY to that user's file."
                }
                _ => "Check DISPLAY, or share a desktop of its own with `--source virtual`.",
            };
            let cause = error.to_string();
            Error::new(format!("X11 display {} cannot be opened: {}.", endpoint.display, cause.trim_end()), hint)
        })?;
        Ok(Self { connection, screen, sleeper: Sleeper::new().map_err(server_lost)? })
    }

    pub(super) fn screen(&self) -> &Screen {
        &self.connection.setup().roots[self.screen]
    }

    pub(super) fn root(&self) -> Window {
        self.screen().root
    }

    pub(super) fn has_extension(&self, extension: &'static str) -> bool {
        matches!(self.connection.extension_information(extension), Ok(Some(_)))
    }

    pub(super) fn atom(&self, name: &str) -> Result<Atom, Error> {
        Ok(self.connection.intern_atom(false, name.as_bytes())?.reply()?.atom)
    }

    /// A window that is never shown, to own selections and hold properties.
    pub(super) fn create_hidden_window(&self, events: EventMask) -> Result<Window, Error> {
        let window = self.connection.generate_id()?;
        let options = CreateWindowAux::new().event_mask(events);
        self.connection.create_window(0, window, self.root(), 0, 0, 1, 1, 0, WindowClass::INPUT_ONLY, 0, &options)?;
        Ok(window)
    }

    /// Whether one connection made both windows.
    pub(super) fn is_same_client(&self, a: Window, b: Window) -> bool {
        (a ^ b) & !self.connection.setup().resource_id_mask == 0
    }

    pub(super) fn waker(&self) -> Waker {
        self.sleeper.waker()
    }

    /// Sleeps until the server sends something, the waker is woken or the time is up. Returns whether it was woken.
    /// Events that have already been read from the socket do not end the sleep, so handle those first.
    pub(super) fn sleep(&self, timeout: Option<Duration>) -> Result<bool, Error> {
        self.sleeper.sleep(self.connection.stream().as_fd(), timeout).map_err(server_lost)
    }
}

fn connect_with_cookie(display: &str, cookie: [u8; 16]) -> Result<(RustConnection, usize), ConnectError> {
    let socket = format!("/tmp/.X11-unix/X{}", display.trim_start_matches(':'));
    let (stream, _) = DefaultStream::connect(&ConnectAddress::Socket(socket))?;
    Ok((RustConnection::connect_to_stream_with_auth_info(stream, 0, AUTH_PROTOCOL.into(), cookie.into())?, 0))
}
