//! Wayland: the portal obtains consent and takes input, and PipeWire delivers the frames.

/// For a listener that binds what it needs once, and so has no use for the registry's events.
macro_rules! ignore_registry {
    ($state:ty) => {
        impl Dispatch<wayland_client::protocol::wl_registry::WlRegistry, wayland_client::globals::GlobalListContents>
            for $state
        {
            fn event(
                _: &mut Self,
                _: &wayland_client::protocol::wl_registry::WlRegistry,
                _: wayland_client::protocol::wl_registry::Event,
                _: &wayland_client::globals::GlobalListContents,
                _: &Connection,
                _: &QueueHandle<Self>,
            ) {
            }
        }
    };
}

mod buffers;
mod consent;
mod input_route;
mod keyboard;
mod outputs;
mod portal;
mod remote;
mod restart_policy;
mod session;
mod streams;
mod uinput;

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;

use self::{
    input_route::{InputRoute, open_injector},
    portal::Portal,
};
pub use self::{outputs::Output, streams::StreamInfo, uinput::Uinput};
use crate::{Error, support::session::SessionSource};

/// The evdev codes, in the order of `Button`.
const BUTTONS: [u16; 5] = [0x110, 0x112, 0x111, 0x113, 0x114];
/// The pause after each key. A compositor disconnects a program whose events pile up.
const KEY_PAUSE: Duration = Duration::from_millis(2);

/// Waits for the user's consent, unless `consent_file` holds an earlier consent. Each new consent is saved there.
pub fn start(consent_file: Option<PathBuf>, wants_input: bool) -> Result<SessionSource, Error> {
    let route = Arc::<Mutex<InputRoute>>::default();
    let mut portal = Portal::new(consent_file, wants_input.then(|| route.clone()));
    let source = SessionSource::start("a Wayland session".into(), move |session_state| portal.run(session_state))?;
    Ok(if wants_input { source.with_input(move |_| open_injector(&route)) } else { source })
}

/// Captures PipeWire nodes that need no consent, through the socket at `path`.
pub fn start_on_nodes(path: PathBuf, offers: Vec<StreamInfo>) -> Result<SessionSource, Error> {
    SessionSource::start("PipeWire".into(), move |session_state| {
        let (commands, inbox) = streams::command_channel();
        session_state.set_notifier(move || _ = commands.send(streams::Command::Wake));
        match std::os::unix::net::UnixStream::connect(&path) {
            Ok(socket) => streams::run(socket.into(), offers.clone(), session_state.clone(), inbox),
            Err(error) => streams::stream_lost(error),
        }
    })
}
