//! Wayland: the portal gives consent and takes input, and PipeWire gives the frames.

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
mod flow;
mod keyboard;
mod outputs;
mod portal;
mod remote;
mod session;
mod streams;
mod uinput;

use std::{path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;

pub use self::{outputs::Output, streams::Offer, uinput::Uinput};
use self::{
    portal::Portal,
    remote::{PortalInjector, Remote},
};
use crate::{Error, board::Kept, input::Injector};

/// The kernel's numbers, in the order of `Button`.
const BUTTONS: [u16; 5] = [0x110, 0x112, 0x111, 0x113, 0x114];
/// After each key. A compositor disconnects a program whose events pile up.
const KEY_PAUSE: Duration = Duration::from_millis(2);

/// How the present session takes input.
#[derive(Clone, Default)]
enum Route {
    #[default]
    Closed,
    Withheld,
    Portal(Remote),
    Uinput(Vec<Output>),
}

fn open_injector(route: &Arc<Mutex<Route>>) -> Result<Box<dyn Injector>, Error> {
    let (present, route) = (route.lock().clone(), route.clone());
    let outputs = move || if let Route::Uinput(outputs) = &*route.lock() { outputs.clone() } else { Vec::new() };
    match present {
        Route::Portal(remote) => Ok(Box::new(PortalInjector::new(remote)?)),
        Route::Uinput(_) => Ok(Box::new(Uinput::open(outputs)?)),
        Route::Closed => {
            Err(Error::new("The desktop is not being shared with input.", "It works again once sharing resumes."))
        }
        Route::Withheld => Err(Error::new(
            "The desktop's user shared the screen, but did not allow input.",
            "Start sharing again, and switch on remote interaction in the dialog.",
        )),
    }
}

/// Waits for the user's consent, unless `consent_file` holds an earlier one. Each new one is saved there.
pub fn start(consent_file: Option<PathBuf>, wants_input: bool) -> Result<Kept, Error> {
    let route = Arc::<Mutex<Route>>::default();
    let mut portal = Portal::new(consent_file, wants_input.then(|| route.clone()));
    let kept = Kept::start("a Wayland session".into(), move |board| portal.run(board))?;
    Ok(if wants_input { kept.with_input(move |_| open_injector(&route)) } else { kept })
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
