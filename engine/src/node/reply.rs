//! The answer to a viewer's input or task.

use std::sync::Arc;

use bytes::Bytes;
use framewire_protocol::{Message, TaskReport};

use super::uplink::Uplink;
use crate::Problem;

pub(super) struct Reply {
    pub(super) uplink: Arc<Uplink>,
    /// The request's id. With 0, only a failure is answered.
    pub(super) id: u32,
    /// The viewer that sent the request.
    pub(super) to: u64,
}

impl Reply {
    fn send(self, problem: Option<Problem>, is_partial: bool) {
        self.uplink.send(Message::Outcome { id: self.id, problem, is_partial, to: self.to });
    }

    pub(super) fn confirm(self) {
        if self.id != 0 {
            self.send(None, false);
        }
    }

    pub(super) fn deliver(self, report: Option<TaskReport>, data: Bytes) {
        self.uplink.send(Message::TaskReply { id: self.id, report, data, to: self.to });
    }

    /// Reports a failure after which nothing of the request was applied.
    pub(super) fn refuse(self, problem: Problem) {
        self.send(Some(problem), false);
    }

    /// Reports a failure after which part of the request may have been applied.
    pub(super) fn abort(self, problem: Problem) {
        self.send(Some(problem), true);
    }
}
