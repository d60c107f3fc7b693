//! The [`Source`] for an existing X server.

use x11rb::protocol::{damage, shm, xfixes};

use super::{
    capture::X11Capture,
    format::PixelFormat,
    injector::X11Injector,
    observer::X11Observer,
    server::{Endpoint, Server},
};
use crate::{Capture, Error, Monitor, Observer, Source, input::Injector};

/// An X server's screen.
#[derive(Clone, Debug)]
pub struct X11 {
    pub(super) endpoint: Endpoint,
}

impl X11 {
    /// Checks that `display`, such as `:0`, can be captured.
    pub fn new(display: &str) -> Result<Self, Error> {
        let endpoint = Endpoint { display: display.into(), cookie: None };
        let server = Server::connect(&endpoint)?;
        // Xwayland's root window shows no Wayland program, and in most sessions nothing at all.
        if server.has_extension("XWAYLAND") {
            return Err(Error::new(
                format!("Display {display} belongs to a Wayland session, which X11 capture cannot see."),
                "Use `--source wayland`, or share a desktop of its own with `--source virtual`.",
            ));
        }
        PixelFormat::of(&server)?;
        Ok(Self { endpoint })
    }

    /// The extensions that would make capture cheaper, and that the server lacks.
    pub fn missing_extensions(&self) -> Result<Vec<&'static str>, Error> {
        let server = Server::connect(&self.endpoint)?;
        let names = [damage::X11_EXTENSION_NAME, shm::X11_EXTENSION_NAME, xfixes::X11_EXTENSION_NAME];
        Ok(names.into_iter().filter(|name| !server.has_extension(name)).collect())
    }
}

impl Source for X11 {
    fn description(&self) -> String {
        format!("X11 display {}", self.endpoint.display)
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(X11Observer::new(Server::connect(&self.endpoint)?)?))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Ok(Box::new(X11Capture::new(Server::connect(&self.endpoint)?, monitor)?))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(X11Injector::new(&self.endpoint)?))
    }
}
