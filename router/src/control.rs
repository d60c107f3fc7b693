//! Control requests and input on their way to the node. The node has the lock, and the router refuses early what it would refuse.
//!
//! When a person who holds control drops out, control is reserved for them, so that an agent does not get it in the middle of a
//! login. The node's lock is not told. When the person is back, the router has the old connection hand over to the new one.
//! An agent gets the same if the relay is the cause. The node keeps a copy of the reservation, for the next relay.

use std::{collections::BTreeMap, time::Duration};

use framewire_protocol::{
    ABSENT_HOLDER, Approval, ControlEnd, ControlRequest, ControlState, Input, Message, Participant, Permissions,
    Problem, RESERVATION_TIMEOUT, Release, Role, Scope, TokenBucket, code, not_allowed,
};

use crate::{
    context::{AuditEvent, Context, ViewerId},
    viewers::{Viewer, Viewers},
};

const MAX_REQUESTS_PER_MINUTE: usize = 20;
/// What one viewer may send towards the node, in bytes per second. A second's worth may come at once.
const INPUT_RATE: f64 = 256e3;
/// What each message counts as against that rate, besides its content.
const MESSAGE_OVERHEAD: usize = 128;
const MAX_SESSION_KEY_LENGTH: usize = 64;
/// A viewer's refusals with one code are audited once in this period.
const REFUSAL_AUDIT_PERIOD: Duration = Duration::from_secs(10);
/// The refusals that are about rights, and not about a key's name or a lost display.
const AUDITED_REFUSALS: [&str; 7] = [
    code::CONTROL_DECLINED,
    code::CONTROL_HELD,
    code::NOT_ALLOWED,
    code::NOT_IN_CONTROL,
    code::PAUSED,
    code::RATE_LIMITED,
    code::TOKEN_EXPIRED,
];

/// One viewer's part of the state.
#[derive(Debug)]
struct Client {
    /// The key that the viewer repeats on each connection. Empty if it has sent none.
    session_key: String,
    request_limit: TokenBucket,
    input_limit: TokenBucket,
    /// The node may count the viewer as the holder or an asker.
    has_asked: bool,
    /// Requests that have not brought control. Without one, a node cannot name the viewer as holder, and so fill the audit log.
    open_requests: usize,
    /// The node has been told to release all keys, since input was last forwarded.
    has_sent_release: bool,
    refusal_audited_at: [Option<Duration>; AUDITED_REFUSALS.len()],
}

impl Client {
    fn count_request(&mut self) {
        self.has_asked = true;
        self.open_requests = MAX_REQUESTS_PER_MINUTE.min(self.open_requests + 1);
    }
}

#[derive(Debug)]
struct Reservation {
    /// As the node's lock knows the holder.
    who: Participant,
    link: String,
    session_key: String,
    until: Duration,
}

#[derive(Debug)]
struct PendingApproval {
    approval: Approval,
    /// What a link needs to see the request.
    scope: Option<Scope>,
    has_verdict: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Control {
    /// As the node last said.
    state: ControlState,
    /// As the audit log has it.
    holder: Option<ViewerId>,
    reservation: Option<Reservation>,
    pending_approval: Option<PendingApproval>,
    clients: BTreeMap<ViewerId, Client>,
}

impl Control {
    pub(crate) fn allowed(&self) -> Permissions {
        self.state.allowed
    }

    /// What the node allows and the viewer's link covers.
    pub(crate) fn permissions_of(&self, viewer: &Viewer) -> Permissions {
        viewer.access.rights.narrow(self.state.allowed)
    }

    pub(crate) fn is_held_by(&self, id: ViewerId) -> bool {
        self.holder == Some(id)
    }

    pub(crate) fn check_holder(&self, id: ViewerId) -> Result<(), Problem> {
        if self.is_held_by(id) { Ok(()) } else { Err(self.state.not_in_control()) }
    }

