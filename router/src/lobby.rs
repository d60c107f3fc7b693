//! Viewers that wait for the node to admit them. Until then, no other part of the router knows of them.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use framewire_protocol::{Message, Problem, code};

use crate::{
    context::{Context, ViewerId},
    lanes::ViewerLimits,
    viewers::Viewer,
};

/// The node is not asked before this, unless the viewer has sent its session key: the key may show that it was admitted.
const KEY_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_ADMITTED_KEYS: usize = 1024;
const MAX_KEY_LENGTH: usize = 64;

#[derive(Debug)]
pub(crate) struct Guest {
    pub(crate) viewer: Viewer,
    pub(crate) limits: ViewerLimits,
    /// Empty if the viewer has sent none.
    pub(crate) session_key: String,
    /// Its last request for the terminal, which viewers send once for each connection.
    pub(crate) attach_terminal: Option<Message>,
    /// `None` once the node has been asked.
    ask_at: Option<Duration>,
}

#[derive(Debug, Default)]
pub(crate) struct Lobby {
    guests: BTreeMap<ViewerId, Guest>,
    /// The oldest first.
    admitted: VecDeque<Admission>,
}

/// It holds for one link, so that a guest who was let in to watch is asked about again with the control link.
#[derive(Debug)]
struct Admission {
    session_key: String,
    link: String,
    /// The guest's latest connection.
    viewer: ViewerId,
}

impl Admission {
    fn is_for(&self, guest: &Guest) -> bool {
        self.session_key == guest.session_key && self.link == guest.viewer.access.details.link
    }
}

impl Lobby {
    pub(crate) fn add(&mut self, viewer: Viewer, limits: ViewerLimits, cx: &mut Context) {
        let ask_at = cx.now + KEY_TIMEOUT;
        cx.tick_at(ask_at);
        self.guests.insert(
            viewer.who.id,
            Guest { viewer, limits, session_key: String::new(), attach_terminal: None, ask_at: Some(ask_at) },
        );
    }

    pub(crate) fn get_mut(&mut self, id: ViewerId) -> Option<&mut Guest> {
        self.guests.get_mut(&id)
    }

    /// Takes a waiting guest's session key. Returns whether the guest was admitted on an earlier connection.
    pub(crate) fn on_session_key(&mut self, id: ViewerId, key: String, now: Duration) -> bool {
        let Some(guest) = self.guests.get_mut(&id).filter(|guest| guest.session_key.is_empty()) else { return false };
        if !(1..=MAX_KEY_LENGTH).contains(&key.len()) {
            return false;
        }
        guest.ask_at = guest.ask_at.map(|_| now);
        guest.session_key = key;
        self.admitted.iter().any(|admission| admission.is_for(guest))
    }

    pub(crate) fn admit(&mut self, id: ViewerId) -> Option<Guest> {
        let mut guest = self.guests.remove(&id)?;
        guest.viewer.access.details.is_waiting = false;
        if !guest.session_key.is_empty() {
            self.admitted.retain(|admission| !admission.is_for(&guest));
            if self.admitted.len() == MAX_ADMITTED_KEYS {
                self.admitted.pop_front();
            }
            let link = guest.viewer.access.details.link.clone();
            self.admitted.push_back(Admission { session_key: guest.session_key.clone(), link, viewer: id });
        }
        Some(guest)
    }

    /// Returns whether the viewer was waiting. One that `was_removed` has to be admitted anew.
    pub(crate) fn remove(&mut self, id: ViewerId, was_removed: bool) -> bool {
        if was_removed {
            self.admitted.retain(|admission| admission.viewer != id);
        }
        self.guests.remove(&id).is_some()
    }

    /// The viewer's link was replaced by one of this series.
    pub(crate) fn set_link(&mut self, id: ViewerId, link: &str) {
        if let Some(guest) = self.guests.get_mut(&id) {
            guest.viewer.access.details.link = link.into();
        }
        for admission in self.admitted.iter_mut().filter(|admission| admission.viewer == id) {
            admission.link = link.into();
        }
    }

    /// An admission does not carry over to a later share.
    pub(crate) fn on_share_ended(&mut self) {
        self.admitted.clear();
    }

    /// For a node that has just connected, and so knows of no guest.
    pub(crate) fn ask_again(&mut self, now: Duration) {
        for guest in self.guests.values_mut() {
            guest.ask_at.get_or_insert(now);
        }
    }

    /// Asks the node about each guest that is due, and tells the guest why it waits.
    pub(crate) fn poll(&mut self, cx: &mut Context) {
        for (&id, guest) in &mut self.guests {
            if guest.ask_at.take_if(|at| *at <= cx.now).is_none() {
                cx.tick_at(guest.ask_at);
                continue;
            }
            guest.viewer.announce(cx);
            let hint = format!("They see you as {}. The picture appears when they do.", guest.viewer.who.name);
            let problem = Problem::new(code::AWAITING_ADMISSION, "Waiting for the host to let you in.", hint);
            cx.send(id, Message::Problem { problem, fatal: false });
        }
    }

    /// Tells each guest why the node cannot be asked.
    pub(crate) fn broadcast(&self, message: &Message, cx: &mut Context) {
        for &id in self.guests.keys() {
            cx.send(id, message.clone());
        }
    }
}
