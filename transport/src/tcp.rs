//! A client's WebSocket to a relay, through the proxy that the environment names.

use std::{future::ready, sync::Arc, time::Duration};

use framewire_protocol::Link;
use futures_util::{SinkExt, StreamExt};
use hyper_util::client::legacy::connect::{HttpConnector, proxy::Tunnel};
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::{
    self, Message,
    http::Uri,
    protocol::{CloseFrame, WebSocketConfig},
};
use tower_service::Service;

use crate::{
    Connection,
    dial_error::DialError,
    ignore_write_errors::IgnoreWriteErrors,
    proxy::Proxy,
    tls::RelayVerifier,
    websocket::{Frame, MAX_FRAME_LENGTH, Side},
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(8);

pub(crate) async fn dial(link: &Link, verifier: &RelayVerifier) -> Result<Connection, DialError> {
    timeout(DIAL_TIMEOUT, handshake(link, verifier)).await.map_err(|_| DialError::other("no answer in 8 s"))?
}

/// These libraries keep the useful message in the innermost source.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

async fn connect(link: &Link) -> Result<TcpStream, DialError> {
    let relay: Uri = format!("https://{}", link.authority()).parse().map_err(DialError::other)?;
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_nodelay(true);
    let proxy = if link.is_loopback() {
        None
    } else {
        Proxy::for_host(link.host(), |name| std::env::var(name).ok()).map_err(DialError::Other)?
    };
    let Some(proxy) = proxy else {
        return direct
            .call(relay)
            .await
            .map(|io| io.into_inner())
            .map_err(|error| DialError::Other(root_cause(&error)));
    };
    let refused = |cause: &str| DialError::Other(format!("through the proxy {}: {cause}", proxy.authority));
    let mut tunnel = Tunnel::new(format!("http://{}", proxy.authority).parse().map_err(DialError::other)?, direct);
    if let Some(authorization) = &proxy.authorization {
        tunnel = tunnel.with_auth(authorization.parse().map_err(DialError::other)?);
    }
    tunnel.call(relay).await.map(|io| io.into_inner()).map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => refused(&root_cause(cause)),
        None => refused(&format!("{error}; check its authentication, and that it allows port {}", link.port())),
    })
}

/// Always in TLS, which a relay also speaks on loopback, so that the token goes to no one else.
async fn handshake(link: &Link, verifier: &RelayVerifier) -> Result<Connection, DialError> {
    let name = ServerName::try_from(link.host().to_owned()).map_err(DialError::other)?;
    let tls = TlsConnector::from(Arc::new(verifier.client_config(b"http/1.1").map_err(DialError::other)?));
    let stream = tls.connect(name, connect(link).await?).await.map_err(|error| {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(reason)) => DialError::Certificate(reason.to_string()),
            _ => DialError::other(error),
        }
    })?;
    upgrade(link.websocket_url(), stream).await
}

async fn upgrade(
    url: String,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, DialError> {
    let limit = Some(MAX_FRAME_LENGTH);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit).read_buffer_size(16 << 10);
    let upgrade = tokio_tungstenite::client_async_with_config(url, IgnoreWriteErrors(stream), Some(config));
    let (outgoing, incoming) = upgrade.await.map_err(DialError::other)?.0.split();
    let outgoing = outgoing.with(|frame| {
        ready(Ok::<_, tungstenite::Error>(match frame {
            Frame::Data(data) => Message::Binary(data),
            Frame::Ping => Message::Ping(Default::default()),
            Frame::Close { code, reason } => {
                Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() }))
            }
        }))
    });
    let incoming = incoming.map(|message| match message {
        Ok(Message::Binary(data)) => Some(data),
        Ok(Message::Ping(_) | Message::Pong(_)) => Some(Default::default()),
        _ => None,
    });
    Ok(Connection::websocket(outgoing, incoming.boxed(), Side::Client))
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;

    use super::*;
    use framewire_protocol::{Problem, append_frame, code};

    #[tokio::test]
    async fn a_reason_for_closing_is_read_behind_a_ping_that_cannot_be_answered() {
        let (ours, theirs) = tokio::io::duplex(4096);
        let (connection, relay) =
            tokio::join!(upgrade("ws://relay/".into(), ours), tokio_tungstenite::accept_async(theirs));
        let (Ok(mut connection), Ok(mut relay)) = (connection, relay) else { panic!("no handshake") };
        let problem = Problem::new(code::RELAY_STOPPING, "", "");
        let mut frame = BytesMut::new();
        append_frame(&framewire_protocol::Message::Problem { problem, fatal: true }, &mut frame);
        relay.send(Message::Ping(Default::default())).await.unwrap();
        relay.send(Message::Binary(frame.freeze())).await.unwrap();
        drop(relay);
        connection.sender().send(framewire_protocol::Message::Heartbeat { round_trip: 0 });
        tokio::task::yield_now().await;
        assert_eq!(connection.receive().await.unwrap_err().code(), code::RELAY_STOPPING);
    }
}