    /// Fails for a viewer that cannot have control. `reachability` is whether the node can be sent anything.
    pub(crate) fn check_eligible(&self, viewer: &Viewer, reachability: Result<(), Problem>) -> Result<(), Problem> {
        if !viewer.who.role.may_control() {
            return Err(Problem::new(code::NOT_ALLOWED, "This link is only for watching.", "Ask for a control link."));
        }
        reachability?;
        if self.permissions_of(viewer).any() { Ok(()) } else { Err(not_allowed("control")) }
    }

    /// Counts a message of so many bytes against the viewer's input rate.
    pub(crate) fn charge_input(&mut self, id: ViewerId, bytes: usize, now: Duration) -> Result<(), Problem> {
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        if client.input_limit.try_take((MESSAGE_OVERHEAD + bytes) as f64, now) {
            return Ok(());
        }
        Err(Problem::new(code::RATE_LIMITED, "Input is coming too fast.", "Send less at once."))
    }

    pub(crate) fn add_viewer(&mut self, viewer: &Viewer, cx: &mut Context) {
        let client = Client {
            session_key: String::new(),
            request_limit: TokenBucket::per_window(MAX_REQUESTS_PER_MINUTE, Duration::from_secs(60)),
            input_limit: TokenBucket::new(INPUT_RATE, INPUT_RATE),
            has_asked: false,
            open_requests: 0,
            has_sent_release: false,
            refusal_audited_at: Default::default(),
        };
        self.clients.insert(viewer.who.id, client);
        if self.state.allowed.any() {
            cx.send(viewer.who.id, viewer.control_message(&self.state));
        }
    }

    /// With `may_reserve`, control is reserved for the viewer if it holds it.
    pub(crate) fn remove_viewer(&mut self, viewer: &Viewer, reason: ControlEnd, may_reserve: bool, cx: &mut Context) {
        let id = viewer.who.id;
        if may_reserve && self.is_held_by(id) {
            self.reserve(viewer, cx);
            cx.send_to_node(Message::Input { id: 0, inputs: vec![Input::ReleaseAll {}], from: id });
            self.release_holder(reason, cx);
        }
        if reason == ControlEnd::Revoked || !self.is_reserved_for(id) {
            self.dismiss(id, reason, cx);
        }
        self.clients.remove(&id);
    }

    /// Ends a viewer's control and its asking.
    pub(crate) fn dismiss(&mut self, id: ViewerId, reason: ControlEnd, cx: &mut Context) {
        if let Some(client) = self.clients.get_mut(&id) {
            client.open_requests = 0;
            if std::mem::take(&mut client.has_asked) {
                cx.send_to_node(Message::Dismiss { viewer: id, reason });
            }
        }
        if self.is_reserved_for(id) {
            self.reservation = None;
        }
        // The node's own answer would come too late for the audit entry of a viewer that is leaving.
        if self.is_held_by(id) {
            self.release_holder(reason, cx);
        }
    }

    fn release_holder(&mut self, reason: ControlEnd, cx: &mut Context) {
        if let Some(holder) = self.holder.take() {
            cx.audit(holder, AuditEvent::LostControl(reason));
        }
    }

    /// Takes the node's Control message.
    pub(crate) fn on_state(&mut self, state: ControlState, viewers: &Viewers, cx: &mut Context) {
        let holder = state.holder.as_ref().map(|holder| holder.id);
        if holder != self.holder {
            self.release_holder(state.last_release.as_ref().map_or(ControlEnd::Unknown, |release| release.reason), cx);
            if let Some(id) = holder
                && let Some(client) = self.clients.get_mut(&id).filter(|client| client.open_requests > 0)
            {
                client.open_requests -= 1;
                self.holder = Some(id);
                cx.audit(id, AuditEvent::TookControl);
                if let Some(viewer) = viewers.get(id).filter(|_| !client.session_key.is_empty()) {
                    let (link, session_key) = (viewer.access.details.link.clone(), client.session_key.clone());
                    cx.send_to_node(Message::Reservation { holder: viewer.who.clone(), link, session_key });
                }
            }
        }
        broadcast_state(&state, viewers, cx);
        let is_first = !self.state.allowed.any();
        self.state = state;
        self.update_reservation(is_first, cx);
    }

