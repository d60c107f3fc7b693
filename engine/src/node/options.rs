//! A node's options.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use framewire_transport::Connection;

use crate::{Channel, EncoderChoice, Permissions, PresetName, Scope};
#[cfg(doc)]
use crate::{Links, Node};

/// Makes a connection to a relay in this process.
type LocalRelay = Box<dyn Fn() -> Connection + Send + Sync>;

/// How a node shares.
#[non_exhaustive]
pub struct NodeOptions {
    /// The video encoder for areas in motion.
    pub encoder: EncoderChoice,
    /// How long the [`Links`] and their connections last; a day by default.
    pub link_lifetime: Duration,
    /// A file that keeps the [`Links`] valid across restarts. Without one, they end when the node stops.
    pub links_file: Option<PathBuf>,
    /// What the watch link shows besides the picture and who has control. Nothing by default.
    pub watch_scopes: Vec<Scope>,
    /// Whether viewers hear what the desktop plays. Off by default.
    pub sound: bool,
    /// Whether those who come with the watch link or the control link get nothing until [`Node::admit`]. Off by default.
    pub asks_to_join: bool,
    /// Whether framewire's own viewers draw their name and the time over the picture. Another client need not.
    pub watermark: bool,
    /// The highest preset that its viewers get.
    pub highest_preset: PresetName,
    /// What the holder of control may do. By default nobody can take it.
    pub allow: Permissions,
    /// The folder that files are under, and where commands start. Files need one.
    pub folder: Option<PathBuf>,
    /// Variables for commands and the terminal. Of this process's own they get only the locale, the search path, the home
    /// folder, the display and the session.
    pub environment: Vec<(OsString, OsString)>,
    /// Names and values, such as passwords, that the holder of control can have typed into a password field.
    pub secrets: Vec<(String, String)>,
    /// How long the holder may have control.
    pub control_times: ControlTimes,
    /// Up to 12 streams of this program's own messages, beside the picture. [`Node::channel`] returns a handle for each.
    /// Viewers can send on one that `needs_control` only if `allow` lets them take control.
    pub channels: Vec<Channel>,
    /// What a relay that records this node writes on the recording, such as a run's id. At most 200 characters.
    pub label: Option<String>,
    /// A PEM file of authorities to trust for the relay, besides the link's pin and the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether [`Node::start`] keeps trying a relay that cannot be reached, as suits a device at boot. Off by default.
    pub waits_for_relay: bool,
    #[doc(hidden)]
    pub local_relay: Option<LocalRelay>,
    #[doc(hidden)]
    pub offers_replay: bool,
    /// Whether the best encoder is sought only once a viewer can use it.
    pub(super) defers_encoders: bool,
}

impl Default for NodeOptions {
    fn default() -> Self {
        Self {
            encoder: EncoderChoice::Best,
            link_lifetime: Duration::from_secs(24 * 3600),
            links_file: None,
            watch_scopes: Vec::new(),
            sound: false,
            asks_to_join: false,
            watermark: false,
            highest_preset: PresetName::Native,
            allow: Permissions::default(),
            folder: None,
            environment: Vec::new(),
            secrets: Vec::new(),
            control_times: ControlTimes::default(),
            channels: Vec::new(),
            label: None,
            ca_file: None,
            waits_for_relay: false,
            local_relay: None,
            offers_replay: false,
            defers_encoders: false,
        }
    }
}

/// How long control may last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControlTimes {
    /// The timeout without input; 10 minutes by default.
    pub idle: Duration,
    /// The maximum length of a turn; an hour by default. The holder can extend it by as much, once.
    pub ceiling: Duration,
    /// The timeout after which an unanswered request for control is declined, or a task refused; a minute by default.
    pub answer: Duration,
}

impl Default for ControlTimes {
    fn default() -> Self {
        Self { idle: Duration::from_secs(600), ceiling: Duration::from_secs(3600), answer: Duration::from_secs(60) }
    }
}
