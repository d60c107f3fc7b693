//! X11. DAMAGE, MIT-SHM, XFIXES and XInput are each used where the server has them, and done without where not.

mod capture;
mod controls;
mod format;
mod injector;
mod keyboard;
mod monitors;
mod observer;
mod programs;
mod reader;
mod selection;
mod server;
mod spare_keys;
mod virtual_desktop;

use x11rb::{
    connection::RequestConnection,
    protocol::{damage, shm, xfixes},
};

pub use self::virtual_desktop::VirtualDesktop;
use self::{capture::X11Capture, injector::X11Injector, observer::X11Observer, server::Server};
use crate::{Capture, Error, Monitor, Observer, Source, input::Injector};

/// An X server's screen.
#[derive(Clone, Debug)]
pub struct X11 {
    display: String,
    /// Without one, the user's Xauthority file is consulted.
    cookie: Option<[u8; 16]>,
}

impl X11 {
    /// Checks that `display`, such as `:0`, can be captured.
    pub fn new(display: &str) -> Result<Self, Error> {
        let source = Self { display: display.into(), cookie: None };
        let server = Server::connect(&source)?;
        // Its root window shows no Wayland program, and in most sessions nothing at all.
        if server.has("XWAYLAND") {
            return Err(Error::new(
                format!("Display {display} belongs to a Wayland session, which X11 capture cannot see."),
                "Use `--source wayland`, or share a desktop of its own with `--source virtual`.",
            ));
        }
        format::PixelFormat::of(&server)?;
        Ok(source)
    }

    /// The extensions that would make capture cheaper, and that the server lacks.
    pub fn missing_extensions(&self) -> Result<Vec<&'static str>, Error> {
        let server = Server::connect(self)?;
        let names = [damage::X11_EXTENSION_NAME, shm::X11_EXTENSION_NAME, xfixes::X11_EXTENSION_NAME];
        Ok(names.into_iter().filter(|name| !matches!(server.x.extension_information(name), Ok(Some(_)))).collect())
    }
}

impl Source for X11 {
    fn description(&self) -> String {
        format!("X11 display {}", self.display)
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(X11Observer::new(Server::connect(self)?)?))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Ok(Box::new(X11Capture::new(Server::connect(self)?, monitor)?))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(X11Injector::new(self)?))
    }
}
