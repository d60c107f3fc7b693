//! Draws a picture with its pointer and notices. Export shares this with framewire's own window and agent tools. It is not
//! part of the public API.

mod canvas;
mod compositor;
mod format;
mod layout;
mod scene;
mod text;

pub use compositor::Compositor;
pub use format::{format_time, gap_notice};
pub use framewire_protocol::printable;
pub use layout::{Layout, fit_within};
pub use scene::Scene;
