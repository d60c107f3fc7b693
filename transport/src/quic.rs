//! A connection over QUIC, bare or as WebTransport.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::Arc,
    time::Duration,
};

use bytes::BytesMut;
use futures_util::future::select_ok;
use quinn::{Endpoint, EndpointConfig, TransportConfig, crypto::rustls::QuicClientConfig};
use quinn_proto::{HashedConnectionIdGenerator, RandomConnectionIdGenerator};
use tokio::{task::coop::consume_budget, time::timeout};
use web_transport_quinn::{RecvStream, SendStream, Session};

use crate::{
    BrakedBbr, Connection, Deframer, Link, Message, Problem, Role, Sender, Transport, code, connection, dial::Failure,
    framing::append_head, message::Stream, outbox::FAREWELL, runtime::Runtime, tls::Trust,
};

pub const ALPN: &[u8] = b"framewire/1";
pub const WEBTRANSPORT_ALPN: &[u8] = b"h3";

const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
const KEEP_ALIVE: Duration = Duration::from_secs(4);
/// How long a viewer waits for a silent relay. In QUIC the shorter of the two ends' times holds for both.
pub(crate) const SHORT_SILENCE: Duration = Duration::from_secs(12);
/// A node's silence is judged by its heartbeats, which allow it nearly this long.
pub const LONG_SILENCE: Duration = Duration::from_secs(50);
/// A keyframe arrives in one burst. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;

pub fn transport_config(longest_silence: Duration) -> TransportConfig {
    let mut config = TransportConfig::default();
    config
        // Ours, and those that HTTP/3 needs.
        .max_concurrent_bidi_streams(8u8.into())
        .max_concurrent_uni_streams(8u8.into())
        .stream_receive_window((4u32 << 20).into())
        // Until the peer is known to send pictures.
        .receive_window((128u32 << 10).into())
        .datagram_receive_buffer_size(Some(4096))
        // Packets stay at QUIC's 1,200 bytes. quinn takes a path to have narrowed only when whole bursts of full packets are
        // lost, and each of our bursts ends in a short one, so a larger size would stall for good once a VPN came up.
        .mtu_discovery_config(None)
        .initial_rtt(Duration::from_millis(100))
        .keep_alive_interval(Some(KEEP_ALIVE))
        .max_idle_timeout(longest_silence.try_into().ok())
        .congestion_controller_factory(Arc::new(BrakedBbr));
    config
}

pub(crate) fn make_room_for_pictures(connection: &quinn::Connection) {
    connection.set_receive_window((8u32 << 20).into());
}

/// An endpoint on a bound socket.
pub fn endpoint(
    socket: UdpSocket,
    config: EndpointConfig,
    server: Option<quinn::ServerConfig>,
) -> io::Result<Endpoint> {
    let options = socket2::SockRef::from(&socket);
    // Smaller buffers only lose packets sooner.
    _ = (options.set_recv_buffer_size(SOCKET_BUFFER), options.set_send_buffer_size(SOCKET_BUFFER));
    Endpoint::new(config, server, socket, Arc::new(Runtime))
}

pub(crate) async fn dial(link: &Link, trust: &Trust, role: Role) -> Result<Connection, Failure> {
    timeout(DIAL_TIMEOUT, handshake(link, trust, role)).await.map_err(|_| Failure::other("no answer in 5 s"))?
}

async fn handshake(link: &Link, trust: &Trust, role: Role) -> Result<Connection, Failure> {
    let host = link.host();
    let addresses: Vec<_> = tokio::net::lookup_host((host, link.port())).await.map_err(Failure::other)?.collect();
    if addresses.is_empty() {
        return Err(Failure::other("its name has no address"));
    }
    let crypto = QuicClientConfig::try_from(trust.client_config(ALPN).map_err(Failure::other)?);
    let mut config = quinn::ClientConfig::new(Arc::new(crypto.map_err(Failure::other)?));
    config.transport_config(Arc::new(transport_config(if role == Role::Node { LONG_SILENCE } else { SHORT_SILENCE })));

    // `localhost` may be ::1 first, with the relay on 127.0.0.1.
    let attempts = addresses.iter().take(4).map(|&address| {
        let config = config.clone();
        Box::pin(async move {
            let endpoint = client_endpoint(address).map_err(Failure::other)?;
            match endpoint.connect_with(config, address, host).map_err(Failure::other)?.await {
                // Codes 0x100 to 0x1FF are TLS alerts. This answer settles it, whatever the other addresses do.
                Err(quinn::ConnectionError::TransportError(error)) if u64::from(error.code) >> 8 == 1 => {
                    Ok(Err(Failure::Certificate(error.reason)))
                }
                other => other.map(Ok).map_err(Failure::other),
            }
        })
    });
    let session = Session::raw(select_ok(attempts).await?.0?);
    let open = async |stream: Stream| {
        let (mut send, receive) = session.open_bi().await.map_err(Failure::other)?;
        send.write_all(&[stream as u8]).await.map_err(Failure::other)?;
        Ok::<_, Failure>((send, receive))
    };
    let streams = [open(Stream::Control).await?, open(Stream::Pictures).await?];
    Ok(connection(session, streams, Transport::Quic))
}

