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

pub(super) fn given_up() -> Failure {
    Problem::new(code::TIMED_OUT, "The host gave the call up.", "Call again.").into()
}

impl State {
    fn paused(&self) -> Option<Problem> {
        let person = self.viewer.control().holder.as_ref().filter(|holder| holder.role != Role::Agent)?;
        let hint = "Call computer_wait with until=control, and then take a new screenshot.";
        Some(Problem::new(code::PAUSED, format!("{} has taken over.", person.name), hint))
    }

    /// The failure of something that the node was sent.
    pub(super) fn refusal(&self, problem: &Problem, is_partial: bool) -> Failure {
        let is_of_control = [code::CONTROL_HELD, code::NOT_IN_CONTROL].contains(&problem.code());
        let problem = self.paused().filter(|_| is_of_control).unwrap_or_else(|| problem.clone());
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

    /// A turn that is about to reach its ceiling is begun anew, so that it does not end in the middle of a call.
    pub(super) async fn take_control(&self) -> Outcome<()> {
        let taking = self.watch(|state, event| {
            let countdown = state.viewer.control().countdown.as_ref();
            let is_ending = countdown.is_some_and(|countdown| countdown.reason == ControlEnd::Ceiling);
            match event {
                _ if state.viewer.has_control() && !is_ending => return Ok(Some(())),
                Some(ViewerEvent::Refused(problem)) => return Err(state.refusal(problem, false)),
                Some(event) => state.check_connection(event).map_err(|failure| failure.but(Applied::No))?,
                None => {
                    state.paused().map_or(Ok(()), Err)?;
                    if state.viewer.id().is_none() {
                        state.check_picture()?;
                    }
                    state.viewer.has_control().then(|| state.viewer.request_control(ControlRequest::GiveBack));
                    state.viewer.request_control(ControlRequest::Take);
                }
            }
            Ok(None)
        });
        let silent = |_| Problem::new(code::TIMED_OUT, "The node did not answer.", "Try again.");
        timeout(TIME_TO_GRANT, taking).await.map_err(silent)?
    }
}
