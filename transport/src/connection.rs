//! One connection, whatever carries it.

use std::{fmt, time::Duration};

use bytes::{Bytes, BytesMut};
use framewire_protocol::{
    Link, MAX_MESSAGE_LENGTH, Message, PresetName, Problem, RelayAddress, Role, Route, Stream, VERSION, code,
};
use futures_util::{Sink, StreamExt, stream::BoxStream};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::watch,
};
use web_transport_quinn::{RecvStream, SendStream, Session};

use crate::{
    Sender, quic_streams,
    websocket::{self, Frame, Side},
};

const WELCOME_TIMEOUT: Duration = Duration::from_secs(10);
/// A Hello with each of its texts at its longest fits.
const MAX_UNAUTHENTICATED_LENGTH: usize = 33 << 10;
/// Between relays, a message may have another of the longest inside it.
const MAX_PEER_LENGTH: usize = MAX_MESSAGE_LENGTH + 1024;
const STREAM_READ_LENGTH: usize = 32 << 10;
const PICTURE_WINDOW: u32 = 8 << 20;
const UPLOAD_WINDOW: u32 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Quic,
    WebTransport,
    WebSocket,
    Memory,
}

impl Transport {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Quic, Self::WebTransport, Self::WebSocket].into_iter().find(|transport| transport.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Quic => "QUIC",
            Self::WebTransport => "WebTransport",
            Self::WebSocket => "WebSocket",
            Self::Memory => "memory",
        }
    }
}

/// The fields of the last `Message::Relays`.
#[derive(Clone, Debug, Default)]
pub(crate) struct OtherRelays {
    pub(crate) relays: Vec<RelayAddress>,
    pub(crate) is_draining: bool,
}

enum Inbox {
    Quic(Box<quic_streams::Inbox>),
    WebSocket(websocket::Inbox),
    /// The peer's outbox.
    Memory(Sender),
}

/// A connection to a peer, which closes when dropped.
pub struct Connection {
    sender: Sender,
    inbox: Inbox,
    transport: Transport,
    peer: Option<Route>,
    id: u64,
    /// If set, `Message::Relays` goes here and not to the caller.
    other_relays: Option<watch::Sender<OtherRelays>>,
}

impl Connection {
    fn new(sender: Sender, inbox: Inbox, transport: Transport) -> Self {
        Self { sender, inbox, transport, peer: None, id: 0, other_relays: None }
    }

    pub(crate) fn quic(session: Session, streams: [(SendStream, RecvStream); 2], transport: Transport) -> Self {
        let (sender, inbox) = quic_streams::start(session, streams);
        Self::new(sender, Inbox::Quic(Box::new(inbox)), transport)
    }

    /// `incoming` yields the socket's binary messages, an empty one for a ping or a pong, and `None` for anything else.
    pub fn websocket(
        outgoing: impl Sink<Frame, Error: Send> + Send + 'static,
        incoming: BoxStream<'static, Option<Bytes>>,
        side: Side,
    ) -> Self {
        let (sender, inbox) = websocket::start(outgoing, incoming, side);
        Self::new(sender, Inbox::WebSocket(inbox), Transport::WebSocket)
    }

