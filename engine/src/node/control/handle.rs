//! What the tasks of the built-in channels need of a node's control.

use std::sync::Arc;

use framewire_protocol::Message;
use tokio::sync::watch;

use super::input_thread::JobSender;
use crate::{Participant, Problem, node::uplink::Uplink};

/// One turn of control.
#[derive(Clone, PartialEq, Eq)]
pub struct Hold {
    /// Whose it is.
    pub holder: Participant,
    /// The input thread's number for it.
    pub turn: u64,
}

#[derive(Clone)]
pub(in crate::node) struct ControlHandle {
    pub(in crate::node) hold: watch::Receiver<Option<Hold>>,
    /// `None` between connections.
    pub(in crate::node) uplink: watch::Receiver<Option<Arc<Uplink>>>,
    /// `None` unless the desktop can be controlled.
    pub(in crate::node) jobs: Option<JobSender>,
}

impl ControlHandle {
    /// A message may have waited in its channel's queue while control passed to someone else.
    pub(in crate::node) fn hold_of(&self, viewer: &Participant) -> Option<Hold> {
        self.hold.borrow().clone().filter(|hold| hold.holder == *viewer)
    }

    pub(in crate::node) fn refuse(&self, viewer: &Participant, problem: Problem) {
        if let Some(uplink) = &*self.uplink.borrow() {
            uplink.send(Message::Outcome { id: 0, problem: Some(problem), is_partial: false, to: viewer.id });
        }
    }
}
