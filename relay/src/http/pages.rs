//! The pages and their assets. A page is the same for every name, so it does not reveal which nodes exist.

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};

/// The terminal writes styles of its own into the page.
const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data: blob:; worker-src 'self'; connect-src 'self' https: wss: ws:";

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        ($name, $kind, include_bytes!(concat!(env!("OUT_DIR"), "/viewer/dist/", $name)).as_slice())
    };
}

/// Each file's name, type and contents.
static ASSETS: [(&str, &str, &[u8]); 15] = [
    asset!("index.html", "text/html; charset=utf-8"),
    asset!("group.html", "text/html; charset=utf-8"),
    asset!("operator.html", "text/html; charset=utf-8"),
    asset!("operator.js", "text/javascript"),
    asset!("player.html", "text/html; charset=utf-8"),
    asset!("player.js", "text/javascript"),
    asset!("player-worker.js", "text/javascript"),
    asset!("page.js", "text/javascript"),
    asset!("group.js", "text/javascript"),
    asset!("page.css", "text/css"),
    asset!("terminal.js", "text/javascript"),
    asset!("terminal.css", "text/css"),
    asset!("worker.js", "text/javascript"),
    asset!("sound.js", "text/javascript"),
    asset!("icon.svg", "image/svg+xml"),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // Relative, since a reverse proxy may put a path in front.
    let without_slash = async |uri: Uri| Redirect::permanent(&format!("..{}", uri.path()[2..].trim_end_matches('/')));
    Router::new()
        .route("/", get(async || asset("index.html")))
        .route("/n/{node}", get(async || asset("index.html")))
        .route("/n/{node}/", get(without_slash))
        .route("/g/{group}", get(async || asset("group.html")))
        .route("/g/{group}/", get(without_slash))
        .route("/r/{node}", get(async || asset("player.html")))
        .route("/r/{node}/", get(without_slash))
        .route("/o/relay", get(async || asset("operator.html")))
        .route("/assets/{name}", get(async |Path(name): Path<String>| asset(&name)))
}

fn asset(name: &str) -> Response {
    let Some(&(_, kind, contents)) = ASSETS.iter().find(|asset| asset.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, SECURITY_POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, contents).into_response()
}
