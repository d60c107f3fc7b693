//! One call at a time acts, with control, which a person can take away at any moment.

use std::time::Duration;

use framewire_engine::{ControlEnd, ControlRequest, Problem, Role, ViewerEvent, code};
use tokio::{sync::MutexGuard, time::timeout};

use super::{
    desk::{Desk, State},
    failure::{Applied, Failure, Outcome},
    tools::Later,
};

const TIME_IN_LINE: Duration = Duration::from_secs(10);
const TIME_TO_GRANT: Duration = Duration::from_secs(10);
/// The refusals of a screenshot's fence, and of a second extension.
const OF_OTHER_REQUESTS: [&str; 3] = [code::BUDGET_SPENT, code::INVALID_ARGUMENT, code::PRESET_LIMITED];

pub(super) fn given_up() -> Failure {
    Problem::new(code::TIMED_OUT, "The host gave the call up.", "Call again.").into()
}

impl State {
    pub(super) fn held_by_another(&self) -> Option<Problem> {
        let holder = self.viewer.control().holder.as_ref().filter(|_| !self.viewer.has_control())?;
        let hint = "Call computer_wait with until=control, and then take a new screenshot.";
        Some(match holder.role {
            Role::Agent => {
                Problem::new(code::CONTROL_HELD, format!("Another agent, {}, has control.", holder.name), hint)
            }
            _ => Problem::new(code::PAUSED, format!("{} has taken over.", holder.name), hint),
        })
    }

    /// The failure of something that the node was sent.
    pub(super) fn refusal(&self, problem: &Problem, is_partial: bool) -> Failure {
        let is_of_control = [code::CONTROL_HELD, code::NOT_IN_CONTROL].contains(&problem.code());
        let problem = self.held_by_another().filter(|_| is_of_control).unwrap_or_else(|| problem.clone());
        Failure::from(problem).but(if is_partial { Applied::Unknown } else { Applied::No })
    }

    /// Fails once no answer can come to what was sent.
    pub(super) fn check_connection(&self, event: &ViewerEvent) -> Outcome<()> {
        match event {
            ViewerEvent::Interrupted(problem)
                if !self.viewer.control().allowed.any() || problem.code() == code::NODE_STALLED =>
            {
                Err(Failure::from(problem.clone()).but(Applied::Unknown))
            }
            _ => Ok(()),
        }
    }
}

impl Desk {
    /// Calls get it in the order that they came.
    pub(super) async fn await_turn(&self, cancelled: &mut Later<()>) -> Outcome<MutexGuard<'_, ()>> {
        let busy = |_| {
            Problem::new(code::INPUT_BUSY, "Earlier calls are still under way.", "Call again when they have answered.")
        };
        tokio::select! {
            biased;
            () = cancelled => Err(given_up()),
            turn = timeout(TIME_IN_LINE, self.hands.lock()) => Ok(turn.map_err(busy)?),
        }
    }

    /// A turn that has been extended is begun anew if it could end in the middle of the call.
    pub(super) async fn take_control(&self, may_be_long: bool) -> Outcome<()> {
        let taking = self.watch(move |state, event| {
            let lock = state.viewer.control();
            let is_ending = lock.countdown.as_ref().is_some_and(|countdown| countdown.reason == ControlEnd::Ceiling);
            let will_last = lock.can_extend || !is_ending && !may_be_long;
            match event {
                _ if state.viewer.has_control() && will_last => return Ok(Some(())),
                Some(ViewerEvent::Refused(problem)) if !OF_OTHER_REQUESTS.contains(&problem.code()) => {
                    return Err(state.refusal(problem, false));
                }
                Some(event) => state.check_connection(event).map_err(|failure| failure.but(Applied::No))?,
                None => {
                    state.held_by_another().map_or(Ok(()), Err)?;
                    if state.viewer.id().is_none() {
                        state.check_picture()?;
                    }
                    state.viewer.has_control().then(|| state.give_back());
                    state.viewer.request_control(ControlRequest::Take);
                }
            }
            Ok(None)
        });
        let silent = |_| Problem::new(code::TIMED_OUT, "The node did not answer.", "Try again.");
        timeout(TIME_TO_GRANT, taking).await.map_err(silent)?
    }
}
