//! Serves a viewer whose node is connected to another relay. That relay checks, limits, meters and audits the viewer.

use std::{
    collections::HashMap,
    convert::Infallible,
    net::IpAddr,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use framewire_protocol::{Message, Route, Stream};
use framewire_transport::{Connection, Sender, Traffic};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};

use super::{
    Cluster,
    cache::{ReceivedMessages, encode},
    store::Member,
};
use crate::{Problem, Role, code};

/// While more than this waits to go to the home relay, no viewer's messages are read.
const MAX_WAITING_BYTES: usize = 1 << 20;
const POLL_PERIOD: Duration = Duration::from_millis(5);
const MOVE_TIMEOUT: Duration = Duration::from_millis(700);

struct Viewer {
    sender: Sender,
    unacked_updates: AtomicUsize,
    welcomed: Notify,
}

/// The connection to a home relay for one node's viewers. It ends with the last of them.
#[derive(Default)]
struct Tunnel {
    sender: OnceCell<Result<Sender, Problem>>,
    viewers: Mutex<HashMap<u64, Arc<Viewer>>>,
    is_closed: Mutex<bool>,
}

impl Tunnel {
    fn close(&self) {
        *self.is_closed.lock() = true;
        for viewer in self.viewers.lock().values() {
            viewer.sender.close(Problem::moved());
        }
    }

    fn viewer(&self, id: u64) -> Option<Arc<Viewer>> {
        self.viewers.lock().get(&id).cloned()
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        if let Some(Ok(sender)) = self.sender.get() {
            sender.finish();
        }
    }
}

/// By the node's name and the home relay's id.
#[derive(Default)]
pub(crate) struct Tunnels {
    open: Mutex<HashMap<(String, String), Weak<Tunnel>>>,
    last_viewer: AtomicU64,
}

impl Tunnels {
    fn get(&self, node: &str, home: &str) -> Arc<Tunnel> {
        let mut open = self.open.lock();
        let key = (node.to_owned(), home.to_owned());
        if let Some(tunnel) = open.get(&key).and_then(Weak::upgrade).filter(|tunnel| !*tunnel.is_closed.lock()) {
            return tunnel;
        }
        let tunnel = Arc::default();
        open.retain(|_, tunnel| tunnel.strong_count() > 0);
        open.insert(key, Arc::downgrade(&tunnel));
        tunnel
    }

    /// Has the viewers connect again whose node and home relay `select` picks.
    pub(crate) fn close_where(&self, select: impl Fn(&str, &str) -> bool) {
        for (_, tunnel) in self.open.lock().extract_if(|(node, home), _| select(node, home)) {
            tunnel.upgrade().inspect(|tunnel| tunnel.close());
        }
    }

    pub(crate) fn viewers(&self) -> usize {
        self.open.lock().values().filter_map(Weak::upgrade).map(|tunnel| tunnel.viewers.lock().len()).sum()
    }
}

/// Passes the home relay's messages to the viewers.
async fn deliver(mut home: Connection, weak: Weak<Tunnel>) {
    let mut received = <[ReceivedMessages; 2]>::default();
    while let Ok(message) = home.receive().await
        && let Some(tunnel) = weak.upgrade()
    {
        match message {
            Message::TunnelDown { viewer, is_low_priority, frame, number, oldest } => {
                let Ok(message) = received[usize::from(is_low_priority)].unwrap(&frame, number, oldest) else { break };
                let Some((viewer, message)) = tunnel.viewer(viewer).zip(message) else { continue };
                let is_welcome = matches!(message, Message::Welcome { .. });
                if matches!(&message, Message::Update { update } if update.is_last_part() && !update.is_discard()) {
                    viewer.unacked_updates.fetch_add(1, Relaxed);
                }
                viewer.sender.send(message);
                if is_welcome {
                    viewer.welcomed.notify_one();
                }
            }
            Message::TunnelClose { viewer, problem } => {
                // It is not the viewer's own relay that stops.
                let problem = if problem.code() == code::RELAY_STOPPING { Problem::moved() } else { problem };
                tunnel.viewer(viewer).inspect(|viewer| viewer.sender.close(problem));
            }
            _ => {}
        }
    }
    weak.upgrade().inspect(|tunnel| tunnel.close());
}

