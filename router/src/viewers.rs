//! Who is connected, and what each viewer's link lets it see and do.

use std::collections::BTreeMap;

use framewire_protocol::{ControlState, Message, Participant, Permissions, Rights, Role, Scope, ViewerDetails};

use crate::context::{Context, RECORDER, ViewerId};

/// The node is told the names of this many of those who watch, the earliest first.
const MAX_AUDIENCE_NAMES: usize = 16;

#[derive(Debug)]
pub struct Access {
    pub rights: Rights,
    pub details: ViewerDetails,
}

impl Access {
    pub fn unlimited() -> Self {
        Self { rights: Rights::ALL, details: ViewerDetails::default() }
    }
}

#[derive(Debug)]
pub(crate) struct Viewer {
    pub(crate) who: Participant,
    pub(crate) access: Access,
}

impl Viewer {
    /// The control state as this viewer is told of it.
    pub(crate) fn control_message(&self, state: &ControlState) -> Message {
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
    pub(crate) fn status_message(&self, status: &Message, allowed: Permissions) -> Message {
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

    /// Tells the node of this viewer.
    pub(crate) fn announce(&self, cx: &mut Context) {
        if self.who.id != RECORDER {
            cx.send_to_node(Message::ViewerJoined { viewer: self.who.clone(), details: self.access.details.clone() });
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Viewers {
    by_id: BTreeMap<ViewerId, Viewer>,
    /// Those who watch, as the node was last told.
    audience: Vec<ViewerId>,
}

impl Viewers {
    pub(crate) fn insert(&mut self, viewer: Viewer) {
        self.by_id.insert(viewer.who.id, viewer);
    }

    pub(crate) fn remove(&mut self, id: ViewerId) {
        self.by_id.remove(&id);
    }

    pub(crate) fn get(&self, id: ViewerId) -> Option<&Viewer> {
        self.by_id.get(&id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Viewer> {
        self.by_id.values()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = ViewerId> {
        self.by_id.keys().copied()
    }

    pub(crate) fn set_link(&mut self, id: ViewerId, link: &str) {
        if let Some(viewer) = self.by_id.get_mut(&id) {
            viewer.access.details.link = link.into();
        }
    }

    pub(crate) fn broadcast(&self, message: &Message, cx: &mut Context) {
        for id in self.ids() {
            cx.send(id, message.clone());
        }
    }

    /// Tells the node who watches, if that has changed.
    pub(crate) fn set_audience(&mut self, audience: Vec<ViewerId>, cx: &mut Context) {
        if audience == self.audience {
            return;
        }
        let named = audience.iter().take(MAX_AUDIENCE_NAMES).filter_map(|&id| self.get(id));
        let names = named.map(|viewer| viewer.who.name.clone()).collect();
        let people = audience.iter().filter_map(|&id| self.get(id)).filter(|viewer| viewer.who.role != Role::Agent);
        cx.send_to_node(Message::Audience { viewers: audience.len() as u32, names, people: people.count() as u32 });
        self.audience = audience;
    }

    /// For a node that has left: the next one has been told of nobody.
    pub(crate) fn forget_audience(&mut self) {
        self.audience.clear();
    }
}
