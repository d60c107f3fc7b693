//! Holds a node's place at a relay while the node itself runs in another process, or not at all.
//!
//! The proxy has the token, issues the links, and serves channels of its own. A node that is attached to it is not
//! trusted with any of that. Each attachment is a new connection to the relay, which then tells the node of its viewers
//! as after any reconnection.

mod session;

use std::{io, sync::Arc, time::Duration};

use framewire_protocol::{Message, Route};
use framewire_transport::{Connection, websocket::Side};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
};

pub use self::session::ProxyEvent;
use self::session::{Command, Session};
use super::{
    channel::{ChannelSet, NodeChannel},
    dial::{failover, join},
    links::{LinkRenewer, Links},
    options::NodeOptions,
    roster::Roster,
    series::SeriesSet,
};
use crate::{Link, Participant, Problem};

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const RELAY_TIMEOUT: Duration = Duration::from_secs(10);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// Clones share one place. It is given up with the last of them.
#[derive(Clone, Debug)]
pub struct Proxy {
    commands: mpsc::UnboundedSender<Command>,
    channels: Arc<[NodeChannel]>,
    roster: Arc<Roster>,
}

impl Proxy {
    /// Of `options`, those about the relay, the links, `allow` and `channels` apply. Viewers are told `absence` until a
    /// node is attached.
    pub async fn start(
        link: Link,
        options: NodeOptions,
        absence: Problem,
    ) -> Result<(Self, mpsc::UnboundedReceiver<ProxyEvent>), Problem> {
        let roster = Arc::<Roster>::default();
        let channel_set = ChannelSet::new(&options.channels, roster.clone())?;
        let mut links = LinkRenewer::new(link, SeriesSet::open(&options)?, &options);
        links.schedule_links(None);
        let failover = failover(&options);
        let connection =
            if options.waits_for_relay { None } else { Some(join(&links.own, &options, &failover).await?) };
        let (commands, inbox) = mpsc::unbounded_channel();
        let (event_sender, events) = mpsc::unbounded_channel();
        let proxy = Self { commands, channels: channel_set.handles().into(), roster: roster.clone() };
        tokio::spawn(
            Session::new(options, failover, links, channel_set, roster, absence, event_sender).run(connection, inbox),
        );
        Ok((proxy, events))
    }

    /// Has a node that is started with these options and the returned link connect to a proxy, through the streams that
    /// `connect` makes.
    pub fn configure_node<S: AsyncRead + AsyncWrite + Send + 'static>(
        options: &mut NodeOptions,
        connect: impl Fn() -> io::Result<S> + Send + Sync + 'static,
    ) -> Result<Link, Problem> {
        // A connection without its other end fails as a lost one does, and is tried again.
        let connect =
            move || connect().map_or_else(|_| Connection::pair().0, |stream| Connection::stream(stream, Side::Client));
        options.local_relay = Some(Box::new(connect));
        options.waits_for_relay = true;
        options.defers_encoders = true;
        Link::new("http://proxy.invalid", "node", "none", None)
    }

    /// In the order of `NodeOptions::channels`.
    pub fn channels(&self) -> &[NodeChannel] {
        &self.channels
    }

    /// Whether the viewer with this id is connected.
    pub fn has_viewer(&self, id: u64) -> bool {
        self.roster.participant(id).is_some()
    }

    /// The holder that a viewer's token names, if it names one.
    pub fn holder_of(&self, viewer: &Participant) -> Option<String> {
        self.roster.holder_of(viewer.id)
    }

    /// Passes the viewers on to the node at the other end of `stream`, in place of any earlier one.
    pub async fn attach(&self, stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Result<(), Problem> {
        let mut node = Connection::stream(stream, Side::Relay);
        let Ok(Ok(Message::Hello { .. })) = tokio::time::timeout(HELLO_TIMEOUT, node.receive()).await else {
            return Err(Problem::violation("the node sent no Hello"));
        };
        node.expect(Route::Node);
        _ = self.commands.send(Command::Attach(Box::new(node)));
        Ok(())
    }

    /// Disconnects any attached node, and tells viewers why there is no picture.
    pub fn detach(&self, absence: Problem) {
        _ = self.commands.send(Command::Detach(absence));
    }

    /// Writes an entry about the node itself to the audit log, under the first channel. It waits for a connection.
    pub fn audit(&self, action: &'static str, detail: String) {
        _ = self.commands.send(Command::Audit(action, detail));
    }

    /// Fails unless the relay is connected, or will be in a moment.
    pub async fn await_relay(&self) -> Result<(), Problem> {
        let (reply, answer) = oneshot::channel();
        _ = self.commands.send(Command::AwaitRelay(reply));
        let answer = tokio::time::timeout(RELAY_TIMEOUT, answer).await.ok().and_then(Result::ok);
        answer.ok_or_else(|| Problem::lost("the relay cannot be reached"))
    }

    /// Issues new links. The earlier ones stay valid.
    pub async fn links(&self, lifetime: Duration) -> Result<Links, Problem> {
        let (reply, answer) = oneshot::channel();
        _ = self.commands.send(Command::Links(lifetime, reply));
        let links = tokio::time::timeout(RELAY_TIMEOUT, answer).await.ok().and_then(Result::ok);
        links.ok_or_else(|| Problem::lost("the relay has not issued the links"))
    }

    /// Leaves the relay, and with `ends_links`, has it refuse the links from now on.
    pub async fn stop(&self, reason: Problem, ends_links: bool) {
        _ = self.commands.send(Command::Stop { reason, ends_links });
        _ = tokio::time::timeout(STOP_TIMEOUT, self.commands.closed()).await;
    }
}
