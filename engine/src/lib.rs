//! An embeddable desktop streaming engine.
//!
//! A [`Node`] shares a [`Source`] through a relay, and a [`Viewer`] receives a node's picture. Both run on the caller's
//! tokio runtime, and both come back by themselves after a lost connection. A [`Recording`] plays a `.fwr` file.
//!
//! ```no_run
#![doc = include_str!("../examples/share.rs")]
//! ```
//!
//! A program with pixels of its own paints them into a [`Framebuffer`].
//!
//! The engine installs no signal handler, logger or other global state, and prints nothing: it reports through events and
//! `tracing`. Its threads end with their node or source. GStreamer and PipeWire are set up once for the whole process.
//! A program that runs a node for long should call [`tune_allocator`].
//!
//! The runtime needs its I/O and time drivers. These cargo features are on by default:
//!
//! | Feature | Gives |
//! |---|---|
//! | `x11`, `wayland`, `windows`, `macos`, `browser` | The [`Source`] of that name, on the systems that have it |
//! | `gstreamer` | Video for what moves. Without it, that goes as still pictures |
//! | `terminal` | A shell beside the desktop |

#![warn(missing_docs)]

mod backoff;
mod framebuffer;
mod node;
mod source;
mod video;
mod viewer;

#[doc(no_inline)]
pub use bytes::Bytes;
pub use framebuffer::{Framebuffer, PixelFormat};
pub use framewire_codec::{Picture, Rect, Size, View};
#[cfg(target_os = "linux")]
#[doc(inline)]
pub use framewire_sys::hide_environment;
#[doc(inline)]
pub use framewire_sys::tune_allocator;
use framewire_transport::system_error;
pub use framewire_transport::{
    Activity, Button, ControlEnd, ControlRequest, ControlState, Countdown, Grant, Input, LINK_VARIABLE, Link,
    Modifiers, Monitor, NODE_LINK_VARIABLE, Participant, Permissions, PointerShape, PresetName, Problem, Release, Role,
    Scope, TaskKind, TaskStage, TerminalOutput, code,
};
pub use node::{ControlTimes, Links, Node, NodeEvent, NodeOptions, ViewerInfo};
#[cfg(feature = "browser")]
pub use source::BrowserOptions;
#[cfg(all(target_os = "linux", feature = "x11"))]
pub use source::VirtualDesktopOptions;
pub use source::{DesktopOptions, Source};
#[doc(hidden)]
pub use video::Movie;
pub use video::{EncoderChoice, EncoderTrial, try_encoders};
pub use viewer::{Recording, Task, TaskOutput, Viewer, ViewerEvent, ViewerOptions};
