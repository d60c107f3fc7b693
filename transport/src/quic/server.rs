//! A relay's side of a QUIC or WebTransport connection.

use std::{sync::Arc, time::Duration};

use framewire_protocol::Problem;
use quinn::EndpointConfig;
use quinn_proto::HashedConnectionIdGenerator;
use web_transport_quinn::Session;

use super::config::ALPN;
use crate::{Connection, Transport, quic_streams::close};

/// With the same `secret` after a restart, a relay can end its old connections at once, by stateless resets.
pub fn server_endpoint_config(secret: [u8; 32]) -> EndpointConfig {
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &secret);
    let ids =
        aws_lc_rs::hmac::sign(&key, b"connection ids").as_ref().iter().fold(0, |ids, &byte| ids << 8 | u64::from(byte));
    let mut config = EndpointConfig::new(Arc::new(key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(ids)));
    config.min_reset_interval(Duration::from_millis(1));
    config
}

/// Finishes the WebTransport handshake if that is what the client speaks. Its streams are still to come.
pub async fn accept_session(connection: quinn::Connection) -> Result<Accepted, Problem> {
    let handshake =
        connection.handshake_data().and_then(|data| data.downcast::<quinn::crypto::rustls::HandshakeData>().ok());
    if handshake.is_some_and(|data| data.protocol.as_deref() == Some(ALPN)) {
        return Ok(Accepted { session: Session::raw(connection), transport: Transport::Quic });
    }
    let request = web_transport_quinn::Request::accept(connection).await.map_err(Problem::lost)?;
    Ok(Accepted { session: request.ok().await.map_err(Problem::lost)?, transport: Transport::WebTransport })
}

/// A client that has connected, but not yet opened its streams.
pub struct Accepted {
    session: Session,
    transport: Transport,
}

impl Accepted {
    /// For a browser: the origin of the page that connects, and the `HOST:PORT` that it connects to.
    pub fn origin(&self) -> Option<(&str, &str)> {
        let request = self.session.request()?;
        Some((request.headers.get("origin")?.to_str().unwrap_or("null"), request.url.authority()))
    }

    pub async fn streams(&self) -> Result<Connection, Problem> {
        let accept = async || {
            let (send, mut receive) = self.session.accept_bi().await.map_err(Problem::lost)?;
            let mut purpose = [0];
            receive.read_exact(&mut purpose).await.map_err(Problem::lost)?;
            Ok::<_, Problem>((purpose[0], (send, receive)))
        };
        match (accept().await?, accept().await?) {
            ((0, control), (1, pictures)) | ((1, pictures), (0, control)) => {
                Ok(Connection::quic(self.session.clone(), [control, pictures], self.transport))
            }
            _ => Err(Problem::violation("the streams are not one for control and one for pictures")),
        }
    }

    pub async fn refuse(self, problem: &Problem) {
        close(&self.session, problem).await;
    }
}
