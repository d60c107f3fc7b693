//! Finds out which display numbers are free. With `-displayfd`, an X server does not lock its own.

use std::{
    io::{self, Write},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    path::Path,
};

use tempfile::NamedTempFile;

/// Keeps a display number from others while a server starts on it. Containers share either kind of name, or both.
pub(super) struct Reservation {
    _abstract_socket: Option<UnixDatagram>,
    _lock_file: Option<NamedTempFile>,
}

impl Reservation {
    /// `None` if the number is taken.
    pub(super) fn new(number: u32) -> Option<Self> {
        let socket = SocketAddr::from_abstract_name(format!("framewire-display-{number}"))
            .and_then(|address| UnixDatagram::bind_addr(&address));
        if socket.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse) {
            return None;
        }
        let lock_file = create_lock_file(number);
        if lock_file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) || has_server(number) {
            return None;
        }
        Some(Self { _abstract_socket: socket.ok(), _lock_file: lock_file.ok() })
    }
}

/// As X servers write it, so that they respect it too.
fn create_lock_file(number: u32) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix(&format!(".X{number}-lock")).rand_bytes(0).tempfile_in("/tmp")?;
    writeln!(file, "{:10}", std::process::id())?;
    Ok(file)
}

pub(super) fn has_server(number: u32) -> bool {
    let socket = format!("/tmp/.X11-unix/X{number}");
    // A server with a private /tmp is visible only through its abstract socket.
    let is_listed = || {
        let sockets = std::fs::read("/proc/net/unix").unwrap_or_default();
        String::from_utf8_lossy(&sockets).contains(&format!("@{socket}\n"))
    };
    Path::new(&socket).exists() || is_listed()
}
