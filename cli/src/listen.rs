//! The address of an HTTP server that has a bearer token and no TLS.

use std::net::{Ipv4Addr, SocketAddr};

use framewire_command::note;
use framewire_engine::{Problem, code};
use tokio::net::TcpListener;

/// A port alone is on loopback. `flag` is the one that gave the address.
pub(crate) async fn bind(address: &str, flag: &str) -> Result<TcpListener, Problem> {
    let address = match address.trim().trim_start_matches(':').parse() {
        Ok(port) => SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        Err(_) => framewire_relay::parse_listen(address)?,
    };
    if !address.ip().is_loopback() {
        note(
            "warning: HTTP is not encrypted, so the network can read the token and the answers. Put TLS in front of it.",
        );
    }
    TcpListener::bind(address).await.map_err(|error| {
        let code = if error.kind() == std::io::ErrorKind::AddrInUse { code::PORT_IN_USE } else { code::LISTEN_FAILED };
        Problem::new(
            code,
            format!("{address} cannot be listened on: {error}."),
            format!("Give {flag} another address."),
        )
    })
}
