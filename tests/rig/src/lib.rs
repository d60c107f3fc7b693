//! Real X servers, compositors, hosts and processes for tests and benchmarks. Any failure panics with its cause.

#![cfg(target_os = "linux")]

mod agent;
mod authority;
mod browser;
mod clipboard;
mod cluster;
mod computers;
mod consent;
mod form;
mod gate;
mod host;
mod image_copy_compositor;
mod kwin;
pub mod load;
mod monitors;
mod mutter;
mod object_store;
mod postgres;
mod process;
mod relay;
mod scene_window;
mod shaper;
mod share;
mod shop;
mod sound;
mod sway;
mod vnc;
mod wait;
mod wayland_window;
mod x_server;

pub use agent::Agent;
pub use authority::CertificateAuthority;
pub use browser::BrowserDriver;
pub use clipboard::ClipboardClient;
pub use cluster::Cluster;
pub use computers::Computers;
pub use form::Form;
pub use gate::Gate;
pub use host::Host;
pub use image_copy_compositor::ImageCopyCompositor;
pub use kwin::KWin;
pub use mutter::{Mutter, SessionDir};
pub use object_store::ObjectStore;
pub use postgres::Postgres;
pub use process::{Process, Usage, is_running};
pub use relay::Relay;
pub use scene_window::SceneWindow;
pub use shaper::{LinkConditions, Shaper};
pub use share::{Share, binary, unpacked};
pub use shop::Shop;
pub use sound::{Listener, SAMPLE_RATE, SoundDevice, level_of, tone};
pub use sway::Sway;
pub use wait::{TEST_TIMEOUT, wait_for, wait_until};
pub use wayland_window::WaylandWindow;
pub use x_server::XServer;
