//! What the routes share: the server's state, the peer, and helpers for headers and responses.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{admission::Admission, certificates::Certificates, limiter::RateVerdict, settings::Settings};

/// The state of the HTTP server.
pub(super) struct Context {
    pub(super) admission: Arc<Admission>,
    pub(super) certificates: Arc<Certificates>,
    /// The UDP port that browsers are told of; `None` if they could not reach it.
    pub(super) udp_port: Option<u16>,
    /// `None` if there are no metrics.
    pub(super) metrics_secret: Option<String>,
    /// A permit for each TCP connection.
    pub(super) connections: Arc<Semaphore>,
    /// A permit for each WebSocket. There are fewer of these, which leaves capacity for other requests.
    pub(super) websockets: Arc<Semaphore>,
}

/// The other end of a TCP connection.
#[derive(Clone)]
pub(crate) struct TcpPeer {
    pub(crate) address: IpAddr,
    /// `None` for a reverse proxy, whose clients are rate-limited individually.
    pub(super) verdict: Option<RateVerdict>,
    pub(super) _permit: Arc<OwnedSemaphorePermit>,
}

/// The last address in X-Forwarded-For that is not a trusted proxy. Each proxy appends its peer; the client can forge
/// the rest.
pub(crate) fn client_address(peer: IpAddr, headers: &HeaderMap, settings: &Settings) -> IpAddr {
    let lists = headers.get_all("x-forwarded-for").iter().map(|value| value.to_str().unwrap_or("?"));
    let mut client = peer;
    for entry in lists.flat_map(|list| list.split(',')).map(str::trim).rev() {
        let with_port = || entry.parse::<SocketAddr>().map(|address| address.ip());
        match entry.trim_matches(['[', ']']).parse().or_else(|_| with_port()) {
            Ok(address) if settings.is_proxy(client) => client = IpAddr::to_canonical(&address),
            _ => break,
        }
    }
    client
}

pub(super) fn last_header(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get_all(name).iter().next_back().map(|value| value.to_str().unwrap_or("?"))
}

pub(crate) fn json_response(status: StatusCode, body: &Value) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (status, headers, body.to_string()).into_response()
}

pub(crate) fn bearer_token(headers: &HeaderMap) -> &str {
    framewire_command::secret::bearer_token(last_header(headers, header::AUTHORIZATION))
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn the_client_is_the_last_address_that_is_no_proxy() {
        let client = |settings: &str, peer: &str, lines: &[&'static str]| {
            let settings = Settings::from_text(&format!("url = 'relay.example'\n{settings}")).unwrap();
            let mut headers = HeaderMap::new();
            for &line in lines {
                headers.append("x-forwarded-for", HeaderValue::from_static(line));
            }
            client_address(peer.parse().unwrap(), &headers, &settings).to_string()
        };
        let behind = "behind_proxy = true";
        assert_eq!(client(behind, "127.0.0.1", &["192.0.2.9, 192.0.2.1, 10.0.0.2"]), "192.0.2.1");
        assert_eq!(client(behind, "127.0.0.1", &["192.0.2.9, [2001:db8::1]:4711", "10.0.0.2:80"]), "2001:db8::1");
        assert_eq!(client(behind, "127.0.0.1", &["192.0.2.9, unknown, 10.0.0.2"]), "10.0.0.2");
        assert_eq!(client(behind, "192.0.2.7", &["192.0.2.9"]), "192.0.2.7");
        assert_eq!(client("", "127.0.0.1", &["192.0.2.9"]), "127.0.0.1");
        let listed = "behind_proxy = true\ntrusted_proxies = ['127.0.0.1', '198.51.100.0/24']";
        assert_eq!(client(listed, "127.0.0.1", &["192.0.2.9, 10.0.0.2, 198.51.100.4"]), "10.0.0.2");
    }
}
