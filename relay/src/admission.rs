//! Who is let in, and to which node's room.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use framewire_transport::{Claims, Connection, Message, Party, VERSION, unix_now};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

use crate::{Keys, Problem, Role, code, room::Room};

pub(crate) const MOST_CONNECTIONS: usize = 4096;
const TIME_TO_SHOW_TOKEN: Duration = Duration::from_secs(5);

/// By when a connection that begins now must have shown its token.
pub(crate) fn deadline() -> Instant {
    Instant::now() + TIME_TO_SHOW_TOKEN
}

pub(crate) fn silent() -> Problem {
    Problem::new(code::TOKEN_MISSING, "No token was shown within 5 seconds.", "Check the network, and connect again.")
}

pub(crate) struct Admission {
    pub(crate) keys: Keys,
    /// A room lasts as long as someone is in it.
    rooms: Mutex<HashMap<String, Weak<Room>>>,
    /// Every connection holds a receiver, which is how they are counted and waited for.
    stopping: watch::Sender<bool>,
}

impl Admission {
    pub(crate) fn new(keys: Keys) -> Self {
        Self { keys, rooms: Mutex::default(), stopping: watch::Sender::new(false) }
    }

    pub(crate) async fn serve(self: Arc<Self>, mut connection: Connection, deadline: Instant) {
        let mut stopping = self.stopping.subscribe();
        let problem = tokio::select! {
            // What a node said last reaches its viewers before the relay's own farewell.
            biased;
            Err(problem) = self.admit(&mut connection, deadline) => problem,
            _ = stopping.wait_for(|&stopping| stopping) => {
                Problem::new(code::RELAY_STOPPING, "The relay has stopped.", "The picture returns when it is started again.")
            }
        };
        tracing::debug!(transport = ?connection.transport(), code = problem.code(), "closed: {problem}");
        connection.sender().close(problem);
        connection.sender().finished().await;
    }

    pub(crate) fn begin_stopping(&self) {
        self.stopping.send_replace(true);
    }

    pub(crate) async fn stop(&self) {
        self.begin_stopping();
        self.stopping.closed().await;
    }

    /// Serves the connection until it ends.
    async fn admit(&self, connection: &mut Connection, deadline: Instant) -> Result<std::convert::Infallible, Problem> {
        if self.stopping.receiver_count() > MOST_CONNECTIONS {
            return Err(Problem::new(code::RELAY_FULL, "The relay has too many connections.", "Try again later."));
        }
        let (claims, role) = self.check(timeout_at(deadline, connection.receive()).await.map_err(|_| silent())??)?;
        tracing::info!(node = claims.node, ?role, holder = ?claims.holder, transport = ?connection.transport(), "admitted");
        let room = self.room(&claims.node);
        if role == Role::Node {
            connection.expect(Party::Node);
            room.serve_node(connection, &claims, &self.keys.token).await
        } else {
            connection.expect(Party::Viewer);
            room.serve_viewer(connection, &claims).await
        }
    }

    fn check(&self, first: Message) -> Result<(Claims, Role), Problem> {
        match first {
            Message::Hello { version: VERSION, role, node, token } => {
                Ok((self.keys.token.admit(&token, &node, role, unix_now())?, role))
            }
            Message::Hello { version, .. } => {
                let message = format!("This relay speaks framewire/{VERSION}, not framewire/{version}.");
                Err(Problem::new(code::VERSION_UNSUPPORTED, message, "Update the older of the two."))
            }
            other => {
                let message = format!("{} came before any token.", other.name());
                Err(Problem::new(code::TOKEN_INVALID, message, "Send Hello first."))
            }
        }
    }

    fn room(&self, node: &str) -> Arc<Room> {
        let mut rooms = self.rooms.lock();
        rooms.get(node).and_then(Weak::upgrade).unwrap_or_else(|| {
            let room = Arc::new(Room::new(node));
            rooms.retain(|_, room| room.strong_count() > 0);
            rooms.insert(node.into(), Arc::downgrade(&room));
            room
        })
    }
}
