//! Accepts TCP connections, tells TLS from plain HTTP by the first byte, and routes their requests.

use std::{
    net::SocketAddr,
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

use super::{
    api,
    context::{Context, TcpPeer, last_header},
    recordings, websocket,
};
use crate::{
    Problem, address, admission::Admission, certificates::Certificates, descriptors, limiter::RateVerdict,
    settings::Settings,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection accepts new requests. WebSockets are exempt from this and the next limit.
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the client then has to read its last response.
const LAST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(120);
/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;

/// A proxy forwards no UDP. Unless the relay's URL also resolves to this machine, no port is advertised, which saves
/// browsers a timeout.
pub(crate) fn advertised_udp_port(settings: &Settings, listen: SocketAddr) -> Option<u16> {
    if let Some(port) = settings.udp_port {
        return (port > 0).then_some(port);
    }
    let is_reachable =
        !settings.behind_proxy || settings.url.as_ref().is_some_and(|url| address::leads_to(url, listen));
    is_reachable.then_some(listen.port())
}

#[derive(Clone)]
pub(crate) struct HttpServer {
    context: Arc<Context>,
    router: Router,
    tls: TlsAcceptor,
}

impl HttpServer {
    pub(crate) fn new(
        admission: Arc<Admission>,
        certificates: Arc<Certificates>,
        udp_port: Option<u16>,
        metrics_secret: Option<String>,
        further_routes: Router,
    ) -> Result<Self, Problem> {
        let tls = TlsAcceptor::from(Arc::new(certificates.server_config(&[b"http/1.1"])?));
        let max_connections = descriptors::max_tcp_connections();
        let context = Arc::new(Context {
            udp_port,
            admission,
            certificates,
            metrics_secret,
            connections: Arc::new(Semaphore::new(max_connections)),
            websockets: Arc::new(Semaphore::new(max_connections - max_connections / 8)),
        });
        #[cfg(feature = "pages")]
        let pages = super::pages::routes();
        #[cfg(not(feature = "pages"))]
        let pages = missing_pages();
        let router = pages
            .route("/g/{group}/nodes", get(api::nodes))
            .route("/n/{node}/recordings", get(recordings::list))
            .route("/n/{node}/recordings/{id}", get(recordings::outline))
            .route("/n/{node}/recordings/{id}/{offset}", get(recordings::piece))
            .route("/connect.json", get(api::connect))
            .route("/connect", get(websocket::upgrade))
            .route("/healthz", get(api::health))
            .route("/readyz", get(api::readiness))
            .route("/metrics", get(api::metrics))
            .fallback(async || {
                (StatusCode::NOT_FOUND, "This is a framewire relay. Open the link that you were given.\n")
            })
            .with_state(context.clone())
            .merge(further_routes);
        Ok(Self { context, router, tls })
    }

    /// If no file descriptor can be spared, the connection is closed before this returns.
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
        let admission = &self.context.admission;
        let address = from.ip().to_canonical();
        let is_proxy = admission.settings.is_proxy(address);
        let verdict = if is_proxy { None } else { Some(admission.limiter.count(address, Instant::now())) };
        let mut first = [0];
        if verdict == Some(RateVerdict::Drop)
            || !matches!(timeout(REQUEST_TIMEOUT, stream.peek(&mut first)).await, Ok(Ok(1)))
        {
            return;
        }
        _ = stream.set_nodelay(true);
        let peer = TcpPeer { address, verdict, _permit: Arc::new(permit) };
        let router = self.router.layer(Extension(peer.clone()));
        if first[0] == TLS_RECORD {
            if let Ok(Ok(stream)) = timeout(REQUEST_TIMEOUT, self.tls.accept(stream)).await {
                serve_http(stream, router).await;
            }
        } else if is_proxy || address.is_loopback() {
            serve_http(stream, router).await;
        } else {
            let probes = Router::new().route("/healthz", get(api::health)).route("/readyz", get(api::readiness));
            serve_http(stream, probes.fallback(redirect_to_https).with_state(self.context.clone())).await;
        }
    }
}

/// Stands in for the pages that links lead to.
#[cfg(not(feature = "pages"))]
fn missing_pages() -> Router<Arc<Context>> {
    let text = "This framewire relay has no pages: it was built without the cargo feature `pages`.\n";
    let explain = get(move || std::future::ready((StatusCode::NOT_FOUND, text)));
    let mut routes = Router::new();
    for path in ["/", "/n/{node}", "/g/{group}", "/r/{node}", "/o/relay"] {
        routes = routes.route(path, explain.clone());
    }
    routes
}

pub(crate) async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(64 << 10);
    let mut serving =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).with_upgrades());
    if timeout(KEEP_ALIVE_TIMEOUT, serving.as_mut()).await.is_err() {
        serving.as_mut().graceful_shutdown();
        _ = timeout(LAST_RESPONSE_TIMEOUT, serving).await;
    }
}

/// For an address typed without its scheme. The browser carries the fragment over.
async fn redirect_to_https(headers: HeaderMap, uri: Uri) -> Response {
    let host = last_header(&headers, header::HOST);
    match host.and_then(|host| HeaderValue::try_from(format!("https://{host}{}", uri.path())).ok()) {
        Some(location) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)]).into_response(),
        None => (StatusCode::BAD_REQUEST, "This port speaks HTTPS.\n").into_response(),
    }
}
