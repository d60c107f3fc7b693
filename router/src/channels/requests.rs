//! Viewers' requests that the node has yet to answer. A viewer has one open at a time.

use std::collections::BTreeMap;

use framewire_protocol::{Problem, Request, code};

use crate::context::{AuditEvent, Context, ViewerId};

#[derive(Debug)]
struct PendingRequest {
    id: u32,
    is_audited: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Requests(BTreeMap<ViewerId, PendingRequest>);

impl Requests {
    pub(crate) fn is_pending(&self, viewer: ViewerId) -> bool {
        self.0.contains_key(&viewer)
    }

    /// Each viewer, with its request's id.
    pub(crate) fn pending(&self) -> Vec<(ViewerId, u32)> {
        self.0.iter().map(|(&viewer, request)| (viewer, request.id)).collect()
    }

    pub(crate) fn check_idle(&self, viewer: ViewerId) -> Result<(), Problem> {
        if self.is_pending(viewer) {
            return Err(Problem::new(code::INPUT_BUSY, "Another task is under way.", "Wait for its end."));
        }
        Ok(())
    }

    pub(crate) fn begin(&mut self, viewer: ViewerId, request: Request, cx: &mut Context) {
        self.0.insert(viewer, PendingRequest { id: request.id, is_audited: request.audit.is_some() });
        if let Some(entry) = request.audit {
            cx.audit(viewer, AuditEvent::Channel(entry));
        }
    }

    /// Ends the viewer's request with this `id`, or with any. Returns whether there was one.
    pub(crate) fn end(&mut self, viewer: ViewerId, id: Option<u32>, reason: String, cx: &mut Context) -> bool {
        let Some(request) = self.0.get(&viewer).filter(|request| id.is_none_or(|id| id == request.id)) else {
            return false;
        };
        if request.is_audited {
            cx.audit(viewer, AuditEvent::Channel(Request::end_entry(reason)));
        }
        self.0.remove(&viewer);
        true
    }
}
