//! sway, Hyprland and their relatives, through the compositor's own protocols. No portal and no dialog are involved.

mod buffer;
mod capture;
mod clipboard;
mod copies;
mod copy;
mod image_copy;
mod injector;
mod keyboard;
mod observer;
mod screencopy;
mod socket;

use self::{capture::WlrootsCapture, injector::WlrootsInjector, observer::WlrootsObserver};
use crate::{
    Capture, Error, Monitor, Observer, Source,
    input::Injector,
    support::wayland::{Compositor, Display},
};

const INPUT_INTERFACES: [&str; 2] = ["zwlr_virtual_pointer_manager_v1", "zwp_virtual_keyboard_manager_v1"];

/// The compositor that `WAYLAND_DISPLAY` names.
pub struct Wlroots {
    has_input: bool,
    compositor: Compositor,
}

impl Wlroots {
    /// Checks that the compositor can be captured.
    pub fn new() -> Result<Self, Error> {
        let display = Display::connect()?;
        if !image_copy::is_offered(&display) && !screencopy::is_offered(&display) {
            return Err(Error::new(
                "This Wayland compositor offers neither ext-image-copy-capture nor wlr-screencopy.",
                "Use `--source wayland`, which asks the desktop's portal.",
            ));
        }
        let has_input = INPUT_INTERFACES.iter().all(|interface| display.has_interface(interface));
        Ok(Self { has_input, compositor: Compositor::of(&display) })
    }

    /// Whether this can stand in for the portal without the user asking for it.
    pub fn replaces_portal(&self, with_input: bool) -> bool {
        // niri hides the windows that its user has marked private from the portal, but by default not from screencopy.
        (self.has_input || !with_input) && self.compositor != Compositor::Niri
    }
}

impl Source for Wlroots {
    fn description(&self) -> String {
        "a wlroots session".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(WlrootsObserver::new()?))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Ok(Box::new(WlrootsCapture::new(monitor)?))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(WlrootsInjector::new()?))
    }
}
