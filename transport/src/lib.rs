//! Messages, tokens and connections. Not for direct use: it changes without notice.
//!
//! Pixels are opaque bytes here. `docs/protocol.md` specifies the wire.

mod connection;
mod field;
mod framing;
mod link;
mod message;
mod outbox;
mod problem;
pub mod quic;
mod runtime;
mod tls;
mod token;
pub mod websocket;

pub use connection::{Connection, Transport};
pub use framing::{Deframer, LONGEST_MESSAGE, append_frame};
pub use link::{Link, check_node_name};
pub use message::{MOST_DEFERRED, Message, Monitor, Party, PointerShape, Preset, SMALL_UPDATE, Update, VERSION};
pub use outbox::Sender;
pub use problem::{Problem, code};
pub use tls::{Fingerprint, crypto};
pub use token::{Claims, Role, TokenKey, unix_now};