/// Tells the home relay when the viewer's task ends, even by cancellation.
struct Attachment {
    tunnel: Arc<Tunnel>,
    id: u64,
    viewer: Arc<Viewer>,
    /// Whether it was the viewer or its network that ended the connection.
    has_left: bool,
}

impl Attachment {
    fn send(&self, home: &Sender, message: Option<&Message>) {
        let Traffic { sent, received } = self.viewer.sender.traffic();
        let is_low_priority = message.is_some_and(|message| message.stream() == Stream::Pictures);
        let frame = message.map_or(Bytes::new(), encode);
        home.send(Message::TunnelUp { viewer: self.id, is_low_priority, frame, sent, received });
    }

    async fn forward(&self, connection: &mut Connection, home: &Sender) -> Result<Infallible, Problem> {
        loop {
            let message = connection.receive().await?;
            if let Message::Ack { count, .. } = message {
                // An ack of what has not left would get the viewer ever more, which this relay would have to keep.
                let unsent = self.viewer.sender.updates_waiting();
                if count as usize > self.viewer.unacked_updates.load(Relaxed).saturating_sub(unsent) {
                    return Err(Problem::violation("it acked what was never sent"));
                }
                self.viewer.unacked_updates.fetch_sub(count as usize, Relaxed);
            }
            while home.bytes_waiting() > MAX_WAITING_BYTES && !*self.tunnel.is_closed.lock() {
                tokio::time::sleep(POLL_PERIOD).await;
            }
            self.send(home, Some(&message));
        }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.tunnel.viewers.lock().remove(&self.id);
        if let Some(Ok(home)) = self.tunnel.sender.get() {
            self.send(home, (!self.has_left).then_some(&Message::Move {}));
            home.send(Message::TunnelClose { viewer: self.id, problem: Problem::lost("it was closed") });
        }
    }
}

impl Cluster {
    /// Serves the viewer until its connection ends. Its token has been checked, and `hello` is its first message.
    pub(crate) async fn tunnel(
        &self,
        home: &Member,
        connection: &mut Connection,
        hello: Message,
        address: Option<IpAddr>,
    ) -> Problem {
        let Message::Hello { node, role, .. } = &hello else { return Problem::violation("it sent no Hello") };
        let tunnel = self.tunnels.get(node, &home.id);
        let id = self.tunnels.last_viewer.fetch_add(1, Relaxed);
        let sender = connection.sender().clone();
        let viewer = Arc::new(Viewer { sender: sender.clone(), unacked_updates: 0.into(), welcomed: Notify::new() });
        tunnel.viewers.lock().insert(id, viewer.clone());
        let mut attachment = Attachment { tunnel: tunnel.clone(), id, viewer: viewer.clone(), has_left: false };

        let dial = async || {
            let home = self.dialer.dial(home, node).await?;
            let sender = home.sender().clone();
            tokio::spawn(deliver(home, Arc::downgrade(&tunnel)));
            Ok(sender)
        };
        let home = match tunnel.sender.get_or_init(dial).await {
            _ if *tunnel.is_closed.lock() => return Problem::moved(),
            Ok(home) => home,
            Err(problem) => {
                // A relay that drains refuses connections, and its node is about to have another home.
                let deadline = Instant::now() + MOVE_TIMEOUT;
                while Instant::now() < deadline {
                    tokio::time::sleep(POLL_PERIOD).await;
                    if *tunnel.is_closed.lock() {
                        return Problem::moved();
                    }
                }
                tracing::info!("the viewers of {node} cannot be served: {problem}");
                self.tunnels.open.lock().remove(&(node.clone(), home.id.clone()));
                let message = format!("{node} is connected to another relay, which this one cannot reach.");
                return Problem::new(code::RELAY_UNREACHABLE, message, "The picture returns by itself.");
            }
        };
        let address = address.map(|address| address.to_string()).unwrap_or_default();
        home.send(Message::TunnelOpen { viewer: id, address, transport: connection.transport().name().into() });
        attachment.send(home, Some(&hello));
        connection.expect(Route::Viewer);
        if *role == Role::Controller {
            connection.expect_uploads();
        }
        let problem = tokio::select! {
            Err(problem) = attachment.forward(connection, home) => problem,
            never = async { viewer.welcomed.notified().await; self.announce(&sender, id).await } => match never {},
        };
        attachment.has_left = problem.code() != code::MOVED;
        problem
    }
}
