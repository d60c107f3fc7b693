//! The page, its assets, and the WebSocket.

use std::{
    future::ready,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    extract::{
        Path, State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use framewire_transport::{
    LONGEST_MESSAGE,
    websocket::{self, Frame},
};
use futures_util::{SinkExt, StreamExt};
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

use crate::{
    admission::{self, Admission},
    certificates::Certificates,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of a TLS handshake.
const TLS_RECORD: u8 = 0x16;
const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self' data: blob:; worker-src 'self'; connect-src 'self' data: https: wss: ws:";

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        ($name, $kind, include_bytes!(concat!(env!("OUT_DIR"), "/viewer/dist/", $name)).as_slice())
    };
}

/// Each file's name, type and contents.
static ASSETS: [(&str, &str, &[u8]); 5] = [
    asset!("index.html", "text/html; charset=utf-8"),
    asset!("page.js", "text/javascript"),
    asset!("page.css", "text/css"),
    asset!("worker.js", "text/javascript"),
    asset!("icon.svg", "image/svg+xml"),
];

#[derive(Clone)]
pub(crate) struct Site {
    router: Router,
    tls: Option<TlsAcceptor>,
}

impl Site {
    pub(crate) fn new(
        admission: Arc<Admission>,
        certificates: Arc<Certificates>,
        port: u16,
        tls: Option<TlsAcceptor>,
    ) -> Self {
        let connect_json = move || {
            let json =
                serde_json::json!({ "port": port, "hashes": certificates.webtransport_hashes(SystemTime::now()) });
            ready(([(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")], json.to_string()))
        };
        // The page is the same for every name, so it tells nothing of which nodes exist.
        let router = Router::new()
            .route("/", get(async || asset("index.html")))
            .route("/n/{node}", get(async || asset("index.html")))
            .route(
                "/n/{node}/",
                get(async |uri: Uri| Redirect::permanent(&format!("..{}", uri.path()[2..].trim_end_matches('/')))),
            )
            .route("/assets/{name}", get(async |Path(name): Path<String>| asset(&name)))
            .route("/connect.json", get(connect_json))
            .route("/connect", get(upgrade))
            .fallback(async || {
                (StatusCode::NOT_FOUND, "This is a framewire relay. Open the link that you were given.\n")
            })
            .with_state(admission);
        Self { router, tls }
    }

    pub(crate) async fn serve(self, stream: TcpStream) {
        _ = stream.set_nodelay(true);
        let Some(tls) = self.tls else { return serve_http(stream, self.router).await };
        let mut first = [0];
        if !matches!(timeout(REQUEST_TIMEOUT, stream.peek(&mut first)).await, Ok(Ok(1))) {
            return;
        }
        if first[0] != TLS_RECORD {
            return serve_http(stream, Router::new().fallback(to_https)).await;
        }
        if let Ok(Ok(stream)) = timeout(REQUEST_TIMEOUT, tls.accept(stream)).await {
            serve_http(stream, self.router).await;
        }
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(REQUEST_TIMEOUT).max_buf_size(64 << 10);
    _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).with_upgrades().await;
}

fn asset(name: &str) -> Response {
    let Some(&(_, kind, contents)) = ASSETS.iter().find(|asset| asset.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, contents).into_response()
}

/// For an address typed without its scheme. The browser carries the fragment over.
async fn to_https(headers: HeaderMap, uri: Uri) -> Response {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    match host.and_then(|host| HeaderValue::try_from(format!("https://{host}{}", uri.path())).ok()) {
        Some(location) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)]).into_response(),
        None => (StatusCode::BAD_REQUEST, "This port speaks HTTPS.\n").into_response(),
    }
}

async fn upgrade(State(admission): State<Arc<Admission>>, request: WebSocketUpgrade) -> Response {
    let longest = 2 * LONGEST_MESSAGE;
    let request = request.max_message_size(longest).max_frame_size(longest).read_buffer_size(4096);
    request.on_upgrade(|socket| admission.serve(connection(socket), admission::deadline()))
}

fn connection(socket: WebSocket) -> framewire_transport::Connection {
    let (outgoing, incoming) = socket.split();
    let outgoing = outgoing.with(|frame| {
        ready(Ok::<_, axum::Error>(match frame {
            Frame::Data(data) => Message::Binary(data),
            Frame::Ping => Message::Ping(Default::default()),
            Frame::Close { code, reason } => Message::Close(Some(CloseFrame { code, reason: reason.into() })),
        }))
    });
    let incoming = incoming
        .take_while(|message| ready(matches!(message, Ok(Message::Binary(_) | Message::Ping(_) | Message::Pong(_)))));
    let data =
        incoming.filter_map(|message| ready(if let Ok(Message::Binary(data)) = message { Some(data) } else { None }));
    websocket::connection(outgoing, data.boxed())
}