    pub(crate) fn on_node_left(&mut self, has_ended: bool, viewers: &Viewers, cx: &mut Context) {
        if has_ended {
            self.reservation = None;
        } else if let Some(holder) = self.holder.and_then(|id| viewers.get(id))
            && holder.who.role == Role::Controller
        {
            self.reserve(holder, cx);
        }
        self.pending_approval = None;
        self.release_holder(ControlEnd::SessionEnded, cx);
        let before = std::mem::take(&mut self.state);
        if before.allowed.any() {
            let mut state = ControlState::default();
            state.last_release = before.holder.map(|holder| Release::new(holder, ControlEnd::SessionEnded));
            broadcast_state(&state, viewers, cx);
        }
    }

    /// `viewer` has passed [`Control::check_eligible`].
    pub(crate) fn on_request(
        &mut self,
        viewer: &Viewer,
        request: ControlRequest,
        viewers: &Viewers,
        cx: &mut Context,
    ) -> Result<(), Problem> {
        let id = viewer.who.id;
        match request {
            ControlRequest::Take | ControlRequest::Ask => {
                self.count_request(id, cx.now)?;
                // A person who comes back in another tab or program has only the link in common with the one that left.
                let is_same_link =
                    self.reservation.as_ref().is_some_and(|held| held.link == viewer.access.details.link);
                if is_same_link && viewer.who.role == Role::Controller {
                    self.redeem_reservation(viewer, cx);
                    return Ok(());
                }
            }
            ControlRequest::Approve(number) | ControlRequest::Refuse(number) => {
                self.check_verdict(viewer, number, viewers)?;
                self.charge_input(id, 0, cx.now)?;
                self.audit_verdict(viewer, request == ControlRequest::Approve(number), cx);
            }
            _ => self.charge_input(id, 0, cx.now)?,
        }
        cx.send_to_node(Message::ControlRequest { request, from: Some(viewer.who.clone()) });
        Ok(())
    }

    fn count_request(&mut self, id: ViewerId, now: Duration) -> Result<(), Problem> {
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        if !client.request_limit.try_take(1.0, now) {
            let message = format!("A viewer may ask for control {MAX_REQUESTS_PER_MINUTE} times a minute.");
            return Err(Problem::new(code::RATE_LIMITED, message, "Wait a little, and ask again."));
        }
        client.count_request();
        Ok(())
    }

    /// `eligibility` is the result of [`Control::check_eligible`].
    pub(crate) fn on_input(
        &mut self,
        viewer: &Viewer,
        eligibility: Result<(), Problem>,
        id: u32,
        inputs: Vec<Input>,
        cx: &mut Context,
    ) {
        let from = viewer.who.id;
        let admission = eligibility.and_then(|()| self.admit_input(viewer, &inputs, cx.now));
        let is_holder = self.is_held_by(from);
        let Some(client) = self.clients.get_mut(&from) else { return };
        let Err(problem) = admission else {
            client.has_sent_release = false;
            cx.send_to_node(Message::Input { id, inputs, from });
            return;
        };
        // A viewer that gave no id does not wait for the outcome, and takes a refused release as done.
        if id == 0 && is_holder && !client.has_sent_release && inputs.iter().any(Input::is_release) {
            client.has_sent_release = true;
            cx.send_to_node(Message::Input { id, inputs: vec![Input::ReleaseAll {}], from });
        }
        // A viewer sends Hold by itself, and may not have heard yet that its control has ended.
        if id != 0 || inputs != [Input::Hold {}] {
            self.send_outcome(from, id, Some(problem), false, cx);
        }
    }

