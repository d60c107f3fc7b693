//! X11. DAMAGE, MIT-SHM, XFIXES and XInput are each used if the server has them, with a fallback if not.

#[cfg(feature = "accessibility")]
mod accessibility;
mod browsers;
mod capture;
mod controls;
mod copies;
mod display_number;
mod format;
mod injector;
mod keyboard;
mod monitors;
mod observer;
mod processes;
mod reader;
mod resize;
mod selection;
mod server;
mod source;
mod spare_keys;
mod virtual_desktop;
mod window;
mod window_guard;
mod window_manager;
mod window_search;

pub use self::{processes::Session, source::X11, virtual_desktop::VirtualDesktop};
