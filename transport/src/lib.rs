//! One `Connection` with prioritised streams, over QUIC, WebTransport, WebSocket or memory. Not for direct use: it changes
//! without notice.

mod congestion;
mod connection;
mod datagrams;
mod dial;
mod dial_error;
mod failover;
mod ignore_write_errors;
mod outbox;
mod proxy;
pub mod quic;
mod quic_streams;
mod runtime;
mod tcp;
mod text_file;
mod timeouts;
mod tls;
mod traffic;
pub mod websocket;

pub use congestion::CappedBbrFactory;
pub use connection::{Connection, Transport};
pub use dial::Dialer;
pub use failover::Failover;
pub use outbox::Sender;
pub use text_file::{PemFile, decode_text, read_text};
pub use timeouts::NODE_IDLE_TIMEOUT;
pub use tls::{PINNED_ALPN, crypto};
pub use traffic::Traffic;
