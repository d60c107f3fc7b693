//! One call acts at a time, and only with control, which a person can take away at any moment.

use std::time::Duration;

use framewire_engine::{ControlEnd, ControlRequest, ViewerEvent, code};
use tokio::{
    sync::OwnedMutexGuard,
    time::{Instant, timeout},
};

use super::{cancellation::Cancellation, handle::Session};
use crate::error::{Applied, Error, Result};

const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);
const GRANT_TIMEOUT: Duration = Duration::from_secs(10);
/// These refuse a screenshot's fence or a second extension, not a request for control.
pub(super) const UNRELATED_REFUSALS: [&str; 3] = [code::BUDGET_SPENT, code::INVALID_ARGUMENT, code::PRESET_LIMITED];

/// The relay's allowance refills within a second.
const RATE_LIMIT_RETRIES: u32 = 40;
const RATE_LIMIT_PAUSE: Duration = Duration::from_millis(25);

/// Slows a script's loop down to the relay's limit. `attempt` must be one whose refusal names it.
pub(super) async fn within_rate_limit<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 0..RATE_LIMIT_RETRIES {
        match attempt().await {
            Err(error) if error.problem().code() == code::RATE_LIMITED && error.applied() == Applied::No => {
                tokio::time::sleep(RATE_LIMIT_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

impl Session {
    /// Calls get the lock in the order in which they first polled for it. The time in which an earlier call waits for
    /// approval does not count against the timeout.
    pub(crate) async fn lock_actions(&self, cancellation: &Cancellation) -> Result<OwnedMutexGuard<()>> {
        let patience = async {
            loop {
                let start = Instant::now();
                tokio::time::sleep(QUEUE_TIMEOUT).await;
                if !self.with_state(move |state| Ok(state.tasks.has_asked_since(start))).await.unwrap_or(false) {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = cancellation.cancelled() => Err(Error::cancelled()),
            guard = self.action_lock.clone().lock_owned() => Ok(guard),
            () = patience => {
                Err(Error::new(code::INPUT_BUSY, "Earlier calls are still under way.", "Call again when they have answered."))
            }
        }
    }

    /// Control that cannot be extended again is given back and taken anew, if it could end during the call.
    pub(crate) async fn take_control(&self, may_take_long: bool) -> Result<()> {
        let granted = self.observe(move |state, event| {
            if state.viewer.has_control() {
                // The agent goes on by itself.
                state.help.withdraw(&mut state.viewer);
            }
            let control = state.viewer.control();
            let is_ending = control.countdown.as_ref().is_some_and(|countdown| countdown.reason == ControlEnd::Ceiling);
            let will_last = control.can_extend || !is_ending && !may_take_long;
            if state.viewer.has_control() && will_last {
                return Ok(Some(()));
            }
            match event {
                None => {
                    state.check_control_free()?;
                    if state.viewer.id().is_none() {
                        state.check_live()?;
                    }
                    if state.viewer.has_control() {
                        state.release_control();
                    }
                    state.viewer.request_control(ControlRequest::Take);
                }
                Some(ViewerEvent::Refused(problem)) if !UNRELATED_REFUSALS.contains(&problem.code()) => {
                    return Err(state.refusal(problem, false));
                }
                Some(event) => state.check_connection(event).map_err(|error| error.with_applied(Applied::No))?,
            }
            Ok(None)
        });
        let timed_out = |_| Error::new(code::TIMED_OUT, "The node did not answer.", "Try again.");
        timeout(GRANT_TIMEOUT, granted).await.map_err(timed_out)?
    }
}
