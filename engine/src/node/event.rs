//! What a node reports to its embedder.

use super::{links::Links, roster::ViewerInfo};
use crate::{Activity, Link, Participant, Problem, Release};

/// What happens to a node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NodeEvent {
    /// At the start, shortly before they expire, and after a viewer was removed.
    Links(Box<Links>),
    /// The node's own link, with a token that lasts longer. Keep it, to start with after the first has expired.
    Renewed(Link),
    /// Who is watching now.
    #[non_exhaustive]
    Viewers {
        /// How many.
        count: u32,
        /// The names of the first 16.
        names: Vec<String>,
    },
    /// Someone waits for [`Node::admit`](super::Node::admit).
    JoinAsked(ViewerInfo),
    /// Someone has control from now on. A host that also drives this desktop should pause.
    ControlTaken(Participant),
    /// Someone has asked the holder for it.
    ControlAsked(Participant),
    /// Control has ended, and its keys and buttons are released.
    ControlEnded(Release),
    /// A command, or the reading or writing of a file, has reached a new stage.
    Activity(Activity),
    /// Whether the relay records this node. It does not, unless this has said so since the last interruption.
    Recording(bool),
    /// The relay or the desktop was lost. The node keeps trying.
    Interrupted(Problem),
    /// The node shares again after an interruption.
    Resumed,
    /// A video encoder failed, and the stream went on without it.
    EncoderFailed(Problem),
    /// The sound cannot be captured. The picture goes on, and the node keeps trying.
    SoundFailed(Problem),
}
