//! One connection, whatever carries it.

use std::{fmt, time::Duration};

use crate::{
    LONGEST_MESSAGE, Link, Message, Party, PresetName, Problem, Role, Sender, VERSION, code, message::Stream, quic,
    websocket,
};

const WELCOME_TIMEOUT: Duration = Duration::from_secs(10);
/// A Hello with each of its texts at its longest fits.
const LONGEST_FROM_STRANGER: usize = 33 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Quic,
    WebTransport,
    WebSocket,
    Memory,
}

impl Transport {
    pub fn name(self) -> &'static str {
        ["QUIC", "WebTransport", "WebSocket", "memory"][self as usize]
    }
}

pub(crate) enum Inbox {
    Quic(Box<quic::Inbox>),
    WebSocket(websocket::Inbox),
    /// The peer's outbox.
    Memory(Sender),
}

/// Dropping it closes it.
pub struct Connection {
    sender: Sender,
    inbox: Inbox,
    transport: Transport,
    peer: Option<Party>,
    id: u64,
}

impl Connection {
    pub(crate) fn new(sender: Sender, inbox: Inbox, transport: Transport) -> Self {
        Self { sender, inbox, transport, peer: None, id: 0 }
    }

    /// The two ends of a connection within this process. Its messages are handed over as they are.
    pub fn pair() -> (Self, Self) {
        let (a, b) = (Sender::new(true), Sender::new(true));
        let end =
            |ours: &Sender, theirs: &Sender| Self::new(ours.clone(), Inbox::Memory(theirs.clone()), Transport::Memory);
        (end(&a, &b), end(&b, &a))
    }

    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// The relay's number for it, once it has joined.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn sender(&self) -> &Sender {
        &self.sender
    }

    /// From now on, a message that `peer` may not send ends the connection.
    pub fn expect(&mut self, peer: Party) {
        self.peer = Some(peer);
        if peer != Party::Viewer {
            self.sender.meter().quic.get().into_iter().for_each(quic::make_room_for_pictures);
        }
    }

    /// Shows the link's token to the relay, and waits to be let in. `highest` asks for less than the token allows.
    pub async fn join(mut self, link: &Link, role: Role, highest: Option<PresetName>) -> Result<Self, Problem> {
        self.expect(if role == Role::Node { Party::ToNode } else { Party::ToViewer });
        self.sender.send(Message::Hello {
            version: VERSION,
            role,
            node: link.node().into(),
            token: link.token().into(),
            preset: highest.map_or("", PresetName::as_str).into(),
            name: link.option(if role == Role::Node { "label" } else { "name" }).unwrap_or_default().into(),
        });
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
        let longest = if self.peer.is_some() { LONGEST_MESSAGE } else { LONGEST_FROM_STRANGER };
        let incoming = async {
            match &mut self.inbox {
                Inbox::Quic(inbox) => inbox.receive(longest).await,
                Inbox::WebSocket(inbox) => inbox.receive(longest).await,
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
            Ok(Message::Problem { problem, fatal: true }) => {
                self.sender.shut(problem.clone(), false);
                problem
            }
            Ok(message) => return Ok(message),
            Err(problem) => problem,
        };
        let is_relay = !matches!(self.peer, Some(Party::ToNode | Party::ToViewer));
        self.sender.shut(problem.clone(), is_relay && problem.code() == code::PROTOCOL_VIOLATION);
        Err(problem)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sender.shut(Problem::lost("it was closed"), false);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("transport", &self.transport).finish_non_exhaustive()
    }
}
