//! Requests for control and input on their way to the node, which has the lock. What it would refuse stops here.

use std::{collections::VecDeque, time::Duration};

use framewire_transport::{ControlEnd, ControlRequest, ControlState, Input, Message, Release, TaskKind, not_allowed};

use super::{
    Hub, Peer, ViewerId,
    viewer::{Viewer, is_within},
};
use crate::{Problem, code};

/// In a minute.
const MOST_REQUESTS: usize = 20;
/// What one viewer may send towards the node, in bytes a second, and the seconds of that which it may send at once.
const INPUT_RATE: f64 = 256e3;
const INPUT_BURST: Duration = Duration::from_secs(1);
const MESSAGE_WEIGHT: usize = 128;
/// A viewer's refusals with one code go on record once in so long.
const NOTE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    TookControl,
    LostControl(ControlEnd),
    /// With the command or the path.
    Task(TaskKind, String),
    /// With how.
    TaskEnded(String),
    /// Whether it was approved, and its command or path.
    Verdict(bool, String),
    /// With the problem's code.
    Refused(&'static str),
}

/// The refusals that are about rights, and not about a key's name or a lost display.
const NOTED: [&str; 7] = [
    code::CONTROL_DECLINED,
    code::CONTROL_HELD,
    code::NOT_ALLOWED,
    code::NOT_IN_CONTROL,
    code::PAUSED,
    code::RATE_LIMITED,
    code::TOKEN_EXPIRED,
];

/// What a viewer has lately done.
#[derive(Debug, Default)]
pub(super) struct Conduct {
    requests: VecDeque<Duration>,
    /// When all that it has sent will have been paid for.
    paid_at: Duration,
    /// The node may count it as the holder or an asker.
    has_asked: bool,
    /// Its requests that have not brought it control, so that a node cannot fill the audit by itself.
    open_requests: usize,
    /// The node has been told to let go, since input was last passed on.
    is_released: bool,
    noted_at: [Option<Duration>; NOTED.len()],
}

impl Conduct {
    /// Returns whether the node needs to know.
    fn withdraw(&mut self) -> bool {
        self.open_requests = 0;
        std::mem::take(&mut self.has_asked)
    }

    /// A request for control goes to the node in this viewer's name.
    pub(super) fn count_request(&mut self) {
        self.has_asked = true;
        self.open_requests = MOST_REQUESTS.min(self.open_requests + 1);
    }

    pub(super) fn spend(&mut self, bytes: usize, now: Duration) -> Result<(), Problem> {
        let paid_at = self.paid_at.max(now) + Duration::from_secs_f64((MESSAGE_WEIGHT + bytes) as f64 / INPUT_RATE);
        if paid_at > now + INPUT_BURST {
            return Err(Problem::new(code::RATE_LIMITED, "Input is coming too fast.", "Send less at once."));
        }
        self.paid_at = paid_at;
        Ok(())
    }
}

impl Hub {
    pub(super) fn on_control(&mut self, state: ControlState, now: Duration) {
        let holder = state.holder.as_ref().map(|holder| holder.id);
        if holder != self.holder {
            self.note_release(state.last_release.as_ref().map_or(ControlEnd::Unknown, |release| release.reason));
            let has_asked = |Viewer { conduct, .. }: &mut Viewer| {
                conduct.open_requests.checked_sub(1).map(|left| conduct.open_requests = left).is_some()
            };
            self.holder = holder.filter(|id| self.viewers.get_mut(id).is_some_and(has_asked));
            self.notes.extend(self.holder.map(|id| (id, Note::TookControl)));
        }
        self.broadcast_control(&state);
        let is_first = !self.control.allowed.any();
        self.control = state;
        self.follow_lock(is_first, now);
        self.tend_terminal(now);
    }

    fn broadcast_control(&mut self, state: &ControlState) {
        self.mail.extend(self.viewers.iter().map(|(&id, viewer)| (Peer::Viewer(id), viewer.control_message(state))));
    }

    /// Ends a viewer's control and its asking.
    pub(super) fn dismiss(&mut self, id: ViewerId, reason: ControlEnd) {
        if self.viewers.get_mut(&id).is_some_and(|viewer| viewer.conduct.withdraw()) {
            self.mail.push((Peer::Node, Message::Dismiss { viewer: id, reason }));
        }
        if self.is_reserved_for(id) {
            self.reservation = None;
        }
        // The node's own word would come too late for the record of a viewer that is leaving.
        if self.holder == Some(id) {
            self.note_release(reason);
        }
    }

