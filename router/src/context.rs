//! The time of the current event, and everything that the router has produced since the caller last collected it.

use std::time::Duration;

use framewire_protocol::{AuditEntry, ControlEnd, Message, Problem};

pub type ViewerId = u64;

/// The viewer that records the node. No connection has this id.
pub const RECORDER: ViewerId = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    Node,
    Viewer(ViewerId),
}

/// Something about one viewer that belongs in the audit log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuditEvent {
    TookControl,
    LostControl(ControlEnd),
    /// What a channel has put on record.
    Channel(AuditEntry),
    /// Whether the request was approved, and its command or path.
    Verdict(bool, String),
    /// With the problem's code.
    Refused(&'static str),
}

#[derive(Debug, Default)]
pub(crate) struct Context {
    pub(crate) now: Duration,
    pub(crate) messages: Vec<(Peer, Message)>,
    pub(crate) audit_events: Vec<(ViewerId, AuditEvent)>,
    /// No later than any time that a part is waiting for.
    pub(crate) next_tick: Option<Duration>,
}

impl Context {
    pub(crate) fn send_to_node(&mut self, message: Message) {
        self.messages.push((Peer::Node, message));
    }

    pub(crate) fn send(&mut self, viewer: ViewerId, message: Message) {
        self.messages.push((Peer::Viewer(viewer), message));
    }

    pub(crate) fn refuse(&mut self, viewer: ViewerId, problem: Problem) {
        self.send(viewer, Message::Refused { problem });
    }

    pub(crate) fn audit(&mut self, viewer: ViewerId, event: AuditEvent) {
        self.audit_events.push((viewer, event));
    }

    pub(crate) fn tick_at(&mut self, time: impl Into<Option<Duration>>) {
        if let Some(time) = time.into() {
            self.next_tick = Some(self.next_tick.map_or(time, |next| next.min(time)));
        }
    }
}
