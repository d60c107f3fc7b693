//! The relay's TCP side: TLS or plain HTTP on one port, and its routes.

mod api;
mod context;
#[cfg(feature = "pages")]
mod pages;
mod recordings;
mod server;
mod websocket;

pub(crate) use self::server::HttpServer;
