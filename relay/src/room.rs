//! The shell around one node's [`Hub`]. Each connection's task feeds the hub directly, so a frame crosses no channel.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use framewire_transport::{HEARTBEAT, Sender};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::{
    Problem,
    audit::{Audit, Event, Subject},
    code,
    hub::{Hub, Peer, ViewerId},
};

/// A node that has missed two heartbeats loses its name to another that asks for it.
const DEAD: Duration = HEARTBEAT.saturating_mul(2).saturating_add(Duration::from_millis(500));
const LOOK_AGAIN: Duration = Duration::from_millis(50);

struct State {
    hub: Hub,
    senders: HashMap<Peer, Sender>,
    subjects: HashMap<ViewerId, Subject>,
    /// When the node's task will next call `tick`.
    alarm: Option<Duration>,
}

pub(crate) struct Room {
    pub(crate) name: String,
    state: Mutex<State>,
    audit: Arc<Audit>,
    alarm_moved: Notify,
    start: Instant,
}

impl Room {
    pub(crate) fn new(name: &str, hub: Hub, audit: Arc<Audit>) -> Self {
        let state = Mutex::new(State { hub, senders: HashMap::new(), subjects: HashMap::new(), alarm: None });
        Self { name: name.into(), state, audit, alarm_moved: Notify::new(), start: Instant::now() }
    }

    /// Acts on the hub, and delivers what that made it say.
    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut Hub, Duration) -> T) -> T {
        let state = &mut *self.state.lock();
        let result = act(&mut state.hub, self.start.elapsed());
        for (id, note) in state.hub.take_notes() {
            state.subjects.get(&id).into_iter().for_each(|subject| self.audit.add_note(subject, note.clone()));
        }
        for (peer, message) in state.hub.take_mail() {
            if let Some(sender) = state.senders.get(&peer) {
                sender.send(message);
            }
        }
        if state.hub.next_tick().is_some_and(|next| state.alarm.is_none_or(|alarm| next < alarm)) {
            state.alarm = state.hub.next_tick();
            self.alarm_moved.notify_one();
        }
        result
    }

    /// From now on, `sender` gets the peer's mail.
    pub(crate) fn connect(&self, peer: Peer, sender: &Sender) {
        self.state.lock().senders.insert(peer, sender.clone());
    }

    pub(crate) fn disconnect(&self, peer: Peer) {
        self.state.lock().senders.remove(&peer);
    }

    /// From now on, what a viewer does goes on record.
    pub(crate) fn sign_in(&self, subject: Subject) {
        self.audit.add(Event::Joined, &subject, "");
        self.state.lock().subjects.insert(subject.connection, subject);
    }

    pub(crate) fn sign_out(&self, id: ViewerId, reason: &Problem) {
        let subject = self.state.lock().subjects.remove(&id);
        subject.iter().for_each(|subject| self.audit.add(Event::Left, subject, reason.code()));
    }

    pub(crate) fn name_in_use(&self) -> Problem {
        let hint = "Stop the other one, or make this one a link under another name.";
        Problem::new(code::NAME_IN_USE, format!("A node called {} is already connected.", self.name), hint)
    }

    /// Waits until it is plain whether the node that has this name lives. If it does not, it is disconnected.
    pub(crate) async fn claim_name(&self) -> Result<(), Problem> {
        let asked_at = self.start.elapsed();
        loop {
            {
                let state = self.state.lock();
                match state.hub.node_heard_at().zip(state.senders.get(&Peer::Node)) {
                    None => return Ok(()),
                    Some((heard_at, _)) if heard_at > asked_at => return Err(self.name_in_use()),
                    Some((heard_at, node)) if self.start.elapsed() - heard_at >= DEAD => {
                        node.close(Problem::lost("another node has taken its name"));
                    }
                    Some(_) => {}
                }
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// Ends once a viewer has stopped taking its updates.
    pub(crate) async fn check_reading(&self, id: ViewerId) -> Result<Infallible, Problem> {
        loop {
            tokio::time::sleep(self.with(|hub, now| hub.check_reading(id, now))?).await;
        }
    }

    /// Runs the hub's timers, until one of them ends the node.
    pub(crate) async fn keep_time(&self) -> Problem {
        loop {
            let alarm = {
                let state = &mut *self.state.lock();
                state.alarm = state.hub.next_tick();
                state.alarm
            };
            match alarm {
                Some(alarm) => _ = tokio::time::timeout_at(self.start + alarm, self.alarm_moved.notified()).await,
                None => self.alarm_moved.notified().await,
            }
            if let Err(problem) = self.with(Hub::tick) {
                return problem;
            }
        }
    }
}
