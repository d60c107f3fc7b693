//! The HTTP API.

use std::{convert::Infallible, sync::Arc, time::Duration};

use framewire_command::{accept_tcp, problem_json, secret};
use framewire_engine::{Bytes, Problem, code};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Method, Response, StatusCode,
    body::Incoming,
    header::{self, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Map, Value};
use tokio::net::TcpListener;

use super::{
    metrics,
    request::{Request, handle},
};
use crate::supervisor::Supervisor;

const MAX_CONNECTIONS: usize = 256;
const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves the API until it is dropped. Each request needs `token` as its bearer token. The connection is not encrypted.
pub async fn serve_http(supervisor: Supervisor, listener: TcpListener, token: String) {
    let token = Arc::new(token);
    accept_tcp(listener, MAX_CONNECTIONS, move |stream, _| {
        let (supervisor, token) = (supervisor.clone(), token.clone());
        let respond = service_fn(move |request| {
            let (supervisor, token) = (supervisor.clone(), token.clone());
            async move {
                Ok::<_, Infallible>(
                    route(supervisor, &token, request).await.unwrap_or_else(|problem| refusal(&problem)),
                )
            }
        });
        async move {
            _ = http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), respond).await
        }
    })
    .await;
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn refusal(problem: &Problem) -> Response<Full<Bytes>> {
    let status = match problem.code() {
        code::TOKEN_INVALID => StatusCode::UNAUTHORIZED,
        code::INVALID_ARGUMENT => StatusCode::BAD_REQUEST,
        code::COMPUTER_UNKNOWN => StatusCode::NOT_FOUND,
        code::COMPUTER_BUSY | code::NAME_IN_USE | code::WAKE_REFUSED => StatusCode::CONFLICT,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    response(status, "application/json", format!("{}\n", problem_json("error", problem)))
}

async fn read_fields(body: Incoming) -> Result<Map<String, Value>, Problem> {
    let invalid = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("The body cannot be read: {cause}."), "Send one JSON object, of at most 64 KiB.")
    };
    let bytes = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect())
        .await
        .map_err(|error| invalid(&error))?;
    match bytes.map_err(|error| invalid(&error))?.to_bytes().trim_ascii() {
        [] => Ok(Map::new()),
        text => serde_json::from_slice(text).map_err(|error| invalid(&error)),
    }
}

async fn route(
    supervisor: Supervisor,
    token: &str,
    request: hyper::Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Problem> {
    let (head, body) = request.into_parts();
    let authorization = head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    if !secret::matches(secret::bearer_token(authorization), token) {
        return Err(Problem::new(
            code::TOKEN_INVALID,
            "The API's token is missing or wrong.",
            "Give it as `Authorization: Bearer TOKEN`.",
        ));
    }
    let path: Vec<_> = head.uri.path().split('/').filter(|part| !part.is_empty()).collect();
    let (action, name) = match (head.method, &path[..]) {
        (Method::GET, ["metrics"]) => {
            return Ok(response(StatusCode::OK, "text/plain; version=0.0.4", metrics::render(supervisor.list())));
        }
        (Method::GET, ["computers"]) => ("list", None),
        (Method::POST, ["computers"]) => ("create", None),
        (Method::GET, ["computers", name]) => ("show", Some(*name)),
        (Method::DELETE, ["computers", name]) => ("delete", Some(*name)),
        (Method::POST, ["computers", name, action @ ("links" | "wake" | "sleep" | "reset" | "limit" | "undelete")]) => {
            (*action, Some(*name))
        }
        _ => {
            return Err(Problem::new(
                code::COMPUTER_UNKNOWN,
                "The API has no such route.",
                "Start with GET /computers.",
            ));
        }
    };
    let mut fields = read_fields(body).await?;
    fields.insert("action".into(), action.into());
    fields.extend(name.map(|name| ("name".into(), name.into())));
    let request: Request = serde_json::from_value(fields.into()).map_err(|error| {
        Problem::invalid(
            format!("The request cannot be used: {:.300}.", error.to_string().trim_end_matches('.')),
            "See the manual's page on computers.",
        )
    })?;
    Ok(response(StatusCode::OK, "application/json", format!("{}\n", handle(supervisor, request).await?)))
}
