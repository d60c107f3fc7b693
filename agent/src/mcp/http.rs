//! MCP's Streamable HTTP transport.

use std::{convert::Infallible, sync::Arc};

use framewire_command::{accept_tcp, secret};
use framewire_engine::{Bytes, Problem, system_error};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
};
use tokio::net::TcpListener;

use super::server::{MAX_REQUEST_BYTES, Server, ServerOptions};
use crate::computer::Computer;

const MAX_CONNECTIONS: usize = 256;

/// Serves MCP at the path `/mcp` until it is dropped. All hosts share the computer's frames, control and commands.
///
/// A request needs `token` as its bearer token, and is refused if it comes from another site's page. The connection is not
/// encrypted.
pub async fn serve_http(
    computer: &Computer,
    options: ServerOptions,
    listener: TcpListener,
    token: String,
) -> Result<(), Problem> {
    let address = listener.local_addr().map_err(|error| system_error("listen for MCP", error))?;
    let own_origins = [format!("http://{address}"), format!("http://localhost:{}", address.port())];
    let config = StreamableHttpServerConfig::default()
        .with_allowed_origins(own_origins)
        // A proxy passes on its own name. A page that rebinds a name to this address has a foreign origin, and no token.
        .disable_allowed_hosts()
        .with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let _ends_sessions = config.cancellation_token.clone().drop_guard();
    let computer = computer.clone();
    let new_server = move || Ok(Server::new(computer.clone(), options.clone()));
    let shared =
        Arc::new((StreamableHttpService::new(new_server, Arc::<LocalSessionManager>::default(), config), token));
    accept_tcp(listener, MAX_CONNECTIONS, move |stream, _| {
        let shared = shared.clone();
        let respond = service_fn(move |request: Request<Incoming>| {
            let shared = shared.clone();
            async move {
                let (service, token) = &*shared;
                Ok::<_, Infallible>(match refusal(&request, token) {
                    Some(response) => response,
                    None => service.handle(request).await,
                })
            }
        });
        async move {
            _ = stream.set_nodelay(true);
            // With a timer, a client that sends no request is dropped after 30 s.
            _ = http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), respond).await;
        }
    })
    .await;
    Ok(())
}

fn refusal(request: &Request<Incoming>, token: &str) -> Option<Response<BoxBody<Bytes, Infallible>>> {
    let authorization = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let (status, text) = if !secret::matches(secret::bearer_token(authorization), token) {
        (StatusCode::UNAUTHORIZED, "Give the server's token as `Authorization: Bearer TOKEN`.\n")
    } else if !["/mcp", "/mcp/", "/"].contains(&request.uri().path()) {
        (StatusCode::NOT_FOUND, "The server is at /mcp.\n")
    } else {
        return None;
    };
    let mut response = Response::new(Full::from(text).boxed());
    *response.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
    }
    Some(response)
}