    /// Over a local byte stream, such as a Unix socket.
    pub fn stream(stream: impl AsyncRead + AsyncWrite + Send + 'static, side: Side) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        let outgoing = futures_util::sink::unfold(writer, async |mut writer, frame| {
            match frame {
                Frame::Data(bytes) => writer.write_all(&bytes).await?,
                Frame::Ping => {}
                Frame::Close { .. } => writer.shutdown().await?,
            }
            std::io::Result::Ok(writer)
        });
        let incoming = futures_util::stream::unfold((reader, BytesMut::new()), async |(mut reader, mut buffer)| {
            buffer.reserve(STREAM_READ_LENGTH);
            reader.read_buf(&mut buffer).await.ok().filter(|&length| length > 0)?;
            Some((Some(buffer.split().freeze()), (reader, buffer)))
        });
        Self::websocket(outgoing, incoming.fuse().boxed(), side)
    }

    /// The two ends of a connection within this process. Its messages are handed over as they are.
    pub fn pair() -> (Self, Self) {
        let a = Sender::for_one_stream();
        let b = Sender::for_one_stream();
        let end =
            |ours: &Sender, theirs: &Sender| Self::new(ours.clone(), Inbox::Memory(theirs.clone()), Transport::Memory);
        (end(&a, &b), end(&b, &a))
    }

    /// For an end in memory that stands for a connection which another relay has.
    pub fn with_transport(mut self, transport: Transport) -> Self {
        self.transport = transport;
        self
    }

    pub(crate) fn watch_other_relays(&mut self) -> watch::Receiver<OtherRelays> {
        self.other_relays.insert(watch::Sender::default()).subscribe()
    }

    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// The id that the relay assigned, after `join`.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    /// From now on, a message that `peer` may not send ends the connection.
    pub fn expect(&mut self, peer: Route) {
        self.peer = Some(peer);
        if peer == Route::Peer {
            self.sender.raise_limits_for_peer();
        }
        if peer != Route::Viewer {
            self.set_receive_window(PICTURE_WINDOW);
        }
        if let Inbox::Quic(inbox) = &mut self.inbox {
            inbox.expect(peer);
        }
    }

    /// Lets a viewer send at the rate of a file transfer.
    pub fn expect_uploads(&self) {
        self.set_receive_window(UPLOAD_WINDOW);
    }

    fn set_receive_window(&self, bytes: u32) {
        if let Some(connection) = self.sender.meter().quic.get() {
            connection.set_receive_window(bytes.into());
        }
    }

    /// Authenticates with the link's token. `highest` asks for a lower preset than the token allows.
    pub async fn join(mut self, link: &Link, role: Role, highest: Option<PresetName>) -> Result<Self, Problem> {
        self.sender.send(Message::Hello {
            version: VERSION,
            role,
            node: link.node().into(),
            token: link.token().into(),
            preset: highest.map_or("", PresetName::as_str).into(),
            name: link.option(if role == Role::Node { "label" } else { "name" }).unwrap_or_default().into(),
        });
        self.expect(if role == Role::Node { Route::ToNode } else { Route::ToViewer });
        match tokio::time::timeout(WELCOME_TIMEOUT, self.receive()).await {
            Ok(Ok(Message::Welcome { id, .. })) => {
                self.id = id;
                Ok(self)
            }
            Ok(Ok(other)) => Err(Problem::violation(format_args!("{} came before Welcome", other.name()))),
            Ok(Err(problem)) => Err(problem),
            Err(_) => Err(Problem::lost("the relay did not answer")),
        }
    }

    /// The next message, or why there will be no more. Nothing is lost if it is cancelled.
    pub async fn receive(&mut self) -> Result<Message, Problem> {
        loop {
            match (self.next_message().await?, &self.other_relays) {
                (Message::Relays { relays, is_draining }, Some(watcher)) => {
                    watcher.send_replace(OtherRelays { relays, is_draining });
                }
                (message, _) => return Ok(message),
            }
        }
    }

    async fn next_message(&mut self) -> Result<Message, Problem> {
        let max_length = match self.peer {
            None => MAX_UNAUTHENTICATED_LENGTH,
            Some(Route::Peer) => MAX_PEER_LENGTH,
            Some(_) => MAX_MESSAGE_LENGTH,
        };
        let incoming = async {
            match &mut self.inbox {
                Inbox::Quic(inbox) => inbox.receive(max_length).await,
                Inbox::WebSocket(inbox) => inbox.receive(max_length).await,
                Inbox::Memory(peer) => peer.next(Stream::Control).await.ok_or_else(|| Problem::lost("it was closed")),
            }
        };
        let result = tokio::select! {
            biased;
            problem = self.sender.closed() => Err(problem),
            result = incoming => result,
        };
        let problem = match result {
            Ok(message) if self.peer.is_some_and(|peer| !message.may_come_from(peer)) => {
                Problem::violation(format_args!("{} was sent the wrong way", message.name()))
            }
            // A QUIC inbox keeps these to itself where they apply. Passed on, they would act on another connection.
            Ok(message @ (Message::Shard { .. } | Message::BlockMarker { .. } | Message::BlockAck { .. })) => {
                Problem::violation(format_args!("{} was sent where no blocks are", message.name()))
            }
            Ok(Message::Problem { problem, fatal: true }) => {
                self.sender.shut_down(problem.clone(), false);
                problem
            }
            Ok(message) => return Ok(message),
            Err(problem) => problem,
        };
        let is_relay = !matches!(self.peer, Some(Route::ToNode | Route::ToViewer));
        self.sender.shut_down(problem.clone(), is_relay && problem.code() == code::PROTOCOL_VIOLATION);
        Err(problem)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sender.shut_down(Problem::lost("it was closed"), false);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("transport", &self.transport).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use framewire_protocol::Shard;

    use super::*;

    #[tokio::test]
    async fn no_message_of_error_correction_is_passed_on() {
        let shard = Shard { block: 0, length: 1, index: 0, follows_block: false, data: Bytes::from_static(b"a") };
        for (peer, message) in [
            (Route::Node, Message::Shard { shard }),
            (Route::Node, Message::BlockMarker { block: 0 }),
            (Route::Viewer, Message::BlockAck { delivered: 0, block: 0, missing: 0 }),
        ] {
            let (mut ours, theirs) = Connection::pair();
            ours.expect(peer);
            theirs.sender().send(message);
            assert_eq!(ours.receive().await.unwrap_err().code(), code::PROTOCOL_VIOLATION);
        }
    }
}
