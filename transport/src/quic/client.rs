//! A client's QUIC connection to a relay.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use framewire_protocol::{Link, Role, Stream};
use futures_util::future::select_ok;
use quinn::{Endpoint, EndpointConfig, crypto::rustls::QuicClientConfig};
use quinn_proto::RandomConnectionIdGenerator;
use tokio::time::timeout;
use web_transport_quinn::Session;

use super::config::{ALPN, endpoint, transport_config};
use crate::{
    Connection, Transport,
    dial_error::DialError,
    timeouts::{NODE_IDLE_TIMEOUT, VIEWER_IDLE_TIMEOUT},
    tls::RelayVerifier,
};

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn dial(link: &Link, verifier: &RelayVerifier, role: Role) -> Result<Connection, DialError> {
    timeout(DIAL_TIMEOUT, handshake(link, verifier, role)).await.map_err(|_| DialError::other("no answer in 5 s"))?
}

async fn handshake(link: &Link, verifier: &RelayVerifier, role: Role) -> Result<Connection, DialError> {
    let host = link.host();
    let addresses: Vec<_> = tokio::net::lookup_host((host, link.port())).await.map_err(DialError::other)?.collect();
    if addresses.is_empty() {
        return Err(DialError::other("its name has no address"));
    }
    let crypto = QuicClientConfig::try_from(verifier.client_config(ALPN).map_err(DialError::other)?);
    let mut config = quinn::ClientConfig::new(Arc::new(crypto.map_err(DialError::other)?));
    config.transport_config(Arc::new(transport_config(if role == Role::Node {
        NODE_IDLE_TIMEOUT
    } else {
        VIEWER_IDLE_TIMEOUT
    })));

    // `localhost` may be ::1 first, with the relay on 127.0.0.1.
    let attempts = addresses.iter().take(4).map(|&address| {
        let config = config.clone();
        Box::pin(async move {
            let endpoint = client_endpoint(address).map_err(DialError::other)?;
            match endpoint.connect_with(config, address, host).map_err(DialError::other)?.await {
                // Codes 0x100 to 0x1FF are TLS alerts. This answer settles it, whatever the other addresses do.
                Err(quinn::ConnectionError::TransportError(error)) if u64::from(error.code) >> 8 == 1 => {
                    Ok(Err(DialError::Certificate(error.reason)))
                }
                other => other.map(Ok).map_err(DialError::other),
            }
        })
    });
    let session = Session::raw(select_ok(attempts).await?.0?);
    let open = async |stream: Stream| {
        let (mut send, receive) = session.open_bi().await.map_err(DialError::other)?;
        send.write_all(&[stream as u8]).await.map_err(DialError::other)?;
        Ok::<_, DialError>((send, receive))
    };
    let streams = [open(Stream::Control).await?, open(Stream::Pictures).await?];
    Ok(Connection::quic(session, streams, Transport::Quic))
}

fn client_endpoint(remote: SocketAddr) -> io::Result<Endpoint> {
    let any: SocketAddr =
        if remote.is_ipv4() { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() };
    // The socket has one connection, so the relay's packets need no id to find it.
    let mut config = EndpointConfig::default();
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
    endpoint(UdpSocket::bind(any)?, config, None)
}
