//! A client's WebSocket to a relay, through the proxy that the environment names.

use std::{future::ready, sync::Arc, time::Duration};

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
    Connection, Link,
    dial::Failure,
    forgiving::Forgiving,
    proxy::Proxy,
    tls::Trust,
    websocket::{self, Frame, LONGEST_FRAME, Side},
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(8);

pub(crate) async fn dial(link: &Link, trust: &Trust) -> Result<Connection, Failure> {
    timeout(DIAL_TIMEOUT, handshake(link, trust)).await.map_err(|_| Failure::other("no answer in 8 s"))?
}

/// An error with its causes, which is where these libraries keep the part that helps.
fn explained(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

async fn connect(link: &Link) -> Result<TcpStream, Failure> {
    let relay: Uri = format!("https://{}", link.authority()).parse().map_err(Failure::other)?;
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    direct.set_nodelay(true);
    let proxy = if link.is_loopback() {
        None
    } else {
        Proxy::for_host(link.host(), |name| std::env::var(name).ok()).map_err(Failure::Other)?
    };
    let Some(proxy) = proxy else {
        return direct.call(relay).await.map(|io| io.into_inner()).map_err(|error| Failure::Other(explained(&error)));
    };
    let refused = |cause: &str| Failure::Other(format!("through the proxy {}: {cause}", proxy.authority));
    let mut tunnel = Tunnel::new(format!("http://{}", proxy.authority).parse().map_err(Failure::other)?, direct);
    if let Some(authorization) = &proxy.authorization {
        tunnel = tunnel.with_auth(authorization.parse().map_err(Failure::other)?);
    }
    tunnel.call(relay).await.map(|io| io.into_inner()).map_err(|error| match std::error::Error::source(&error) {
        Some(cause) => refused(&explained(cause)),
        None => refused(&format!("{error}; check its authentication, and that it allows port {}", link.port())),
    })
}

/// Always in TLS, which a relay also speaks on loopback, so that the token goes to no one else.
async fn handshake(link: &Link, trust: &Trust) -> Result<Connection, Failure> {
    let name = ServerName::try_from(link.host().to_owned()).map_err(Failure::other)?;
    let tls = TlsConnector::from(Arc::new(trust.client_config(b"http/1.1").map_err(Failure::other)?));
    let stream = tls.connect(name, connect(link).await?).await.map_err(|error| {
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(reason)) => Failure::Certificate(reason.to_string()),
            _ => Failure::other(error),
        }
    })?;
    upgrade(link.websocket_url(), stream).await
}

async fn upgrade(
    url: String,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, Failure> {
    let limit = Some(LONGEST_FRAME);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit).read_buffer_size(16 << 10);
    let upgrade = tokio_tungstenite::client_async_with_config(url, Forgiving(stream), Some(config));
    let (outgoing, incoming) = upgrade.await.map_err(Failure::other)?.0.split();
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
    Ok(websocket::connection(outgoing, incoming.boxed(), Side::Client))
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;

    use super::*;
    use crate::{Problem, append_frame, code};

    #[tokio::test]
    async fn a_reason_for_closing_is_read_behind_a_ping_that_cannot_be_answered() {
        let (ours, theirs) = tokio::io::duplex(4096);
        let (connection, relay) =
            tokio::join!(upgrade("ws://relay/".into(), ours), tokio_tungstenite::accept_async(theirs));
        let (Ok(mut connection), Ok(mut relay)) = (connection, relay) else { panic!("no handshake") };
        let (problem, mut farewell) = (Problem::new(code::RELAY_STOPPING, "", ""), BytesMut::new());
        append_frame(&crate::Message::Problem { problem, fatal: true }, &mut farewell);
        relay.send(Message::Ping(Default::default())).await.unwrap();
        relay.send(Message::Binary(farewell.freeze())).await.unwrap();
        drop(relay);
        connection.sender().send(crate::Message::Heartbeat { round_trip: 0 });
        tokio::task::yield_now().await;
        assert_eq!(connection.receive().await.unwrap_err().code(), code::RELAY_STOPPING);
    }
}
