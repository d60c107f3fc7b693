//! Messages, channels, tokens, links and the ack window. No I/O. Not for direct use: it changes without notice.
//!
//! Pixels are opaque bytes here. `docs/protocol.md` specifies the wire.

pub mod builtin;
mod channel;
mod claims;
pub mod codecs;
mod control;
mod envelope;
mod fec;
pub mod field;
mod fingerprint;
mod framing;
mod input;
mod link;
mod message;
mod paced_queue;
mod preset;
mod problem;
mod rights;
mod role;
mod scope;
mod task;
mod terminal;
mod text;
mod token;
mod token_bucket;
mod window;

pub use channel::{AuditEntry, Channel, ChannelData, Delivery, Direction, Priority};
pub use claims::{Claims, random_id, unix_now};
pub use control::{
    ControlEnd, ControlRequest, ControlState, Countdown, Grant, Participant, Permissions, Release, not_allowed,
};
pub use envelope::{Approval, ChannelId, Envelope, Policy, Request};
pub use fec::{BlockReceiver, BlockSender, Shard};
pub use fingerprint::Fingerprint;
pub use framing::{Deframer, MAX_MESSAGE_LENGTH, append_frame, append_head, with_headers};
pub use input::{Button, HOLD_PERIOD, Input, KEY_HOLD_PERIOD, Modifiers};
pub use link::{LINK_VARIABLE, Link, NODE_LINK_VARIABLE, check_name, parent_of};
pub use message::{
    ABSENT_HOLDER, HEARTBEAT_PERIOD, LinkSeries, MAX_DEFERRABLE_LENGTH, MAX_DEFERRED_ACKS, Message, Monitor,
    PointerShape, RESERVATION_TIMEOUT, RelayAddress, Route, Stream, Update, VERSION, ViewerDetails, capability,
};
pub use paced_queue::{Chunk, PacedQueue};
pub use preset::{Preset, PresetName};
pub use problem::{Problem, code, system_error};
pub use rights::Rights;
pub use role::Role;
pub use scope::Scope;
pub use task::{
    Activity, MAX_FILE_SIZE, MAX_OUTPUT_LENGTH, MAX_RUN_TIME, Step, TASK_CHUNK_SIZE, TaskKind, TaskReport, TaskStage,
    check_session, session_folder,
};
pub use terminal::TerminalOutput;
pub use text::{printable, quoted};
pub use token::{TokenKey, TrustedKey};
pub use token_bucket::TokenBucket;
pub use window::{Ack, Capacity, Window};
