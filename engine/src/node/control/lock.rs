//! Who has control. It has no socket and no clock: the caller passes each event with the time, and takes the effects.

use std::time::Duration;

use framewire_transport::{
    ControlEnd, ControlRequest, ControlState, Countdown, Participant, Permissions, Release, Role,
};

use crate::{Problem, code};

const MOST_ASKERS: usize = 16;
/// Before a time limit, or half of that limit if that is less.
const WARNING: Duration = Duration::from_secs(60);

/// How long control may last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControlTimes {
    /// Without input; 10 minutes by default.
    pub idle: Duration,
    /// In all; an hour by default. The holder can have as long again, once.
    pub ceiling: Duration,
    /// Until silence declines a request for control, or refuses a task; a minute by default.
    pub answer: Duration,
}

impl Default for ControlTimes {
    fn default() -> Self {
        Self { idle: Duration::from_secs(600), ceiling: Duration::from_secs(3600), answer: Duration::from_secs(60) }
    }
}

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

#[derive(Debug)]
pub(super) struct Lock {
    allowed: Permissions,
    times: ControlTimes,
    turn: Option<Turn>,
    /// Each with when silence declines it. Empty while control is free.
    askers: Vec<(Participant, Duration)>,
    last_release: Option<Release>,
    effects: Vec<Effect>,
}

fn declined(message: String) -> Problem {
    Problem::new(code::CONTROL_DECLINED, message, "Ask again later.")
}

