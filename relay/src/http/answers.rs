//! The routes that answer programs: how to connect, a group's nodes, health and metrics.

use std::{sync::Arc, time::SystemTime};

use axum::{
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use framewire_transport::{Claims, unix_now};
use serde_json::{Value, json};

use super::{Context, text_of};
use crate::{Role, keys, status::Words};

pub(super) fn json_response(status: StatusCode, body: &Value) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
    (status, headers, body.to_string()).into_response()
}

pub(super) fn bearer(headers: &HeaderMap) -> &str {
    let parts = text_of(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, token)| token.trim())
}

pub(super) async fn connect(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let hashes = context.certificates.webtransport_hashes(SystemTime::now());
    let body = json!({ "port": context.udp_port, "hashes": hashes });
    // It holds no secret, and the connection itself is checked for its origin.
    ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], json_response(StatusCode::OK, &body))
}

pub(super) async fn nodes(
    State(context): State<Arc<Context>>,
    Path(group): Path<String>,
    headers: HeaderMap,
) -> Response {
    let (admission, now) = (&context.admission, unix_now());
    let fits = |claims: &Claims| claims.node.is_empty() && claims.opens("", &group);
    let claims = admission.keys.token.admit(bearer(&headers), fits, Role::Viewer, now);
    if let Err(problem) = claims.and_then(|claims| admission.registry.lock().rules.check(&claims)) {
        return json_response(StatusCode::FORBIDDEN, &json!(Words::from(problem)));
    }
    let nodes = admission.registry.lock().status(|theirs| theirs == group).nodes.into_iter().map(|node| {
        let ago = node.last_seen.map(|seen| now.saturating_sub(seen));
        json!({ "name": node.name, "seen_seconds_ago": ago, "viewers": node.viewers.len(), "problem": node.problem })
    });
    json_response(StatusCode::OK, &json!({ "nodes": nodes.collect::<Vec<_>>() }))
}

pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// A request from loopback proves nothing, since a reverse proxy's all come from there.
pub(super) async fn metrics(State(context): State<Arc<Context>>, headers: HeaderMap) -> Response {
    let Some(secret) = &context.metrics_secret else { return StatusCode::NOT_FOUND.into_response() };
    if !context.admission.settings.public_metrics && !keys::is_same(bearer(&headers), secret) {
        let advice = "Send the contents of metrics-secret, in the relay's state folder, as a bearer token.\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    let page = crate::metrics::render(&context.admission.registry.lock());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page).into_response()
}
