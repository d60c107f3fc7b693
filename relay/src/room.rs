//! The shell around one node's [`Hub`]. Each connection's task feeds the hub directly, so a frame crosses no channel.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use framewire_transport::{Claims, Connection, Message, Sender, TokenKey, unix_now};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::{
    Problem, Role, code,
    hub::{Hub, Peer},
};

struct State {
    hub: Hub,
    senders: HashMap<Peer, Sender>,
    viewers_so_far: u64,
    /// When the node's task will next call `tick`.
    alarm: Option<Duration>,
}

pub(crate) struct Room {
    state: Mutex<State>,
    alarm_moved: Notify,
    start: Instant,
}

/// A place in the room, which is given up however its task ends.
struct Seat<'a> {
    room: &'a Room,
    peer: Peer,
    reason: Option<Problem>,
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.room.with(|state, now| {
            state.senders.remove(&self.peer);
            match self.peer {
                Peer::Node => state.hub.node_left(self.reason.take()),
                Peer::Viewer(id) => state.hub.viewer_left(id, now),
            }
        });
    }
}

fn welcome(claims: &Claims) -> Message {
    Message::Welcome { node: claims.node.clone(), expires: claims.expires }
}

impl Room {
    pub(crate) fn new(node: &str) -> Self {
        let state = State { hub: Hub::new(node), senders: HashMap::new(), viewers_so_far: 0, alarm: None };
        Self { state: Mutex::new(state), alarm_moved: Notify::new(), start: Instant::now() }
    }

    /// Acts on the hub, and delivers what that made it say.
    fn with<T>(&self, act: impl FnOnce(&mut State, Duration) -> T) -> T {
        let state = &mut *self.state.lock();
        let result = act(state, self.start.elapsed());
        for (peer, message) in state.hub.take_mail() {
            state.senders.get(&peer).into_iter().for_each(|sender| sender.send(message.clone()));
        }
        let alarm = state.hub.next_tick();
        if std::mem::replace(&mut state.alarm, alarm) != alarm {
            self.alarm_moved.notify_one();
        }
        result
    }

    pub(crate) async fn serve_viewer(
        &self,
        connection: &mut Connection,
        claims: &Claims,
    ) -> Result<Infallible, Problem> {
        connection.sender().send(welcome(claims));
        let id = self.with(|state, now| {
            state.viewers_so_far += 1;
            state.senders.insert(Peer::Viewer(state.viewers_so_far), connection.sender().clone());
            state.hub.viewer_joined(state.viewers_so_far, now);
            state.viewers_so_far
        });
        let _seat = Seat { room: self, peer: Peer::Viewer(id), reason: None };
        loop {
            let message = connection.receive().await?;
            self.with(|state, now| state.hub.on_viewer_message(id, message, now))?;
        }
    }

    pub(crate) async fn serve_node(
        &self,
        connection: &mut Connection,
        claims: &Claims,
        key: &TokenKey,
    ) -> Result<Infallible, Problem> {
        self.with(|state, _| {
            if state.senders.contains_key(&Peer::Node) {
                let hint = "Stop the other one, or make this one a link under another name. One that has crashed is noticed within 12 s.";
                return Err(Problem::new(code::NAME_IN_USE, format!("A node called {} is already connected.", claims.node), hint));
            }
            connection.sender().send(welcome(claims));
            state.senders.insert(Peer::Node, connection.sender().clone());
            state.hub.node_joined();
            Ok(())
        })?;
        let mut seat = Seat { room: self, peer: Peer::Node, reason: None };
        let problem = tokio::select! {
            Err(problem) = self.listen_to_node(connection, claims, key) => problem,
            never = self.keep_time() => match never {},
        };
        seat.reason = Some(problem.clone());
        Err(problem)
    }

    async fn listen_to_node(
        &self,
        connection: &mut Connection,
        claims: &Claims,
        key: &TokenKey,
    ) -> Result<Infallible, Problem> {
        loop {
            match connection.receive().await? {
                Message::LinkRequest { role: Role::Node, .. } => {
                    return Err(Problem::violation("a node asked for a node's link"));
                }
                Message::LinkRequest { role, seconds } => {
                    // A link never outlives the token that asked for it.
                    let lifetime = Duration::from_secs(seconds.min(claims.expires.saturating_sub(unix_now())));
                    let granted = Claims::new(&claims.node, role, "", lifetime);
                    connection.sender().send(Message::LinkGrant {
                        role,
                        token: key.sign(&granted)?,
                        expires: granted.expires,
                    });
                }
                message => self.with(|state, now| state.hub.on_node_message(message, now))?,
            }
        }
    }

    async fn keep_time(&self) -> Infallible {
        loop {
            let alarm = self.state.lock().alarm;
            match alarm {
                Some(alarm) => _ = tokio::time::timeout_at(self.start + alarm, self.alarm_moved.notified()).await,
                None => self.alarm_moved.notified().await,
            }
            self.with(|state, now| state.hub.tick(now));
        }
    }
}
