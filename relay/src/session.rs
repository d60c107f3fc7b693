//! Connects one node's [`Router`] to I/O. Each connection's task calls the router directly, so a frame crosses no
//! queue.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use framewire_protocol::HEARTBEAT_PERIOD;
use framewire_router::{Peer, RECORDER, Router, ViewerId};
use framewire_transport::Sender;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::{
    Problem,
    audit::{AuditLog, Event, Subject},
    code,
    recorder_queue::RecorderQueue,
};

/// A node that has missed two heartbeats loses its name to another that asks for it.
const NODE_TIMEOUT: Duration = HEARTBEAT_PERIOD.saturating_mul(2).saturating_add(Duration::from_millis(500));
const NAME_POLL_PERIOD: Duration = Duration::from_millis(50);

struct State {
    router: Router,
    senders: HashMap<Peer, Sender>,
    subjects: HashMap<ViewerId, Subject>,
    /// When the node's task will next call `tick`.
    next_tick_at: Option<Duration>,
}

/// One node and its viewers. It exists while any of them is connected.
pub(crate) struct NodeSession {
    /// The node's name.
    pub(crate) name: String,
    pub(crate) recorder_queue: RecorderQueue,
    state: Mutex<State>,
    audit: Arc<AuditLog>,
    tick_rescheduled: Notify,
    start: Instant,
}

impl NodeSession {
    pub(crate) fn new(name: &str, router: Router, audit: Arc<AuditLog>) -> Self {
        let state = Mutex::new(State { router, senders: HashMap::new(), subjects: HashMap::new(), next_tick_at: None });
        Self {
            name: name.into(),
            recorder_queue: RecorderQueue::default(),
            state,
            audit,
            tick_rescheduled: Notify::new(),
            start: Instant::now(),
        }
    }

    /// Calls `act` with the router and its clock, then delivers the resulting messages and audit events.
    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut Router, Duration) -> T) -> T {
        let state = &mut *self.state.lock();
        let result = act(&mut state.router, self.start.elapsed());
        for (id, event) in state.router.drain_audit_events() {
            if let Some(subject) = state.subjects.get(&id) {
                self.audit.add_router_event(subject, event);
            }
        }
        for (peer, message) in state.router.drain_messages() {
            if peer == Peer::Viewer(RECORDER) {
                // Dropping messages would damage the recording, so their source is stopped instead.
                if !self.recorder_queue.push(message)
                    && let Some(node) = state.senders.get(&Peer::Node)
                {
                    node.close(Problem::lost("it sent faster than it could be recorded"));
                }
            } else if let Some(sender) = state.senders.get(&peer) {
                sender.send(message);
            }
        }
        if state
            .router
            .next_tick()
            .is_some_and(|next| state.next_tick_at.is_none_or(|next_tick_at| next < next_tick_at))
        {
            state.next_tick_at = state.router.next_tick();
            self.tick_rescheduled.notify_one();
        }
        result
    }

    /// From now on, the router's messages for `peer` go to `sender`.
    pub(crate) fn connect(&self, peer: Peer, sender: &Sender) {
        self.state.lock().senders.insert(peer, sender.clone());
    }

    pub(crate) fn disconnect(&self, peer: Peer) {
        self.state.lock().senders.remove(&peer);
    }

    /// Logs that a viewer has joined. From now on, its actions are logged too.
    pub(crate) fn start_auditing(&self, subject: Subject) {
        self.audit.add(Event::Joined, &subject, "");
        self.state.lock().subjects.insert(subject.connection, subject);
    }

    /// The node's own audit entries name no viewer, and get this subject.
    pub(crate) fn audit_node_as(&self, subject: Subject) {
        self.state.lock().subjects.insert(0, subject);
    }

    pub(crate) fn stop_auditing(&self, id: ViewerId, reason: &Problem) {
        let subject = self.state.lock().subjects.remove(&id);
        if let Some(subject) = subject {
            self.audit.add(Event::Left, &subject, reason.code());
        }
    }

    pub(crate) fn name_in_use(&self) -> Problem {
        let hint = "Stop the other one, or make this one a link under another name.";
        Problem::new(code::NAME_IN_USE, format!("A node called {} is already connected.", self.name), hint)
    }

    /// Waits until it is known whether the connected node of this name is alive. Fails if so, and disconnects it if
    /// not.
    pub(crate) async fn claim_name(&self) -> Result<(), Problem> {
        let asked_at = self.start.elapsed();
        let is_dormant = self.with(|router, _| router.ping_dormant_node());
        loop {
            {
                let state = self.state.lock();
                match state.router.node_heard_at().zip(state.senders.get(&Peer::Node)) {
                    None => return Ok(()),
                    Some((heard_at, _)) if heard_at > asked_at => return Err(self.name_in_use()),
                    Some(_) if is_dormant && self.start.elapsed() - asked_at < NODE_TIMEOUT => {}
                    Some((heard_at, node)) if self.start.elapsed() - heard_at >= NODE_TIMEOUT => {
                        node.close(Problem::lost("another node has taken its name"));
                    }
                    Some(_) => {}
                }
            }
            tokio::time::sleep(NAME_POLL_PERIOD).await;
        }
    }

    /// Fails once a viewer has stopped reading its updates.
    pub(crate) async fn check_reading(&self, id: ViewerId) -> Result<Infallible, Problem> {
        loop {
            tokio::time::sleep(self.with(|router, now| router.check_reading(id, now))?).await;
        }
    }

    /// Runs the router's timers, until a timeout disconnects the node.
    pub(crate) async fn run_timers(&self) -> Problem {
        loop {
            let next_tick_at = {
                let state = &mut *self.state.lock();
                state.next_tick_at = state.router.next_tick();
                state.next_tick_at
            };
            match next_tick_at {
                Some(next_tick_at) => {
                    _ = tokio::time::timeout_at(self.start + next_tick_at, self.tick_rescheduled.notified()).await
                }
                None => self.tick_rescheduled.notified().await,
            }
            if let Err(problem) = self.with(Router::tick) {
                return problem;
            }
            // A recorder that the tick has taken off its lane gets another only once it has acked everything.
            self.recorder_queue.flush();
        }
    }
}
