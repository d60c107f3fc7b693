//! The WebSocket transport's route.

use std::{future::ready, sync::Arc, time::Instant};

use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket},
    },
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use framewire_transport::{
    Connection,
    websocket::{Frame, MAX_FRAME_LENGTH, Side},
};
use futures_util::{SinkExt, StreamExt};

use super::context::{Context, TcpPeer, client_address, last_header};
use crate::{
    Problem,
    admission::PendingClient,
    code,
    limiter::{self, RateVerdict},
};

pub(super) async fn upgrade(
    State(context): State<Arc<Context>>,
    Extension(peer): Extension<TcpPeer>,
    headers: HeaderMap,
    request: WebSocketUpgrade,
) -> Response {
    let admission = context.admission.clone();
    if admission.is_draining() {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let address = client_address(peer.address, &headers, &admission.settings);
    // A browser hides a failed upgrade's response from the page, so a refusal is sent over the WebSocket.
    let refusal = match peer.verdict.unwrap_or_else(|| admission.limiter.count(address, Instant::now())) {
        RateVerdict::Drop => return StatusCode::TOO_MANY_REQUESTS.into_response(),
        RateVerdict::Refuse => Some(limiter::rate_limited()),
        RateVerdict::Allow => last_header(&headers, header::ORIGIN).and_then(|origin| {
            admission.origins.check(origin, last_header(&headers, header::HOST).unwrap_or("")).err()
        }),
    };
    let permit = context.websockets.clone().try_acquire_owned().ok();
    let refusal = refusal.or_else(|| permit.is_none().then(out_of_descriptors));
    let request = request.max_message_size(MAX_FRAME_LENGTH).max_frame_size(MAX_FRAME_LENGTH).read_buffer_size(4096);
    request.on_upgrade(move |socket| async move {
        admission.serve(connection(socket), PendingClient { refusal, ..PendingClient::new(Some(address)) }).await;
        drop((peer, permit));
    })
}

fn out_of_descriptors() -> Problem {
    let message = "The relay has as many WebSockets as its limit on open files allows.";
    Problem::new(code::RELAY_FULL, message, "Try again later. Its operator can raise that limit (ulimit -n).")
}

fn connection(socket: WebSocket) -> Connection {
    let (outgoing, incoming) = socket.split();
    let outgoing = outgoing.with(|frame| {
        ready(Ok::<_, axum::Error>(match frame {
            Frame::Data(data) => Message::Binary(data),
            Frame::Ping => Message::Ping(Default::default()),
            Frame::Close { code, reason } => Message::Close(Some(CloseFrame { code, reason: reason.into() })),
        }))
    });
    let incoming = incoming.map(|message| match message {
        Ok(Message::Binary(data)) => Some(data),
        Ok(Message::Ping(_) | Message::Pong(_)) => Some(Default::default()),
        _ => None,
    });
    Connection::websocket(outgoing, incoming.boxed(), Side::Relay)
}
