//! The JSON and text routes: how to connect, a group's nodes, health and metrics.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use axum::{
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use framewire_command::{ProblemJson, secret};
use framewire_protocol::{Claims, unix_now};
use serde_json::json;

use super::context::{Context, bearer_token, json_response};
use crate::Role;

pub(super) async fn connect(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let mut hashes = Vec::from(context.certificates.webtransport_hashes(SystemTime::now()));
    if let Some(cluster) = &context.admission.cluster {
        // Behind a load balancer, UDP may reach another relay than this request did.
        let alike = cluster.peers().into_iter().filter(|peer| peer.address.url == cluster.own.url);
        hashes.extend(alike.flat_map(|peer| peer.address.hashes));
    }
    let body = json!({ "port": context.udp_port, "hashes": hashes });
    // The response holds no secret, and the connection's origin is checked separately.
    ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], json_response(StatusCode::OK, &body))
}

pub(super) async fn nodes(
    State(context): State<Arc<Context>>,
    Path(group): Path<String>,
    headers: HeaderMap,
) -> Response {
    let admission = &context.admission;
    let now = unix_now();
    let fits = |claims: &Claims| claims.node.is_empty() && claims.opens("", &group);
    let claims = admission.keys.token.admit(bearer_token(&headers), fits, Role::Viewer, now);
    if let Err(problem) = claims.and_then(|claims| admission.registry.lock().rules.check(&claims)) {
        return json_response(StatusCode::FORBIDDEN, &json!(ProblemJson::from(problem)));
    }
    let registry = admission.registry.lock();
    let here = registry.status(|theirs| theirs == group).nodes.into_iter().map(|node| {
        (node.name, (node.last_seen.map(|seen| now.saturating_sub(seen)), node.viewers.len(), node.problem))
    });
    let elsewhere = registry.homes.elsewhere().filter(|node| node.group == group);
    let elsewhere = elsewhere.map(|node| (node.name.clone(), (Some(0), node.viewers, node.problem.clone())));
    let nodes = here.chain(elsewhere).collect::<BTreeMap<_, _>>().into_iter().map(|(name, (ago, viewers, problem))| {
        json!({ "name": name, "seen_seconds_ago": ago, "viewers": viewers, "problem": problem })
    });
    json_response(StatusCode::OK, &json!({ "nodes": nodes.collect::<Vec<_>>() }))
}

pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// A relay without its database is ready: it streams, and an outage of that would take every relay out at once.
pub(super) async fn readiness(State(context): State<Arc<Context>>) -> (StatusCode, &'static str) {
    if context.admission.is_draining() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining\n")
    } else if context.admission.settings.acme.is_some() && !context.certificates.has_signed() {
        (StatusCode::SERVICE_UNAVAILABLE, "waiting for a certificate\n")
    } else {
        (StatusCode::OK, "ready\n")
    }
}

/// A request from loopback proves nothing, since a reverse proxy's all come from there.
pub(super) async fn metrics(State(context): State<Arc<Context>>, headers: HeaderMap) -> Response {
    let Some(secret) = &context.metrics_secret else { return StatusCode::NOT_FOUND.into_response() };
    if !context.admission.settings.public_metrics && !secret::matches(bearer_token(&headers), secret) {
        let advice = "Send the contents of metrics-secret, in the relay's state folder, as a bearer token.\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], advice).into_response();
    }
    let page = crate::metrics::render(&context.admission.registry.lock(), context.admission.cluster.as_deref());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page).into_response()
}
