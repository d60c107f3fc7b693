//! Who has control. It has no socket and no clock: the caller passes each event with the time, and takes the effects.

use std::time::Duration;

use framewire_protocol::{
    ControlEnd, ControlRequest, ControlState, Countdown, Participant, Permissions, Release, Role,
};

use crate::{Problem, code, node::options::ControlTimes};

const MAX_ASKERS: usize = 16;
/// How long before a time limit the holder is warned, or half of that limit if that is less.
const WARNING_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Taken(Participant),
    Asked(Participant),
    Ended(Release),
    Refused(u64, Problem),
}

#[derive(Debug)]
struct Turn {
    holder: Participant,
    idle_at: Duration,
    ceiling_at: Duration,
    is_extended: bool,
}

struct TimeLimit {
    reason: ControlEnd,
    warns_at: Duration,
    ends_at: Duration,
}

#[derive(Debug)]
pub(super) struct ControlLock {
    allowed: Permissions,
    times: ControlTimes,
    turn: Option<Turn>,
    /// Each asker, with the deadline at which its request is declined. Empty while control is free.
    askers: Vec<(Participant, Duration)>,
    last_release: Option<Release>,
    effects: Vec<Effect>,
}

fn declined(message: String) -> Problem {
    Problem::new(code::CONTROL_DECLINED, message, "Ask again later.")
}

