//! Holds control for a person across a reload or a lost connection, so that an agent does not get it in the middle of a login.
//!
//! The node's lock is not told that the holder has gone. When the person is back, the relay has the old connection hand over
//! to the new one.

use std::time::Duration;

use framewire_transport::{ControlEnd, ControlRequest, Input, Message, Participant, Role};

use super::{Hub, Peer, ViewerId};

pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(30);
const MAX_SESSION_KEY_LENGTH: usize = 64;

#[derive(Debug)]
pub(super) struct Reservation {
    /// As the node's lock knows the holder.
    who: Participant,
    link: String,
    session: String,
    pub(super) until: Duration,
}

impl Hub {
    /// Reserves control for the holder, if that is a person.
    pub(super) fn reserve_for_holder(&mut self, now: Duration) {
        let holder = self.holder.and_then(|id| self.viewers.get(&id));
        if let Some(viewer) = holder.filter(|viewer| viewer.who.role == Role::Controller) {
            let until = now + GRACE_PERIOD;
            let link = viewer.access.details.link.clone();
            self.reservation =
                Some(Reservation { who: viewer.who.clone(), link, session: viewer.session.clone(), until });
            self.wake_at(Some(until));
        }
    }

    pub(super) fn is_reserved_for(&self, id: ViewerId) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| reservation.who.id == id)
    }

    /// For a viewer whose connection was lost. Returns whether control is now held for it.
    pub(super) fn hold_control_for(&mut self, id: ViewerId, now: Duration) -> bool {
        // A running command must end with its connection, and only the end of control stops it.
        if self.holder == Some(id) && self.viewers.get(&id).is_some_and(|viewer| viewer.errand.is_none()) {
            self.reserve_for_holder(now);
            if self.is_reserved_for(id) {
                self.mail.push((Peer::Node, Message::Input { id: 0, inputs: vec![Input::ReleaseAll {}], from: id }));
                self.note_release(ControlEnd::Disconnected);
            }
        }
        self.is_reserved_for(id)
    }

    pub(super) fn end_reservation(&mut self, reason: ControlEnd) {
        if let Some(reservation) = self.reservation.take()
            && self.node.is_some()
        {
            self.mail.push((Peer::Node, Message::Dismiss { viewer: reservation.who.id, reason }));
        }
    }

    /// Call it with each Control of the node's. The first on a connection finds the lock free.
    pub(super) fn follow_lock(&mut self, is_first: bool, now: Duration) {
        let Some(reservation) = &self.reservation else { return };
        let who = reservation.who.clone();
        if is_first && now < reservation.until {
            self.wake_at(Some(reservation.until));
            if let Some(viewer) = self.viewers.get_mut(&who.id) {
                viewer.conduct.count_request();
                self.reservation = None;
            }
            self.mail.push((Peer::Node, Message::ControlRequest { request: ControlRequest::Take, from: Some(who) }));
        } else if !self.control.is_held_by(who.id) {
            self.reservation = None;
        }
    }

    pub(super) fn on_session(&mut self, id: ViewerId, key: String) {
        let is_usable = (1..=MAX_SESSION_KEY_LENGTH).contains(&key.len());
        let Some(viewer) = self.viewers.get_mut(&id).filter(|viewer| is_usable && viewer.session.is_empty()) else {
            return;
        };
        viewer.session = key.clone();
        if viewer.who.role != Role::Controller {
            return;
        }
        let who = viewer.who.clone();
        // The old connection may not have been missed yet.
        let stale_holder = self.holder.filter(|&holder| holder != id).and_then(|holder| self.viewers.get(&holder));
        if let Some(stale) = stale_holder.filter(|holder| holder.session == key) {
            self.transfer_control(stale.who.clone(), id);
        } else if let Some(reservation) = self.reservation.as_mut().filter(|reservation| reservation.session == key) {
            if self.control.allowed.any() {
                self.redeem_reservation(id);
            } else {
                // The node is away, and `follow_lock` takes control when it is back.
                reservation.who = who;
            }
        }
    }

    /// A person may have come back in another tab or program, and then has only the link in common with the one that left.
    pub(super) fn may_redeem_reservation(&self, id: ViewerId) -> bool {
        let pair = self.reservation.as_ref().zip(self.viewers.get(&id));
        pair.is_some_and(|(reservation, viewer)| {
            viewer.who.role == Role::Controller && viewer.access.details.link == reservation.link
        })
    }

    pub(super) fn redeem_reservation(&mut self, id: ViewerId) {
        if self.permissions_of(id).any()
            && let Some(reservation) = self.reservation.take()
        {
            self.transfer_control(reservation.who, id);
        }
    }

    fn transfer_control(&mut self, from: Participant, to: ViewerId) {
        let Some(viewer) = self.viewers.get_mut(&to) else { return };
        viewer.conduct.count_request();
        let requests = [(ControlRequest::Ask, viewer.who.clone()), (ControlRequest::HandOver(to), from)];
        for (request, from) in requests {
            self.mail.push((Peer::Node, Message::ControlRequest { request, from: Some(from) }));
        }
    }
}
