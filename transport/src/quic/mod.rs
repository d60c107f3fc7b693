//! QUIC endpoints, for bare QUIC and for WebTransport.

mod client;
mod config;
mod server;

pub(crate) use client::dial;
pub use config::{ALPN, WEBTRANSPORT_ALPN, endpoint, transport_config};
pub use server::{Accepted, accept_session, server_endpoint_config};
