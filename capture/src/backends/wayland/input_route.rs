//! Chooses the injector that the current portal session allows.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    remote::{PortalInjector, RemoteHandle},
    uinput::Uinput,
};
use crate::{Error, input::Injector, support::wayland::Output};

/// How the current session takes input.
#[derive(Clone, Default)]
pub(super) enum InputRoute {
    /// No session is running.
    #[default]
    Closed,
    /// The user shared the screen without allowing input.
    Denied,
    Portal(RemoteHandle),
    Uinput(Vec<Output>),
}

pub(super) fn open_injector(route: &Arc<Mutex<InputRoute>>) -> Result<Box<dyn Injector>, Error> {
    let current = route.lock().clone();
    let route = route.clone();
    let outputs = move || if let InputRoute::Uinput(outputs) = &*route.lock() { outputs.clone() } else { Vec::new() };
    match current {
        InputRoute::Portal(remote) => Ok(Box::new(PortalInjector::new(remote)?)),
        InputRoute::Uinput(_) => Ok(Box::new(Uinput::open(outputs)?)),
        InputRoute::Closed => {
            Err(Error::new("The desktop is not being shared with input.", "It works again once sharing resumes."))
        }
        InputRoute::Denied => Err(Error::new(
            "The desktop's user shared the screen, but did not allow input.",
            "Start sharing again, and switch on remote interaction in the dialog.",
        )),
    }
}
