//! An embeddable desktop streaming engine.
//!
//! A [`Node`] shares a [`Source`] through a relay, and a [`Viewer`] receives a node's picture. Both run on the caller's
//! tokio runtime, and both come back by themselves after a lost connection. A [`Recording`] plays a `.fwr` file.
//!
//! ```no_run
#![doc = include_str!("../examples/share.rs")]
//! ```
//!
//! A program with pixels of its own paints them into a [`Framebuffer`], or implements a [`CustomSource`]. Messages of
//! its own travel beside the picture on a [`NodeChannel`].
//!
//! The engine installs no signal handler, logger or other global state, and prints nothing: it reports through events
//! and `tracing`. Its threads end with their node or source. GStreamer and PipeWire are set up once for the whole
//! process. A lane's memory goes back to the system when the lane closes, with or without [`tune_allocator`].
//!
//! The runtime needs its I/O and time drivers. These cargo features are on by default:
//!
//! | Feature | Gives |
//! |---|---|
//! | `x11`, `wayland`, `windows`, `macos`, `browser`, `vnc`, `wlroots` | The [`Source`] of that name, on the systems that have it |
//! | `desktop-tools` | The clipboard, file transfers, resizing, and for agents windows, secrets, requests for help and the log of their actions. `accessibility`, `browser`, `sound` and `terminal` include it |
//! | `accessibility` | The controls of an X11 or a virtual desktop, for agents |
//! | `gstreamer` | Video for what moves. Without it, that goes as still pictures |
//! | `sound` | The desktop's sound, and a [`SoundPlayer`] for viewers. It includes `gstreamer` |
//! | `terminal` | Shells beside the desktop |
//! | `export` | A [`Recording`] as an MP4, which also needs `gstreamer`, and any picture as a PNG |

#![warn(missing_docs)]

mod backoff;
mod channel;
#[cfg(feature = "export")]
mod export;
mod node;
mod sound;
mod source;
mod video;
mod viewer;

#[doc(no_inline)]
pub use bytes::Bytes;
pub use channel::ChannelMessage;
#[cfg(feature = "export")]
#[doc(hidden)]
pub use export::render;
#[cfg(feature = "export")]
pub use export::{ExportEvent, save_png, write_png};
pub use framewire_codec::{Picture, Rect, Size, View};
#[doc(hidden)]
pub use framewire_protocol::{builtin, capability, check_session, quoted, system_error};
#[cfg(target_os = "linux")]
#[doc(inline)]
pub use framewire_sys::hide_environment;
#[doc(inline)]
pub use framewire_sys::tune_allocator;

pub use framewire_protocol::{
    Activity, Button, Channel, ControlEnd, ControlRequest, ControlState, Countdown, Delivery, Direction, Grant, Input,
    LINK_VARIABLE, Link, Modifiers, Monitor, NODE_LINK_VARIABLE, Participant, Permissions, PointerShape, PresetName,
    Priority, Problem, Release, Role, Scope, TaskKind, TaskStage, TerminalOutput, code,
};
pub use node::{ChannelEvent, ControlTimes, Links, Node, NodeChannel, NodeEvent, NodeOptions, ViewerInfo};
#[doc(hidden)]
pub use node::{Proxy, ProxyEvent};
/// For the recorder of demonstrations in `framewire-agent`.
#[doc(hidden)]
pub mod teaching {
    pub use framewire_capture::automation;

    pub use crate::node::{Hold, Observed, SecretEntry, Teacher, TeachingNode};
}
pub use sound::SoundPlayer;
#[cfg(feature = "browser")]
pub use source::BrowserOptions;
#[cfg(all(target_os = "linux", feature = "x11"))]
pub use source::VirtualDesktopOptions;
pub use source::{Capture, CustomSource, DesktopOptions, Framebuffer, Injector, PixelFormat, Source, SourceHandle};
pub use video::{EncoderCheck, EncoderChoice, EncoderTrial, check_encoders, try_encoders};
pub use viewer::{Recording, Task, TaskOutput, Viewer, ViewerEvent, ViewerOptions};
