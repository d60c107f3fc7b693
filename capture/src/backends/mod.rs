//! One module for each capture backend, which the crate's root re-exports.
//!
//! To add a backend:
//!
//! 1. Add a module here, behind a cargo feature of the same name.
//! 2. Implement [`Source`](crate::Source), and [`Injector`](crate::input::Injector) if the backend takes input.
//!    [`support`](crate::support) has ready-made sources, observers and captures for the common cases.
//! 3. Add a constructor to the engine's `Source`.

#[cfg(feature = "browser")]
pub mod browser;
pub mod framebuffer;
#[cfg(all(target_os = "macos", feature = "macos"))]
pub mod macos;
pub mod nothing;
#[cfg(feature = "vnc")]
pub mod vnc;
#[cfg(all(target_os = "linux", feature = "wayland"))]
pub mod wayland;
#[cfg(all(windows, feature = "windows"))]
pub mod windows;
#[cfg(all(target_os = "linux", feature = "wlroots"))]
pub mod wlroots;
#[cfg(all(target_os = "linux", feature = "x11"))]
pub mod x11;
