//! An embeddable desktop streaming engine.
//!
//! A [`Node`] shares a [`Source`] through a relay, and a [`Viewer`] receives a node's picture. Both run on the caller's
//! tokio runtime, and both come back by themselves after a lost connection. A [`Recording`] plays a `.fwr` file.
//!
//! ```no_run
//! use framewire_engine::{Node, NodeEvent, NodeOptions, Problem, Source};
//!
//! async fn share(node_link: &str) -> Result<(), Problem> {
//!     let mut node = Node::start(Source::x11(":0")?, node_link.parse()?, NodeOptions::default()).await?;
//!     loop {
//!         if let NodeEvent::Links(links) = node.next_event().await? {
//!             println!("{}", links.watch);
//!         }
//!     }
//! }
//! ```

#![warn(missing_docs)]

mod backoff;
mod node;
mod source;
mod video;
mod viewer;

pub use framewire_codec::{Picture, Rect, Size, View};
use framewire_transport::system_error;
pub use framewire_transport::{
    Activity, Button, ControlEnd, ControlRequest, ControlState, Countdown, Grant, Input, Link, Modifiers, Monitor,
    Participant, Permissions, PointerShape, PresetName, Problem, Release, Role, TaskKind, TaskStage, TerminalOutput,
    code,
};
pub use node::{ControlTimes, Links, Node, NodeEvent, NodeOptions};
#[cfg(feature = "browser")]
pub use source::BrowserOptions;
pub use source::Source;
#[doc(hidden)]
pub use video::Movie;
pub use video::{EncoderChoice, EncoderTrial, try_encoders};
pub use viewer::{Recording, Task, TaskOutput, Viewer, ViewerEvent, ViewerOptions};