impl ControlLock {
    pub(super) fn new(allowed: Permissions, times: ControlTimes) -> Self {
        Self { allowed, times, turn: None, askers: Vec::new(), last_release: None, effects: Vec::new() }
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub(super) fn is_held_by(&self, id: u64) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.holder.id == id)
    }

    pub(super) fn request(&mut self, from: Participant, request: ControlRequest, now: Duration) {
        let id = from.id;
        let outcome = match request {
            _ if !self.allowed.any() || !from.role.may_control() => Err(framewire_protocol::not_allowed("control")),
            ControlRequest::Take | ControlRequest::Ask if !self.is_held_by(id) => {
                self.claim(from, request == ControlRequest::Ask, now)
            }
            // From anyone but the holder this is a late message, which must not affect the current holder.
            ControlRequest::GiveBack => return self.dismiss(id, ControlEnd::GivenBack, now),
            _ if !self.is_held_by(id) => Err(self.state(now).not_in_control()),
            _ => self.handle_holder_request(request, now),
        };
        if let Err(problem) = outcome {
            self.effects.push(Effect::Refused(id, problem));
        }
    }

    fn claim(&mut self, from: Participant, may_ask: bool, now: Duration) -> Result<(), Problem> {
        let is_open = self.turn.as_ref().is_none_or(|turn| turn.holder.role == Role::Agent && from.role != Role::Agent);
        if is_open {
            self.transfer_to(from, now);
        } else if !may_ask || self.askers.len() >= MAX_ASKERS {
            return Err(self.state(now).not_in_control());
        } else if self.askers.iter().all(|(asker, _)| asker.id != from.id) {
            self.effects.push(Effect::Asked(from.clone()));
            self.askers.push((from, now.saturating_add(self.times.answer)));
        }
        Ok(())
    }

    fn handle_holder_request(&mut self, request: ControlRequest, now: Duration) -> Result<(), Problem> {
        self.note_activity(now);
        let Some(turn) = &mut self.turn else { return Ok(()) };
        match request {
            ControlRequest::Take | ControlRequest::Ask | ControlRequest::Keep => {}
            ControlRequest::Extend if turn.is_extended => {
                return Err(Problem::invalid("Control can be extended only once.", "Give it back, and take it again."));
            }
            ControlRequest::Extend => {
                turn.ceiling_at = turn.ceiling_at.saturating_add(self.times.ceiling);
                turn.is_extended = true;
            }
            ControlRequest::HandOver(id) | ControlRequest::Decline(id) => {
                let at = self.askers.iter().position(|(asker, _)| asker.id == id);
                let at =
                    at.ok_or_else(|| Problem::invalid("They are no longer asking for control.", "You still have it."))?;
                let (asker, _) = self.askers.remove(at);
                if request == ControlRequest::HandOver(id) {
                    self.transfer_to(asker, now);
                } else {
                    self.effects
                        .push(Effect::Refused(id, declined(format!("{} is keeping control.", turn.holder.name))));
                }
            }
            _ => {
                return Err(Problem::invalid(
                    "This request is from a later release.",
                    "Update the node and the relay.",
                ));
            }
        }
        Ok(())
    }

    pub(super) fn note_activity(&mut self, now: Duration) {
        if let Some(turn) = &mut self.turn {
            turn.idle_at = now.saturating_add(self.times.idle);
        }
    }

    fn transfer_to(&mut self, holder: Participant, now: Duration) {
        self.end_turn(ControlEnd::HandedOver);
        self.askers.retain(|(asker, _)| asker.id != holder.id);
        self.effects.push(Effect::Taken(holder.clone()));
        let idle_at = now.saturating_add(self.times.idle);
        let ceiling_at = now.saturating_add(self.times.ceiling);
        self.turn = Some(Turn { holder, idle_at, ceiling_at, is_extended: false });
    }

    fn end_turn(&mut self, reason: ControlEnd) {
        if let Some(Turn { holder, .. }) = self.turn.take() {
            let release = Release::new(holder, reason);
            self.last_release = Some(release.clone());
            self.effects.push(Effect::Ended(release));
        }
    }

    /// Ends the turn, and gives control to the first asker, people before agents.
    fn release(&mut self, reason: ControlEnd, now: Duration) {
        self.end_turn(reason);
        if let Some((next, _)) = self.askers.iter().min_by_key(|(asker, _)| asker.role == Role::Agent) {
            self.transfer_to(next.clone(), now);
        }
    }

    /// Ends one connection's control, or its request for control.
    pub(super) fn dismiss(&mut self, id: u64, reason: ControlEnd, now: Duration) {
        self.askers.retain(|(asker, _)| asker.id != id);
        if self.is_held_by(id) {
            self.release(reason, now);
        }
    }

    /// Ends the turn, and declines all requests.
    pub(super) fn clear(&mut self, reason: ControlEnd) {
        self.end_turn(reason);
        for (asker, _) in self.askers.drain(..) {
            self.effects.push(Effect::Refused(asker.id, declined("The node has taken control back.".into())));
        }
    }

    /// The earlier of the turn's two time limits.
    fn next_limit(&self) -> Option<TimeLimit> {
        let turn = self.turn.as_ref()?;
        let limit = |reason, length: Duration, ends_at: Duration| TimeLimit {
            reason,
            warns_at: ends_at.saturating_sub(WARNING_TIME.min(length / 2)),
            ends_at,
        };
        if turn.idle_at < turn.ceiling_at {
            Some(limit(ControlEnd::Idle, self.times.idle, turn.idle_at))
        } else {
            Some(limit(ControlEnd::Ceiling, self.times.ceiling, turn.ceiling_at))
        }
    }

    /// Applies the timeouts that have expired. Call it before each event too.
    pub(super) fn tick(&mut self, now: Duration) {
        let name = self.turn.as_ref().map_or("", |turn| &turn.holder.name);
        for (asker, _) in self.askers.extract_if(.., |(_, deadline)| *deadline <= now) {
            self.effects.push(Effect::Refused(asker.id, declined(format!("{name} did not answer."))));
        }
        if let Some(limit) = self.next_limit()
            && limit.ends_at <= now
        {
            self.release(limit.reason, now);
        }
    }

    /// When the state next changes by itself.
    pub(super) fn due(&self, now: Duration) -> Option<Duration> {
        let next_limit =
            self.next_limit().map(|limit| if now < limit.warns_at { limit.warns_at } else { limit.ends_at });
        self.askers.iter().map(|&(_, until)| until).chain(next_limit).min()
    }

    pub(super) fn state(&self, now: Duration) -> ControlState {
        let mut state = ControlState::default();
        let next_limit = self.next_limit().filter(|limit| limit.warns_at <= now);
        state.allowed = self.allowed;
        state.holder = self.turn.as_ref().map(|turn| turn.holder.clone());
        state.askers = self.askers.iter().map(|(asker, _)| asker.clone()).collect();
        state.countdown = next_limit.map(|limit| Countdown::new(limit.reason, limit.ends_at.saturating_sub(now)));
        state.can_extend = self.turn.as_ref().is_some_and(|turn| !turn.is_extended);
        state.last_release = self.last_release.clone();
        state
    }
}

#[cfg(test)]
mod tests {
    use ControlRequest::*;

    use super::*;

    /// 0 only watches, 1 to 3 are people, and the rest agents.
    fn who(id: u64) -> Participant {
        let role = [Role::Viewer, Role::Controller, Role::Controller, Role::Controller].get(id as usize);
        Participant::new(id, format!("#{id}"), role.copied().unwrap_or(Role::Agent))
    }

    fn lock() -> ControlLock {
        ControlLock::new("control".parse().unwrap(), ControlTimes::default())
    }

