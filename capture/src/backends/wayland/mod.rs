//! Wayland: the portal obtains consent and takes input, and PipeWire delivers the frames.

mod buffers;
mod consent;
mod dma_buf;
mod input_route;
mod keyboard;
mod matching;
mod output_watch;
mod portal;
mod remote;
mod restart_policy;
mod retained;
mod session;
mod streams;
mod uinput;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;

pub use self::{
    dma_buf::{DmaBuf, DmaBufFormat, DmaBufImporter, OpenImporter, Plane},
    streams::{StreamInfo, StreamOptions},
    uinput::Uinput,
};
use self::{
    input_route::{InputRoute, open_injector},
    portal::Portal,
};
pub use crate::support::wayland::{Compositor, Output};
use crate::{Error, support::session::SessionSource};

/// Waits for the user's consent, unless `consent_file` holds an earlier consent. Each new consent is saved there.
pub fn start(
    consent_file: Option<PathBuf>,
    wants_input: bool,
    open_importer: Option<OpenImporter>,
) -> Result<SessionSource, Error> {
    let route = Arc::<Mutex<InputRoute>>::default();
    let mut portal = Portal::new(consent_file, wants_input.then(|| route.clone()), open_importer);
    let source = SessionSource::start("a Wayland session".into(), move |session_state| portal.run(session_state))?;
    Ok(if wants_input { source.with_input(move |_| open_injector(&route)) } else { source })
}

/// Captures PipeWire nodes that need no consent, through the socket at `path`.
pub fn start_on_nodes(path: PathBuf, offers: Vec<StreamInfo>, options: StreamOptions) -> Result<SessionSource, Error> {
    SessionSource::start("PipeWire".into(), move |session_state| {
        let (commands, inbox) = streams::command_channel();
        session_state.set_notifier(move || _ = commands.send(streams::Command::Wake));
        match std::os::unix::net::UnixStream::connect(&path) {
            Ok(socket) => streams::run(socket.into(), offers.clone(), &options, session_state.clone(), inbox),
            Err(error) => streams::stream_lost(error),
        }
    })
}
