//! Finds the accessibility bus of an X11 desktop.

use super::{server::Server, window_manager::Ewmh};
use crate::{
    Error,
    automation::{Accessibility, atspi::AtSpi},
};

pub(super) fn connect(server: Server) -> Result<Box<dyn Accessibility>, Error> {
    let address = server.text(server.root(), "AT_SPI_BUS")?;
    if address.is_empty() {
        let hint = "Install at-spi2-core and dbus-daemon there, and start the desktop again. Or work from screenshots.";
        return Err(Error::refused("The desktop has no accessibility bus.", hint));
    }
    // Other kinds of address reach the network or start a program, and any client of the display can set this one.
    if !address.starts_with("unix:") || address.contains(';') {
        return Err(Error::refused(
            "The desktop's accessibility bus is not on a local socket.",
            "Work from screenshots.",
        ));
    }
    Ok(Box::new(AtSpi::connect(&address, Ewmh(server).focused_window()?)?))
}
