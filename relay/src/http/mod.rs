//! The relay's TCP side: TLS or plain HTTP on one port, and its routes.

mod answers;
mod assets;
mod recordings;
mod socket;

use std::{
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
    routing::get,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Problem, address, admission::Admission, certificates::Certificates, descriptors, gate::Pace, settings::Settings,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection takes new requests for the first of these, and has the second to read its last answer. A WebSocket has no
/// such limit.
const LIFETIME: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(120)];
/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;

/// What the routes share.
struct Context {
    admission: Arc<Admission>,
    certificates: Arc<Certificates>,
    /// The UDP port that browsers are told of; `None` if they could not reach it.
    udp_port: Option<u16>,
    /// `None` if there are no metrics.
    metrics_secret: Option<String>,
    /// A permit for each TCP connection, and one of fewer for each WebSocket, which leaves room for other requests.
    connections: Arc<Semaphore>,
    websockets: Arc<Semaphore>,
}

/// The other end of a TCP connection.
#[derive(Clone)]
struct Peer {
    address: IpAddr,
    /// `None` for the reverse proxy, whose clients are counted one by one.
    pace: Option<Pace>,
    _permit: Arc<OwnedSemaphorePermit>,
}

/// Behind proxies, the last address that is not one of theirs. Each appends its own peer, and the client can make up the rest.
fn client_address(peer: IpAddr, headers: &HeaderMap, settings: &Settings) -> IpAddr {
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

/// A proxy passes on no UDP, so unless the relay's URL also leads to it directly, a browser is spared the wait.
fn advertised_udp_port(settings: &Settings, listen: SocketAddr) -> Option<u16> {
    if let Some(port) = settings.udp_port {
        return (port > 0).then_some(port);
    }
    let is_reachable =
        !settings.behind_proxy || settings.url.as_ref().is_some_and(|url| address::leads_to(url, listen));
    is_reachable.then_some(listen.port())
}

#[derive(Clone)]
pub(crate) struct Site {
    context: Arc<Context>,
    router: Router,
    tls: TlsAcceptor,
}

impl Site {
    pub(crate) fn new(
        admission: Arc<Admission>,
        certificates: Arc<Certificates>,
        address: SocketAddr,
        metrics_secret: Option<String>,
    ) -> Result<Self, Problem> {
        let tls = TlsAcceptor::from(Arc::new(certificates.server_config(&[b"http/1.1"])?));
        let max_connections = descriptors::max_tcp_connections();
        let context = Arc::new(Context {
            udp_port: advertised_udp_port(&admission.settings, address),
            admission,
            certificates,
            metrics_secret,
            connections: Arc::new(Semaphore::new(max_connections)),
            websockets: Arc::new(Semaphore::new(max_connections - max_connections / 8)),
        });
        let router = assets::routes()
            .route("/g/{group}/nodes", get(answers::nodes))
            .route("/n/{node}/recordings", get(recordings::list))
            .route("/n/{node}/recordings/{id}", get(recordings::outline))
            .route("/n/{node}/recordings/{id}/{offset}", get(recordings::piece))
            .route("/connect.json", get(answers::connect))
            .route("/connect", get(socket::upgrade))
            .route("/healthz", get(answers::health))
            .route("/metrics", get(answers::metrics))
            .fallback(async || {
                (StatusCode::NOT_FOUND, "This is a framewire relay. Open the link that you were given.\n")
            })
            .with_state(context.clone());
        Ok(Self { context, router, tls })
    }

    /// A connection that there is no descriptor to spare for is closed before this returns.
    pub(crate) fn accept(&self, stream: TcpStream, from: SocketAddr) -> impl Future<Output = ()> + use<> {
        let permit = self.context.connections.clone().try_acquire_owned().ok();
        let serving = permit.map(|permit| self.clone().serve(stream, from, permit));
        async {
            if let Some(serving) = serving {
                serving.await;
            }
        }
    }

    async fn serve(self, stream: TcpStream, from: SocketAddr, permit: OwnedSemaphorePermit) {
        let (admission, address) = (&self.context.admission, from.ip().to_canonical());
        let is_proxy = admission.settings.is_proxy(address);
        let pace = (!is_proxy).then(|| admission.gate.count(address, Instant::now()));
        let mut first = [0];
        if pace == Some(Pace::Flooding) || !matches!(timeout(REQUEST_TIMEOUT, stream.peek(&mut first)).await, Ok(Ok(1)))
        {
            return;
        }
        _ = stream.set_nodelay(true);
        let peer = Peer { address, pace, _permit: Arc::new(permit) };
        let router = self.router.layer(Extension(peer.clone()));
        if first[0] == TLS_RECORD {
            if let Ok(Ok(stream)) = timeout(REQUEST_TIMEOUT, self.tls.accept(stream)).await {
                serve_http(stream, router).await;
            }
        } else if is_proxy || address.is_loopback() {
            serve_http(stream, router).await;
        } else {
            serve_http(stream, Router::new().route("/healthz", get(answers::health)).fallback(to_https)).await;
        }
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(64 << 10);
    let mut serving =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).with_upgrades());
    if timeout(LIFETIME[0], serving.as_mut()).await.is_err() {
        serving.as_mut().graceful_shutdown();
        _ = timeout(LIFETIME[1], serving).await;
    }
}

fn text_of(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get_all(name).iter().next_back().map(|value| value.to_str().unwrap_or("?"))
}

/// For an address typed without its scheme. The browser carries the fragment over.
async fn to_https(headers: HeaderMap, uri: Uri) -> Response {
    let host = text_of(&headers, header::HOST);
    match host.and_then(|host| HeaderValue::try_from(format!("https://{host}{}", uri.path())).ok()) {
        Some(location) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)]).into_response(),
        None => (StatusCode::BAD_REQUEST, "This port speaks HTTPS.\n").into_response(),
    }
}

#[cfg(test)]
mod tests {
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
