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
pub mod quic;
pub mod recording;
mod runtime;
mod task;
mod tcp;
mod terminal;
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
pub use input::{Button, HOLD_PERIOD, Input, Modifiers};
pub use link::{Link, check_name};
pub use message::{HEARTBEAT, MOST_DEFERRED, Message, Monitor, Party, PointerShape, SMALL_UPDATE, Update, VERSION};
pub use outbox::Sender;
pub use preset::{Preset, PresetName};
pub use problem::{Problem, code, system_error};
pub use task::{Activity, LONGEST_FILE, LONGEST_OUTPUT, LONGEST_RUN, PIECE, Step, TaskKind, TaskReport, TaskStage};
pub use terminal::{TerminalOutput, Trickle};
pub use tls::{Fingerprint, PINNED_ALPN, crypto, without_bom};
pub use token::{Claims, Role, TokenKey, TrustedKey, unix_now};
pub use traffic::{Traffic, with_headers};
pub use window::{Ack, Room, Window};
