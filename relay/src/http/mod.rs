//! The relay's TCP side: TLS or plain HTTP on one port, and its routes.

mod api;
mod context;
#[cfg(feature = "pages")]
mod pages;
mod recordings;
mod server;
mod websocket;

#[cfg(feature = "acme")]
pub(crate) use self::server::serve_http;
pub(crate) use self::server::{HttpServer, advertised_udp_port};
#[cfg(feature = "cli")]
pub(crate) use self::{
    context::{TcpPeer, bearer_token, client_address, json_response},
    recordings::ErrorResponse,
};
