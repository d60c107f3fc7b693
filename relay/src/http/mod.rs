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
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use crate::{Problem, address, admission::Admission, certificates::Certificates, gate::Pace};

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
    address: SocketAddr,
    /// `None` if there are no metrics.
    metrics_secret: Option<String>,
}

/// The other end of a TCP connection.
#[derive(Clone, Copy)]
struct Peer {
    address: IpAddr,
    /// `None` for the reverse proxy, whose clients are counted one by one.
    pace: Option<Pace>,
}

impl Peer {
    /// Behind the proxy, its client's.
    fn client_address(self, headers: &HeaderMap) -> IpAddr {
        // Only the last entry is the proxy's own; the client can make up the rest.
        let forwarded =
            text_of(headers, "x-forwarded-for").and_then(|list| list.rsplit(',').next()?.trim().parse().ok());
        forwarded.filter(|_| self.pace.is_none()).unwrap_or(self.address)
    }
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
        let context = Arc::new(Context { admission, certificates, address, metrics_secret });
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

    pub(crate) async fn serve(self, stream: TcpStream, from: SocketAddr) {
        let (admission, address) = (&self.context.admission, from.ip().to_canonical());
        let is_proxy = admission.settings.behind_proxy && address::is_private(address);
        let pace = (!is_proxy).then(|| admission.gate.count(address, Instant::now()));
        let mut first = [0];
        if pace == Some(Pace::Flooding) || !matches!(timeout(REQUEST_TIMEOUT, stream.peek(&mut first)).await, Ok(Ok(1)))
        {
            return;
        }
        _ = stream.set_nodelay(true);
        let router = self.router.layer(Extension(Peer { address, pace }));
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
