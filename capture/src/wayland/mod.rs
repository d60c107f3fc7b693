//! Wayland: the ScreenCast portal gives consent, and PipeWire the frames.

mod buffers;
mod flow;
mod outputs;
mod portal;
mod streams;

use std::path::PathBuf;

use self::portal::Portal;
pub use self::streams::Offer;
use crate::{Error, board::Kept};

/// Waits for the user's consent, unless `consent_file` holds an earlier one. Each new one is saved there.
pub fn start(consent_file: Option<PathBuf>) -> Result<Kept, Error> {
    let mut portal = Portal::new(consent_file);
    Kept::start("a Wayland session".into(), move |board| portal.run(board))
}

/// Captures PipeWire nodes that need no consent, through the socket at `path`.
pub fn start_on_nodes(path: PathBuf, offers: Vec<Offer>) -> Result<Kept, Error> {
    Kept::start("PipeWire".into(), move |board| {
        let (orders, inbox) = streams::orders();
        board.set_bell(move || _ = orders.send(streams::Order::Look));
        match std::os::unix::net::UnixStream::connect(&path) {
            Ok(socket) => streams::run(socket.into(), offers.clone(), board.clone(), inbox),
            Err(error) => streams::lost(error),
        }
    })
}
