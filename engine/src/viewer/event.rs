//! What a viewer reports to its embedder.

use super::TaskOutput;
#[cfg(doc)]
use super::Viewer;
use crate::{Activity, ChannelMessage, Monitor, PresetName, Problem, TerminalOutput};

/// What a viewer has received.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ViewerEvent {
    /// [`Viewer::changed`] of the picture is new.
    Picture,
    /// The pointer has moved or changed its shape.
    Pointer,
    /// The picture is now from after the last [`Viewer::request_exact`], though parts of it may still be lossy.
    Current,
    /// The picture is now one moment of the monitor, bit for bit, from after the last [`Viewer::request_exact`].
    Exact,
    /// The picture is not current, for this reason. The viewer keeps trying.
    Interrupted(Problem),
    /// The node's monitors are known, have changed, or are back after an interruption. This is the one being watched,
    /// or for `all`, the rectangle around them. The picture may now be another.
    Watching(Monitor),
    /// The preset in use is known, or has changed.
    #[non_exhaustive]
    Preset {
        /// Which it is.
        preset: PresetName,
        /// Why it is lower than was asked for, if it is.
        reason: Option<Problem>,
    },
    /// The relay or the node did not do what was asked of it. The picture goes on.
    Refused(Problem),
    /// [`Viewer::control`] has changed.
    Control,
    /// The result of a [`Viewer::apply_input`].
    #[non_exhaustive]
    Applied {
        /// The number that it returned.
        id: u32,
        /// `None` if the desktop has all of it.
        problem: Option<Problem>,
        /// Whether some of it may have been applied in spite of the problem.
        is_partial: bool,
    },
    /// The result of a [`Viewer::start_task`].
    #[non_exhaustive]
    TaskDone {
        /// The number that it returned.
        id: u32,
        /// An error is why it was not done, or its output did not come.
        outcome: Result<Box<TaskOutput>, Problem>,
        /// Whether it may have been done in spite of an error.
        is_partial: bool,
    },
    /// Anyone's task has reached a new stage. A viewer that joins gets the last few of these.
    Activity(Activity),
    /// Whether the relay records the node. It does not, unless this has said so since the connection was last lost.
    Recording(bool),
    /// More of the terminal, after [`Viewer::read_terminal`].
    Terminal(TerminalOutput),
    /// [`Viewer::channels`] has changed.
    Channels,
    /// A message on a channel, after [`Viewer::subscribe`].
    ChannelMessage(ChannelMessage),
}
