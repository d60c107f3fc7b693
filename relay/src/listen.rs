//! Binds one port number for TCP and UDP, and accepts connections on both.

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    sync::Arc,
    time::Instant,
};

use framewire_command::accept_tcp;
use framewire_transport::quic;
use quinn::crypto::rustls::QuicServerConfig;
use socket2::{Domain, Socket, Type};
use tokio::{task::JoinSet, time::timeout_at};

use crate::{
    Problem,
    admission::{self, Admission, PendingClient},
    certificates::Certificates,
    code, http,
    limiter::{self, RateVerdict},
};

/// For port 0: how often to retry if the chosen TCP port is not also free for UDP.
const MAX_BIND_RETRIES: usize = 20;
const BACKLOG: i32 = 1024;

pub(crate) struct Sockets {
    pub(crate) address: SocketAddr,
    tcp: TcpListener,
    udp: UdpSocket,
}

fn bind_error(protocol: &str, address: SocketAddr, error: &io::Error) -> Problem {
    let hint = match error.kind() {
        io::ErrorKind::AddrInUse => {
            let message = format!("{protocol} port {} on {} is already in use.", address.port(), address.ip());
            let hint = format!(
                "Stop the program that has it, or take any free port with --listen {}.",
                SocketAddr::new(address.ip(), 0)
            );
            return Problem::new(code::PORT_IN_USE, message, hint);
        }
        io::ErrorKind::PermissionDenied => "Ports below 1024 need root or CAP_NET_BIND_SERVICE. Choose a higher one.",
        _ => "Give an address that this machine has, or 0.0.0.0 for all of them.",
    };
    Problem::new(code::LISTEN_FAILED, format!("framewire cannot listen on {address} ({protocol}): {error}."), hint)
}

pub(crate) fn bind(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    if address.is_ipv6() {
        // `::` then takes IPv4 too, whatever the system's default.
        socket.set_only_v6(false)?;
    }
    // On Windows this would let another program take the port.
    if kind == Type::STREAM && cfg!(unix) {
        socket.set_reuse_address(true)?;
    }
    socket.bind(&address.into())?;
    if kind == Type::STREAM {
        socket.listen(BACKLOG)?;
    }
    Ok(socket)
}

impl Sockets {
    pub(crate) fn bind(wanted: SocketAddr) -> Result<Self, Problem> {
        let attempt = || {
            let tcp = TcpListener::from(bind(wanted, Type::STREAM).map_err(|error| bind_error("TCP", wanted, &error))?);
            let address = tcp.local_addr().map_err(|error| bind_error("TCP", wanted, &error))?;
            let udp = bind(address, Type::DGRAM).map_err(|error| bind_error("UDP", address, &error))?.into();
            Ok(Self { address, tcp, udp })
        };
        let retries = if wanted.port() == 0 { MAX_BIND_RETRIES } else { 0 };
        for _ in 0..retries {
            if let Ok(sockets) = attempt() {
                return Ok(sockets);
            }
        }
        attempt()
    }

    pub(crate) fn serve(
        self,
        admission: &Arc<Admission>,
        certificates: &Arc<Certificates>,
        server: http::HttpServer,
    ) -> Result<(quinn::Endpoint, JoinSet<()>), Problem> {
        let failed = |protocol| move |error: io::Error| bind_error(protocol, self.address, &error);
        let crypto = certificates.server_config(&[quic::ALPN, quic::WEBTRANSPORT_ALPN])?;
        let crypto = QuicServerConfig::try_from(crypto).map_err(io::Error::other).map_err(failed("UDP"))?;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        config.transport_config(Arc::new(quic::transport_config(framewire_transport::NODE_IDLE_TIMEOUT)));
        let endpoint_config = quic::server_endpoint_config(admission.keys.token.secret("resetting connections"));
        let endpoint = quic::endpoint(self.udp, endpoint_config, Some(config)).map_err(failed("UDP"))?;

        self.tcp.set_nonblocking(true).map_err(failed("TCP"))?;
        let tcp = tokio::net::TcpListener::from_std(self.tcp).map_err(failed("TCP"))?;

        let mut listeners = JoinSet::new();
        listeners.spawn(accept_quic(endpoint.clone(), admission.clone()));
        listeners.spawn(accept_tcp(tcp, admission::MAX_CONNECTIONS, move |stream, from| server.accept(stream, from)));
        Ok((endpoint, listeners))
    }
}

async fn accept_quic(endpoint: quinn::Endpoint, admission: Arc<Admission>) {
    while let Some(incoming) = endpoint.accept().await {
        let from = incoming.remote_address().ip();
        let now = Instant::now();
        // Without address validation, spoofed packets could use up another address's limit.
        if incoming.may_retry() && !incoming.remote_address_validated() && admission.limiter.is_busy(from, now) {
            _ = incoming.retry();
            continue;
        }
        let verdict = admission.limiter.count(from, now);
        if verdict == RateVerdict::Drop || endpoint.open_connections() >= admission::MAX_CONNECTIONS {
            incoming.refuse();
            continue;
        }
        // A client that is looking for another relay must not take this one, as it could behind a load balancer.
        if admission.is_draining() {
            incoming.refuse();
            continue;
        }
        let pending = PendingClient {
            refusal: (verdict == RateVerdict::Refuse).then(limiter::rate_limited),
            ..PendingClient::new(Some(from))
        };
        tokio::spawn(handshake(incoming, admission.clone(), pending));
    }
}

/// Completes the QUIC and WebTransport handshakes, and then serves the connection.
async fn handshake(incoming: quinn::Incoming, admission: Arc<Admission>, mut pending: PendingClient) {
    let Ok(Ok(connection)) = timeout_at(pending.deadline, incoming).await else { return };
    let Ok(accepted) = timeout_at(pending.deadline, quic::accept_session(connection.clone())).await else {
        connection.close(4001u16.into(), code::TOKEN_MISSING.as_bytes());
        return;
    };
    let Ok(accepted) = accepted else { return };
    if let Some((origin, authority)) = accepted.origin() {
        pending.refusal = pending.refusal.or(admission.origins.check(origin, authority).err());
    }
    match timeout_at(pending.deadline, accepted.streams()).await.unwrap_or_else(|_| Err(admission::token_timeout())) {
        Ok(connection) => admission.serve(connection, pending).await,
        Err(problem) => accepted.refuse(&problem).await,
    }
}
