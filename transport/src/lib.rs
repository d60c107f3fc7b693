//! Messages, tokens, connections and recordings. Not for direct use: it changes without notice.
//!
//! Pixels are opaque bytes here. `docs/protocol.md` specifies the wire.

mod brake;
mod connection;
mod control;
mod dial;
mod field;
mod forgiving;
mod framing;
mod input;
mod link;
mod message;
mod outbox;
mod preset;
mod problem;
mod proxy;
pub mod quic;
pub mod recording;
mod runtime;
mod scope;
mod task;
mod tcp;
mod terminal;
mod text_file;
mod tls;
mod token;
mod traffic;
pub mod websocket;
mod window;

pub use brake::BrakedBbr;
pub use connection::{Connection, Transport};
pub use control::{
    ControlEnd, ControlRequest, ControlState, Countdown, Grant, Participant, Permissions, Release, not_allowed,
};
pub use dial::Dialer;
pub use framing::{Deframer, LONGEST_MESSAGE, append_frame};
pub use input::{Button, HOLD_PERIOD, Input, KEY_HOLD_PERIOD, Modifiers};
pub use link::{LINK_VARIABLE, Link, NODE_LINK_VARIABLE, check_name};
pub use message::{
    HEARTBEAT, LinkSeries, MOST_DEFERRED, Message, Monitor, Party, PointerShape, SMALL_UPDATE, Update, VERSION,
    ViewerDetails, capability,
};
pub use outbox::Sender;
pub use preset::{Preset, PresetName};
pub use problem::{Problem, code, system_error};
pub use scope::{Rights, Scope};
pub use task::{Activity, LONGEST_FILE, LONGEST_OUTPUT, LONGEST_RUN, PIECE, Step, TaskKind, TaskReport, TaskStage};
pub use terminal::{TerminalOutput, Trickle};
pub use text_file::{PemFile, read_text};
pub use tls::{Fingerprint, PINNED_ALPN, crypto};
pub use token::{Claims, Role, TokenKey, TrustedKey, random_id, unix_now};
pub use traffic::{Traffic, with_headers};
pub use window::{Ack, Room, Window};