impl Lock {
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
            _ if !self.allowed.any() || !from.role.may_control() => Err(framewire_transport::not_allowed("control")),
            ControlRequest::Take | ControlRequest::Ask if !self.is_held_by(id) => {
                self.claim(from, request == ControlRequest::Ask, now)
            }
            // From anyone else it is late, and must not touch the present holder.
            ControlRequest::GiveBack => return self.dismiss(id, ControlEnd::GivenBack, now),
            _ if !self.is_held_by(id) => Err(self.state(now).not_in_control()),
            _ => self.obey_holder(request, now),
        };
        self.effects.extend(outcome.err().map(|problem| Effect::Refused(id, problem)));
    }

    fn claim(&mut self, from: Participant, may_ask: bool, now: Duration) -> Result<(), Problem> {
        let is_open = self.turn.as_ref().is_none_or(|turn| turn.holder.role == Role::Agent && from.role != Role::Agent);
        if is_open {
            self.pass_to(from, now);
        } else if !may_ask || self.askers.len() >= MOST_ASKERS {
            return Err(self.state(now).not_in_control());
        } else if self.askers.iter().all(|(asker, _)| asker.id != from.id) {
            self.effects.push(Effect::Asked(from.clone()));
            self.askers.push((from, now.saturating_add(self.times.answer)));
        }
        Ok(())
    }

    fn obey_holder(&mut self, request: ControlRequest, now: Duration) -> Result<(), Problem> {
        self.note_activity(now);
        let Some(turn) = &mut self.turn else { return Ok(()) };
        match request {
            ControlRequest::Take | ControlRequest::Ask | ControlRequest::Keep => {}
            ControlRequest::Extend if turn.is_extended => {
                return Err(Problem::invalid("Control can be extended only once.", "Give it back, and take it again."));
            }
            ControlRequest::Extend => {
                (turn.ceiling_at, turn.is_extended) = (turn.ceiling_at.saturating_add(self.times.ceiling), true);
            }
            ControlRequest::HandOver(id) | ControlRequest::Decline(id) => {
                let at = self.askers.iter().position(|(asker, _)| asker.id == id);
                let at =
                    at.ok_or_else(|| Problem::invalid("They are no longer asking for control.", "You still have it."))?;
                let (asker, _) = self.askers.remove(at);
                if request == ControlRequest::HandOver(id) {
                    self.pass_to(asker, now);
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
        self.turn.iter_mut().for_each(|turn| turn.idle_at = now.saturating_add(self.times.idle));
    }

    fn pass_to(&mut self, holder: Participant, now: Duration) {
        self.end_turn(ControlEnd::HandedOver);
        self.askers.retain(|(asker, _)| asker.id != holder.id);
        self.effects.push(Effect::Taken(holder.clone()));
        let [idle_at, ceiling_at] = [self.times.idle, self.times.ceiling].map(|time| now.saturating_add(time));
        self.turn = Some(Turn { holder, idle_at, ceiling_at, is_extended: false });
    }

    fn end_turn(&mut self, reason: ControlEnd) {
        if let Some(Turn { holder, .. }) = self.turn.take() {
            self.effects.push(Effect::Ended(self.last_release.insert(Release::new(holder, reason)).clone()));
        }
    }

    /// Whoever has asked gets it next, people before agents.
    fn free(&mut self, reason: ControlEnd, now: Duration) {
        self.end_turn(reason);
        if let Some((next, _)) = self.askers.iter().min_by_key(|(asker, _)| asker.role == Role::Agent) {
            self.pass_to(next.clone(), now);
        }
    }

    /// Ends one connection's control, or its asking.
    pub(super) fn dismiss(&mut self, id: u64, reason: ControlEnd, now: Duration) {
        self.askers.retain(|(asker, _)| asker.id != id);
        if self.is_held_by(id) {
            self.free(reason, now);
        }
    }

    /// Ends everyone's.
    pub(super) fn clear(&mut self, reason: ControlEnd) {
        self.end_turn(reason);
        let refuse = |(asker, _): (Participant, _)| {
            Effect::Refused(asker.id, declined("The node has taken control back.".into()))
        };
        self.effects.extend(self.askers.drain(..).map(refuse));
    }

    /// The earlier time limit: which, when it is warned of, and when it falls.
    fn limit(&self) -> Option<(ControlEnd, Duration, Duration)> {
        let turn = self.turn.as_ref()?;
        let (reason, length, at) = match turn.idle_at < turn.ceiling_at {
            true => (ControlEnd::Idle, self.times.idle, turn.idle_at),
            false => (ControlEnd::Ceiling, self.times.ceiling, turn.ceiling_at),
        };
        Some((reason, at.saturating_sub(WARNING.min(length / 2)), at))
    }

    /// Does what has fallen due. Call it before each event too.
    pub(super) fn tick(&mut self, now: Duration) {
        let name = self.turn.as_ref().map_or("", |turn| &turn.holder.name);
        let unanswered = self.askers.extract_if(.., |(_, until)| *until <= now);
        self.effects.extend(
            unanswered.map(|(asker, _)| Effect::Refused(asker.id, declined(format!("{name} did not answer.")))),
        );
        if let Some((reason, ..)) = self.limit().filter(|&(.., at)| at <= now) {
            self.free(reason, now);
        }
    }

    /// When the state next changes by itself.
    pub(super) fn due(&self, now: Duration) -> Option<Duration> {
        let limit = self.limit().map(|(_, warning_at, at)| if now < warning_at { warning_at } else { at });
        self.askers.iter().map(|&(_, until)| until).chain(limit).min()
    }

    pub(super) fn state(&self, now: Duration) -> ControlState {
        let mut state = ControlState::default();
        let limit = self.limit().filter(|&(_, warning_at, _)| warning_at <= now);
        state.allowed = self.allowed;
        state.holder = self.turn.as_ref().map(|turn| turn.holder.clone());
        state.askers = self.askers.iter().map(|(asker, _)| asker.clone()).collect();
        state.countdown = limit.map(|(reason, _, at)| Countdown::new(reason, at.saturating_sub(now)));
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

    fn lock() -> Lock {
        Lock::new("control".parse().unwrap(), ControlTimes::default())
    }

    /// What happens to requests at these seconds, and for three hours. The lock is woken only when it says so.
    fn story(requests: &[(u64, u64, ControlRequest)]) -> String {
        let (mut lock, mut requests, mut lines, mut now) =
            (lock(), requests.iter().peekable(), Vec::new(), Duration::ZERO);
        while let Some(next) =
            requests.peek().map(|next| Duration::from_secs(next.0)).into_iter().chain(lock.due(now)).min()
        {
            now = next;
            lock.tick(now);
            requests
                .next_if(|next| next.0 == now.as_secs())
                .into_iter()
                .for_each(|&(_, id, request)| lock.request(who(id), request, now));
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
            story(&[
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
            story(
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
            story(&[(0, 4, Take), (1, 5, Take), (2, 1, Take), (3, 4, Take), (4, 1, GiveBack)]),
            "0 #4 takes; 1 #5 hears #4 has control.; 2 #4 handed-over; 2 #1 takes; 3 #4 hears #1 has control.; 4 #1 given-back"
        );
    }

    #[test]
    fn each_time_limit_is_warned_of_and_can_be_put_off() {
        assert_eq!(
            story(&[(0, 1, Take), (590, 1, Keep)]),
            "0 #1 takes; 540 idle in 60s; 1130 idle in 60s; 1190 #1 idle"
        );
        let mut busy: Vec<_> =
            (0..15).map(|step| (500 * step, 1, Take)).chain([(3590, 1, Extend), (3700, 1, Extend)]).collect();
        busy.sort_by_key(|request| request.0);
        assert_eq!(
            story(&busy),
            "0 #1 takes; 3540 ceiling in 60s; 3700 #1 hears Control can be extended only once.; 7140 ceiling in 60s; 7200 #1 ceiling"
        );
    }

    #[test]
    fn whatever_is_asked_each_turn_ends_before_the_next_begins() {
        let (mut lock, mut dice, mut now, mut holder) = (lock(), fastrand::Rng::with_seed(6), Duration::ZERO, None);
        for _ in 0..20_000 {
            now += Duration::from_secs(dice.u64(..40));
            lock.tick(now);
            let (id, other) = (dice.u64(..6), dice.u64(..6));
            match [Take, Ask, GiveBack, Keep, Extend, HandOver(other), Decline(other), Unknown].get(dice.usize(..9)) {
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