/// For a relay. With the same `secret` after a restart, it can tell the old connections at once that they are gone.
pub fn lasting_endpoint_config(secret: [u8; 32]) -> EndpointConfig {
    let key = aws_lc_rs::hmac::Key::new(aws_lc_rs::hmac::HMAC_SHA256, &secret);
    let ids =
        aws_lc_rs::hmac::sign(&key, b"connection ids").as_ref().iter().fold(0, |ids, &byte| ids << 8 | u64::from(byte));
    let mut config = EndpointConfig::new(Arc::new(key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(ids)));
    config.min_reset_interval(Duration::from_millis(1));
    config
}

fn client_endpoint(remote: SocketAddr) -> io::Result<Endpoint> {
    let any: SocketAddr =
        if remote.is_ipv4() { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() };
    // The socket has one connection, so the relay's packets need no id to find it.
    let mut config = EndpointConfig::default();
    config.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
    endpoint(UdpSocket::bind(any)?, config, None)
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
            let ((send, mut receive), mut purpose) = (self.session.accept_bi().await.map_err(Problem::lost)?, [0]);
            receive.read_exact(&mut purpose).await.map_err(Problem::lost)?;
            Ok::<_, Problem>((purpose[0], (send, receive)))
        };
        match (accept().await?, accept().await?) {
            ((0, control), (1, pictures)) | ((1, pictures), (0, control)) => {
                Ok(connection(self.session.clone(), [control, pictures], self.transport))
            }
            _ => Err(Problem::violation("the streams are not one for control and one for pictures")),
        }
    }

    pub async fn refuse(self, problem: &Problem) {
        close(&self.session, problem).await;
    }
}

async fn close(session: &Session, problem: &Problem) {
    session.close(problem.close_code().into(), problem.code().as_bytes());
    _ = timeout(FAREWELL, session.closed()).await;
    // The packet that says so leaves from another task, and the process may be about to exit.
    tokio::time::sleep(Duration::from_millis(2)).await;
}

fn connection(session: Session, streams: [(SendStream, RecvStream); 2], transport: Transport) -> Connection {
    let [(control, control_in), (pictures, pictures_in)] = streams;
    _ = control.set_priority(1);
    let sender = Sender::new(false);
    _ = sender.meter().quic.set(quinn::Connection::clone(&session));
    let outbox = sender.clone();
    sender.spawn_writer(async move {
        let pictures = async {
            write(pictures, &outbox, Stream::Pictures).await;
            std::future::pending::<()>().await;
        };
        let control = async {
            let mut stream = write(control, &outbox, Stream::Control).await?;
            stream.finish().ok()?;
            stream.stopped().await.ok()
        };
        tokio::select! {
            biased;
            _ = control => {}
            () = pictures => {}
            () = outbox.overdue() => {}
        }
        // The peer's reason may still be unread, and the reader comes to the end by itself.
        if quinn::Connection::close_reason(&session).is_some() {
            return;
        }
        outbox.shut(Problem::lost("it was closed"), false);
        close(&session, &outbox.closed().await).await;
    });
    let inbox =
        Inbox { streams: [control_in, pictures_in].map(|stream| (stream, Deframer::default())), pictures_ended: false };
    Connection::new(sender, connection::Inbox::Quic(Box::new(inbox)), transport)
}

/// Gives the stream back once the outbox has closed, unless it broke.
async fn write(mut stream: SendStream, outbox: &Sender, which: Stream) -> Option<SendStream> {
    let mut head = BytesMut::new();
    while let Some(message) = outbox.next(which).await {
        let data = append_head(&message, &mut head);
        stream.write_all_chunks(&mut [head.split().freeze(), data]).await.ok()?;
    }
    Some(stream)
}

pub(crate) struct Inbox {
    streams: [(RecvStream, Deframer); 2],
    pictures_ended: bool,
}

impl Inbox {
    pub(crate) async fn receive(&mut self, longest: usize) -> Result<Message, Problem> {
        let [control, pictures] = &mut self.streams;
        loop {
            tokio::select! {
                biased;
                message = read(control, longest) => return message,
                message = read(pictures, longest), if !self.pictures_ended => match message {
                    // The reason comes on the control stream.
                    Err(problem) if problem.code() == code::CONNECTION_LOST => self.pictures_ended = true,
                    message => return message,
                },
            }
        }
    }
}

async fn read((stream, deframer): &mut (RecvStream, Deframer), longest: usize) -> Result<Message, Problem> {
    loop {
        // A peer that floods must not keep the thread from the others.
        consume_budget().await;
        if let Some(message) = deframer.pop_within(longest)? {
            return Ok(message);
        }
        let chunk = stream.read_chunk(usize::MAX, true).await.map_err(Problem::lost)?;
        deframer.push(&chunk.ok_or_else(|| Problem::lost("it was closed"))?.bytes);
    }
}
