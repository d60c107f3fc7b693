//! What each viewer's link lets it see and do.

use framewire_transport::{ControlState, Message, Permissions, Rights, Scope, ViewerDetails};

use super::{Hub, Peer, RECORDER, ViewerId, viewer::Viewer};

#[derive(Debug)]
pub(crate) struct Access {
    pub(crate) rights: Rights,
    pub(crate) details: ViewerDetails,
}

impl Access {
    pub(crate) fn unlimited() -> Self {
        Self { rights: Rights::ALL, details: ViewerDetails::default() }
    }
}

impl Viewer {
    /// The lock as this viewer is told of it.
    pub(super) fn control_message(&self, state: &ControlState) -> Message {
        let mut shown = state.clone();
        shown.allowed = self.access.rights.narrow(state.allowed);
        // A watcher cannot use these two, and learns from them that control can be held.
        if !self.who.role.may_control() {
            shown.allowed.control = state.allowed.control;
            shown.allowed.paste = state.allowed.paste;
        }
        Message::Control { state: shown }
    }

    /// The node's Monitors or Problem, or why this viewer's link shows nothing of a node that works.
    pub(super) fn status_message(&self, status: &Message, allowed: Permissions) -> Message {
        let Message::Monitors { monitors, .. } = status else { return status.clone() };
        let missing = if !self.access.rights.has(Scope::Picture) && !monitors.is_empty() {
            Scope::Picture
        } else if monitors.is_empty() && allowed.terminal && !self.access.rights.narrow(allowed).any() {
            Scope::Terminal
        } else {
            return status.clone();
        };
        Message::Problem { problem: missing.missing(), fatal: false }
    }
}

impl Hub {
    /// As the node last said.
    pub(crate) fn allowed(&self) -> Permissions {
        self.control.allowed
    }

    /// What the node allows and the viewer's link covers.
    pub(super) fn permissions_of(&self, id: ViewerId) -> Permissions {
        self.viewers.get(&id).map(|viewer| viewer.access.rights.narrow(self.control.allowed)).unwrap_or_default()
    }

    /// The viewer's link was replaced by one of this series.
    pub(crate) fn set_link(&mut self, id: ViewerId, link: &str) {
        if let Some(viewer) = self.viewers.get_mut(&id) {
            viewer.access.details.link = link.into();
        }
    }

    pub(super) fn introduce_to_node(&mut self, id: ViewerId) {
        if let Some(viewer) = self.viewers.get(&id)
            && id != RECORDER
            && self.node.is_some()
        {
            let joined = Message::ViewerJoined { viewer: viewer.who.clone(), details: viewer.access.details.clone() };
            self.mail.push((Peer::Node, joined));
        }
    }
}