    /// Logs what happens to requests at these seconds, until nothing is due. The lock is ticked only at its own
    /// deadlines.
    fn simulate(requests: &[(u64, u64, ControlRequest)]) -> String {
        let mut lock = lock();
        let mut requests = requests.iter().peekable();
        let mut lines = Vec::new();
        let mut now = Duration::ZERO;
        while let Some(next) =
            requests.peek().map(|next| Duration::from_secs(next.0)).into_iter().chain(lock.due(now)).min()
        {
            now = next;
            lock.tick(now);
            if let Some(&(_, id, request)) = requests.next_if(|next| next.0 == now.as_secs()) {
                lock.request(who(id), request, now);
            }
            let warning =
                lock.state(now).countdown.map(|countdown| format!("{} in {:?}", countdown.reason, countdown.left));
            let effects = lock.take_effects().into_iter().map(|effect| match effect {
                Effect::Taken(who) => format!("{} takes", who.name),
                Effect::Asked(who) => format!("{} asks", who.name),
                Effect::Ended(Release { holder, reason, .. }) => format!("{} {reason}", holder.name),
                Effect::Refused(id, problem) => format!("#{id} hears {problem}"),
            });
            lines.extend(effects.chain(warning).map(|line| format!("{} {line}", now.as_secs())));
        }
        lines.join("; ")
    }

    #[test]
    fn one_of_two_wins_and_a_late_release_evicts_nobody() {
        assert_eq!(
            simulate(&[
                (0, 1, Take),
                (0, 2, Take),
                (1, 1, GiveBack),
                (2, 2, Take),
                (3, 1, GiveBack),
                (4, 0, Take),
                (5, 2, GiveBack)
            ]),
            "0 #1 takes; 0 #2 hears #1 has control.; 1 #1 given-back; 2 #2 takes; \
             4 #0 hears The node does not allow control with this link.; 5 #2 given-back"
        );
    }

    #[test]
    fn an_asker_is_declined_by_word_or_silence_or_is_handed_control() {
        let asks = [(0, 1, Take), (1, 2, Ask), (2, 1, Decline(2)), (3, 2, Ask), (70, 3, Ask), (71, 1, HandOver(3))];
        assert_eq!(
            simulate(
                &[&asks[..], &[(72, 4, Ask), (73, 1, Ask), (74, 3, GiveBack), (75, 4, GiveBack), (76, 1, GiveBack)]]
                    .concat()
            ),
            "0 #1 takes; 1 #2 asks; 2 #2 hears #1 is keeping control.; 3 #2 asks; 63 #2 hears #1 did not answer.; \
             70 #3 asks; 71 #1 handed-over; 71 #3 takes; 72 #4 asks; 73 #1 asks; 74 #3 given-back; 74 #1 takes; 76 #1 given-back"
        );
    }

    #[test]
    fn a_person_takes_it_from_an_agent_and_never_the_other_way() {
        assert_eq!(
            simulate(&[(0, 4, Take), (1, 5, Take), (2, 1, Take), (3, 4, Take), (4, 1, GiveBack)]),
            "0 #4 takes; 1 #5 hears #4 has control.; 2 #4 handed-over; 2 #1 takes; 3 #4 hears #1 has control.; 4 #1 given-back"
        );
    }

    #[test]
    fn each_time_limit_is_warned_of_and_can_be_put_off() {
        assert_eq!(
            simulate(&[(0, 1, Take), (590, 1, Keep)]),
            "0 #1 takes; 540 idle in 60s; 1130 idle in 60s; 1190 #1 idle"
        );
        let mut busy: Vec<_> =
            (0..15).map(|step| (500 * step, 1, Take)).chain([(3590, 1, Extend), (3700, 1, Extend)]).collect();
        busy.sort_by_key(|request| request.0);
        assert_eq!(
            simulate(&busy),
            "0 #1 takes; 3540 ceiling in 60s; 3700 #1 hears Control can be extended only once.; 7140 ceiling in 60s; 7200 #1 ceiling"
        );
    }

    #[test]
    fn whatever_is_asked_each_turn_ends_before_the_next_begins() {
        let mut lock = lock();
        let mut rng = fastrand::Rng::with_seed(6);
        let mut now = Duration::ZERO;
        let mut holder = None;
        for _ in 0..20_000 {
            now += Duration::from_secs(rng.u64(..40));
            lock.tick(now);
            let id = rng.u64(..6);
            let other = rng.u64(..6);
            match [Take, Ask, GiveBack, Keep, Extend, HandOver(other), Decline(other), Unknown].get(rng.usize(..9)) {
                Some(&request) => lock.request(who(id), request, now),
                None => lock.dismiss(id, ControlEnd::Disconnected, now),
            }
            for effect in lock.take_effects() {
                match effect {
                    Effect::Taken(who) => assert!(who.id != 0 && holder.replace(who).is_none()),
                    Effect::Ended(release) => assert_eq!(holder.take(), Some(release.holder)),
                    _ => {}
                }
            }
            let state = lock.state(now);
            assert_eq!(state.holder, holder);
            assert!(state.askers.iter().all(|asker| holder.as_ref().is_some_and(|holder| holder != asker)));
            assert!(lock.due(now).is_none_or(|due| due > now));
        }
    }
}
