//! A connection to the X server, with a wait for events that another thread can interrupt.

use std::{fmt::Display, os::fd::AsFd, task::Waker, time::Duration};

use x11rb::{
    connection::{Connection, RequestConnection},
    errors::{ConnectError, ConnectionError, ReplyError, ReplyOrIdError},
    protocol::xproto::{
        Atom, AtomEnum, ConnectionExt as _, CreateWindowAux, EventMask, GetPropertyReply, Screen, Window, WindowClass,
    },
    reexports::x11rb_protocol::parse_display::ConnectAddress,
    rust_connection::{DefaultStream, RustConnection},
};

use crate::{Error, automation::Bounds, support::sleeper::Sleeper};

/// In units of 4 bytes.
const MAX_PROPERTY_LENGTH: u32 = 4096;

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

    fn property(&self, window: Window, name: &str) -> Result<GetPropertyReply, Error> {
        Ok(self
            .connection
            .get_property(false, window, self.atom(name)?, AtomEnum::ANY, 0, MAX_PROPERTY_LENGTH)?
            .reply()?)
    }

    /// A property that is a list of numbers, atoms or windows. Empty if it is not set.
    pub(super) fn cardinals(&self, window: Window, property: &str) -> Result<Vec<u32>, Error> {
        Ok(self.property(window, property)?.value32().map(Iterator::collect).unwrap_or_default())
    }

    pub(super) fn text(&self, window: Window, property: &str) -> Result<String, Error> {
        let reply = self.property(window, property)?;
        if reply.type_ == u32::from(AtomEnum::STRING) {
            // X11 defines this type as Latin-1.
            return Ok(reply.value.into_iter().map(char::from).collect());
        }
        Ok(String::from_utf8_lossy(&reply.value).into_owned())
    }

    /// Empty for a window that has just closed.
    pub(super) fn title(&self, window: Window) -> String {
        let mut titles =
            ["_NET_WM_NAME", "WM_NAME"].into_iter().filter_map(|property| self.text(window, property).ok());
        titles.find(|title| !title.is_empty()).unwrap_or_default()
    }

    /// Without the window manager's frame.
    pub(super) fn bounds(&self, window: Window) -> Result<Bounds, Error> {
        let size = self.connection.get_geometry(window)?.reply()?;
        let origin = self.connection.translate_coordinates(window, self.root(), 0, 0)?.reply()?;
        Ok(Bounds {
            x: origin.dst_x.into(),
            y: origin.dst_y.into(),
            width: size.width.into(),
            height: size.height.into(),
        })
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