    fn admit_input(&mut self, viewer: &Viewer, inputs: &[Input], now: Duration) -> Result<(), Problem> {
        self.check_holder(viewer.who.id)?;
        let allowed = self.permissions_of(viewer);
        for input in inputs {
            input.check(allowed)?;
        }
        self.charge_input(viewer.who.id, inputs.iter().map(Input::weight).sum(), now)
    }

    /// Tells a viewer what came of its input or request with this `id`.
    pub(crate) fn send_outcome(
        &mut self,
        to: ViewerId,
        id: u32,
        problem: Option<Problem>,
        is_partial: bool,
        cx: &mut Context,
    ) {
        let Some(client) = self.clients.get_mut(&to) else { return };
        if let Some(problem) = &problem
            && let Some(index) = AUDITED_REFUSALS.iter().position(|&code| code == problem.code())
            && client.refusal_audited_at[index].is_none_or(|at| cx.now - at >= REFUSAL_AUDIT_PERIOD)
        {
            client.refusal_audited_at[index] = Some(cx.now);
            cx.audit(to, AuditEvent::Refused(AUDITED_REFUSALS[index]));
        }
        cx.send(to, Message::Outcome { id, problem, is_partial, to: 0 });
    }

    /// Follows whether the task of this `number` waits for a verdict. `scope` is what a link needs to see it.
    pub(crate) fn on_task_stage(&mut self, number: u64, approval: Option<Approval>, scope: Option<Scope>) {
        let earlier = self.pending_approval.take_if(|pending| pending.approval.number == number);
        if let Some(approval) = approval {
            let has_verdict = earlier.is_some_and(|pending| pending.has_verdict);
            self.pending_approval = Some(PendingApproval { approval, scope, has_verdict });
        }
    }

    fn check_verdict(&self, judge: &Viewer, number: u64, viewers: &Viewers) -> Result<(), Problem> {
        let rights = judge.access.rights;
        if !rights.has(Scope::Approve) {
            return Err(Scope::Approve.missing());
        }
        // A verdict on a request that the relay has not seen yet could reach the node in time, unchecked.
        let pending = self.pending_approval.as_ref().filter(|pending| {
            pending.approval.number == number
                && pending.scope.is_some_and(|scope| rights.covers(scope, self.state.allowed))
        });
        let Some(requester) = pending.and_then(|pending| viewers.get(pending.approval.requester)) else {
            return Err(Problem::invalid("That is no longer being asked.", "Nothing was changed."));
        };
        if requester.access.details.link == judge.access.details.link {
            let message = "The link that asked cannot approve or refuse its own request.";
            let hint = "Give the agent its own link, and answer with a control link.";
            return Err(Problem::new(code::NOT_ALLOWED, message, hint));
        }
        Ok(())
    }

    /// The node takes only a person's verdict, and only the first.
    fn audit_verdict(&mut self, judge: &Viewer, approves: bool, cx: &mut Context) {
        if let Some(pending) = &mut self.pending_approval
            && judge.who.role == Role::Controller
            && !pending.has_verdict
        {
            pending.has_verdict = true;
            cx.audit(judge.who.id, AuditEvent::Verdict(approves, pending.approval.subject.clone()));
        }
    }

    fn reserve(&mut self, holder: &Viewer, cx: &mut Context) {
        let Some(client) = self.clients.get(&holder.who.id) else { return };
        let until = cx.now + RESERVATION_TIMEOUT;
        let link = holder.access.details.link.clone();
        self.reservation =
            Some(Reservation { who: holder.who.clone(), link, session_key: client.session_key.clone(), until });
        cx.tick_at(until);
    }