    pub(super) fn note_release(&mut self, reason: ControlEnd) {
        self.notes.extend(self.holder.take().map(|id| (id, Note::LostControl(reason))));
    }

    pub(super) fn end_control_with_node(&mut self) {
        let (before, reason) = (std::mem::take(&mut self.control), ControlEnd::SessionEnded);
        self.note_release(reason);
        if before.allowed.any() {
            let mut state = ControlState::default();
            state.last_release = before.holder.map(|holder| Release::new(holder, reason));
            self.broadcast_control(&state);
        }
    }

    pub(super) fn on_control_request(&mut self, id: ViewerId, request: ControlRequest, now: Duration) {
        let wants_control = matches!(request, ControlRequest::Take | ControlRequest::Ask);
        let admitted = self.check_standing(id).and_then(|()| {
            self.check_verdict(id, request)?;
            let Some(viewer) = self.viewers.get_mut(&id) else { return Ok(None) };
            if wants_control {
                if !is_within(&mut viewer.conduct.requests, MOST_REQUESTS, Duration::from_secs(60), now) {
                    let message = format!("A viewer may ask for control {MOST_REQUESTS} times a minute.");
                    return Err(Problem::new(code::RATE_LIMITED, message, "Wait a little, and ask again."));
                }
                viewer.conduct.count_request();
            } else {
                viewer.conduct.spend(0, now)?;
            }
            Ok(Some(viewer.who.clone()))
        });
        match admitted {
            Ok(_) if wants_control && self.may_redeem_reservation(id) => self.redeem_reservation(id),
            Ok(from) => {
                self.note_verdict(id, request);
                self.mail.push((Peer::Node, Message::ControlRequest { request, from }));
            }
            Err(problem) => self.answer(id, 0, Some(problem), false, now),
        }
    }

    pub(super) fn on_input(&mut self, from: ViewerId, id: u32, inputs: Vec<Input>, now: Duration) {
        let admitted = self.check_standing(from).and_then(|()| {
            if self.holder != Some(from) {
                return Err(self.control.not_in_control());
            }
            let allowed = self.permissions_of(from);
            inputs.iter().try_for_each(|input| input.check(allowed))?;
            let bytes = inputs.iter().map(Input::weight).sum();
            self.viewers.get_mut(&from).map_or(Ok(()), |viewer| viewer.conduct.spend(bytes, now))
        });
        // Without an id its viewer does not look back, and takes a release for done.
        let loses_release =
            admitted.is_err() && id == 0 && self.holder == Some(from) && inputs.iter().any(Input::is_release);
        if let Some(Viewer { conduct, .. }) = self.viewers.get_mut(&from).filter(|_| loses_release || admitted.is_ok())
            && !std::mem::replace(&mut conduct.is_released, loses_release)
            && loses_release
        {
            self.mail.push((Peer::Node, Message::Input { id, inputs: vec![Input::ReleaseAll {}], from }));
        }
        match admitted {
            Ok(()) => self.mail.push((Peer::Node, Message::Input { id, inputs, from })),
            // A viewer sends these by itself, and may not have heard yet that its control has ended.
            Err(_) if id == 0 && inputs == [Input::Hold {}] => {}
            Err(problem) => self.answer(from, id, Some(problem), false, now),
        }
    }

    /// Whether a viewer could have control at all.
    pub(super) fn check_standing(&self, id: ViewerId) -> Result<(), Problem> {
        if !self.viewers.get(&id).is_some_and(|viewer| viewer.who.role.may_control()) {
            return Err(Problem::new(code::NOT_ALLOWED, "This link is only for watching.", "Ask for a control link."));
        }
        match self.problem().filter(|_| self.is_paused || self.node.is_none()) {
            Some(problem) => Err(problem),
            None if !self.permissions_of(id).any() => Err(not_allowed("control")),
            None => Ok(()),
        }
    }

    /// Tells a viewer what came of its input with this `id`, or of a request.
    pub(crate) fn answer(&mut self, to: ViewerId, id: u32, problem: Option<Problem>, is_partial: bool, now: Duration) {
        let Some(viewer) = self.viewers.get_mut(&to) else { return };
        if let Some(kind) = problem.as_ref().and_then(|problem| NOTED.iter().position(|&code| code == problem.code()))
            && viewer.conduct.noted_at[kind].is_none_or(|at| now - at >= NOTE_PERIOD)
        {
            viewer.conduct.noted_at[kind] = Some(now);
            self.notes.push((to, Note::Refused(NOTED[kind])));
        }
        self.mail.push((Peer::Viewer(to), Message::Outcome { id, problem, is_partial, to: 0 }));
    }
}
