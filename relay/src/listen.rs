//! One port number, TCP and UDP, and the loops that accept on it.

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    sync::Arc,
    time::{Duration, Instant},
};

use framewire_transport::quic;
use quinn::crypto::rustls::QuicServerConfig;
use socket2::{Domain, Socket, Type};
use tokio::{net::TcpStream, task::JoinSet, time::timeout_at};

use crate::{
    Problem,
    admission::{self, Admission, Caller},
    certificates::Certificates,
    code,
    gate::{self, Pace},
    http,
};

/// For port 0: how many free TCP ports are tried for one whose UDP twin is free too.
const ATTEMPTS: usize = 20;
const BACKLOG: i32 = 1024;

pub(crate) struct Sockets {
    pub(crate) address: SocketAddr,
    tcp: TcpListener,
    udp: UdpSocket,
}

fn refused(protocol: &str, address: SocketAddr, error: &io::Error) -> Problem {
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

fn bind(address: SocketAddr, kind: Type) -> io::Result<Socket> {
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
            let tcp = TcpListener::from(bind(wanted, Type::STREAM).map_err(|error| refused("TCP", wanted, &error))?);
            let address = tcp.local_addr().map_err(|error| refused("TCP", wanted, &error))?;
            let udp = bind(address, Type::DGRAM).map_err(|error| refused("UDP", address, &error))?.into();
            Ok(Self { address, tcp, udp })
        };
        let retries = if wanted.port() == 0 { ATTEMPTS } else { 0 };
        (0..retries).fold(attempt(), |result, _| result.or_else(|_| attempt()))
    }

    pub(crate) fn serve(
        self,
        admission: &Arc<Admission>,
        certificates: &Arc<Certificates>,
        metrics_secret: Option<String>,
    ) -> Result<(quinn::Endpoint, JoinSet<()>), Problem> {
        let failed = |protocol| move |error: io::Error| refused(protocol, self.address, &error);
        let crypto = certificates.server_config(&[quic::ALPN, quic::WEBTRANSPORT_ALPN])?;
        let crypto = QuicServerConfig::try_from(crypto).map_err(io::Error::other).map_err(failed("UDP"))?;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        config.transport_config(Arc::new(quic::transport_config(quic::LONG_SILENCE)));
        let lasting = quic::lasting_endpoint_config(admission.keys.token.secret("resetting connections"));
        let endpoint = quic::endpoint(self.udp, lasting, Some(config)).map_err(failed("UDP"))?;

        self.tcp.set_nonblocking(true).map_err(failed("TCP"))?;
        let tcp = tokio::net::TcpListener::from_std(self.tcp).map_err(failed("TCP"))?;
        let site = http::Site::new(admission.clone(), certificates.clone(), self.address, metrics_secret)?;

        let mut listeners = JoinSet::new();
        listeners.spawn(accept_quic(endpoint.clone(), admission.clone()));
        listeners.spawn(accept_tcp(tcp, admission::MOST_CONNECTIONS, move |stream, from| site.accept(stream, from)));
        Ok((endpoint, listeners))
    }
}

async fn accept_quic(endpoint: quinn::Endpoint, admission: Arc<Admission>) {
    while let Some(incoming) = endpoint.accept().await {
        let (from, now) = (incoming.remote_address().ip(), Instant::now());
        // Otherwise packets with a forged source could use up another's share of connections.
        if incoming.may_retry() && !incoming.remote_address_validated() && admission.gate.is_busy(from, now) {
            _ = incoming.retry();
            continue;
        }
        let pace = admission.gate.count(from, now);
        if pace == Pace::Flooding || endpoint.open_connections() >= admission::MOST_CONNECTIONS {
            incoming.refuse();
            continue;
        }
        let caller = Caller { refusal: (pace == Pace::Hasty).then(gate::hasty), ..Caller::new(Some(from)) };
        tokio::spawn(greet(incoming, admission.clone(), caller));
    }
}

async fn greet(incoming: quinn::Incoming, admission: Arc<Admission>, mut caller: Caller) -> Option<()> {
    let connection = timeout_at(caller.deadline, incoming).await.ok()?.ok()?;
    let Ok(accepted) = timeout_at(caller.deadline, quic::accept_session(connection.clone())).await else {
        connection.close(4001u16.into(), code::TOKEN_MISSING.as_bytes());
        return None;
    };
    let accepted = accepted.ok()?;
    if let Some((origin, authority)) = accepted.origin() {
        caller.refusal = caller.refusal.or(admission.gate.check_origin(origin, authority).err());
    }
    match timeout_at(caller.deadline, accepted.streams()).await.unwrap_or_else(|_| Err(admission::silent())) {
        Ok(connection) => admission.serve(connection, caller).await,
        Err(problem) => accepted.refuse(&problem).await,
    }
    Some(())
}

/// Serves up to `most` connections at a time.
pub(crate) async fn accept_tcp<F: Future<Output = ()> + Send + 'static>(
    listener: tokio::net::TcpListener,
    most: usize,
    serve: impl Fn(TcpStream, SocketAddr) -> F,
) {
    // Dropped with this task, which ends the requests in progress.
    let mut requests = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while requests.try_join_next().is_some() {}
        match accepted {
            Ok((stream, from)) if requests.len() < most => _ = requests.spawn(serve(stream, from)),
            Ok(_) => {}
            Err(error) => {
                // Out of descriptors, most likely. Trying again at once would spin.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