    /// Takes the reservation that the node has brought from its last connection.
    pub(crate) fn restore_reservation(
        &mut self,
        holder: Participant,
        link: String,
        session_key: String,
        viewers: &Viewers,
        cx: &mut Context,
    ) {
        if self.state.allowed.any() || session_key.is_empty() {
            return;
        }
        let returned = self.clients.iter().rev().find(|(_, client)| client.session_key == session_key);
        let who = match returned.and_then(|(&id, _)| viewers.get(id)) {
            Some(viewer) => viewer.who.clone(),
            None => Participant::new(ABSENT_HOLDER, holder.name, holder.role),
        };
        self.reservation = Some(Reservation { who, link, session_key, until: cx.now + RESERVATION_TIMEOUT });
    }

    fn is_reserved_for(&self, id: ViewerId) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| reservation.who.id == id)
    }

    pub(crate) fn reserved_until(&self) -> Option<Duration> {
        self.reservation.as_ref().map(|reservation| reservation.until)
    }

    pub(crate) fn end_reservation(&mut self, reason: ControlEnd, is_node_connected: bool, cx: &mut Context) {
        if let Some(reservation) = self.reservation.take()
            && is_node_connected
        {
            cx.send_to_node(Message::Dismiss { viewer: reservation.who.id, reason });
        }
    }

    /// The first state on a node's connection finds the lock free, so the reservation takes it.
    fn update_reservation(&mut self, is_first_state: bool, cx: &mut Context) {
        let Some(reservation) = &self.reservation else { return };
        let who = reservation.who.clone();
        if is_first_state && cx.now < reservation.until {
            cx.tick_at(reservation.until);
            if let Some(client) = self.clients.get_mut(&who.id) {
                client.count_request();
                self.reservation = None;
            }
            cx.send_to_node(Message::ControlRequest { request: ControlRequest::Take, from: Some(who) });
        } else if !self.state.is_held_by(who.id) {
            self.reservation = None;
        }
    }

    pub(crate) fn on_session_key(&mut self, viewer: &Viewer, key: String, viewers: &Viewers, cx: &mut Context) {
        let id = viewer.who.id;
        let Some(client) = self.clients.get_mut(&id) else { return };
        if !(1..=MAX_SESSION_KEY_LENGTH).contains(&key.len()) || !client.session_key.is_empty() {
            return;
        }
        client.session_key = key.clone();
        if !viewer.who.role.may_control() {
            return;
        }
        // The relay may not have noticed yet that the old connection is gone.
        let has_same_key = |holder: &ViewerId| self.clients.get(holder).is_some_and(|client| client.session_key == key);
        let old_connection = self.holder.filter(|&holder| holder != id).filter(has_same_key);
        if let Some(old) = old_connection.and_then(|holder| viewers.get(holder)) {
            // The node keeps the command of a viewer that has left, and would stop it at the hand-over otherwise.
            cx.send_to_node(Message::ViewerLeft { viewer: old.who.id });
            self.transfer(old.who.clone(), viewer, cx);
        } else if let Some(reservation) = self.reservation.as_mut().filter(|reservation| reservation.session_key == key)
        {
            if self.state.allowed.any() {
                self.redeem_reservation(viewer, cx);
            } else {
                // The node is away, and `update_reservation` takes control when it is back.
                reservation.who = viewer.who.clone();
            }
        }
    }

    fn redeem_reservation(&mut self, viewer: &Viewer, cx: &mut Context) {
        if self.permissions_of(viewer).any()
            && let Some(reservation) = self.reservation.take()
        {
            self.transfer(reservation.who, viewer, cx);
        }
    }

    fn transfer(&mut self, from: Participant, to: &Viewer, cx: &mut Context) {
        if let Some(client) = self.clients.get_mut(&to.who.id) {
            client.count_request();
        }
        cx.send_to_node(Message::ControlRequest { request: ControlRequest::Ask, from: Some(to.who.clone()) });
        cx.send_to_node(Message::ControlRequest { request: ControlRequest::HandOver(to.who.id), from: Some(from) });
    }
}

fn broadcast_state(state: &ControlState, viewers: &Viewers, cx: &mut Context) {
    for viewer in viewers.iter() {
        cx.send(viewer.who.id, viewer.control_message(state));
    }
}
