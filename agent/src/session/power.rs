//! Requests to the supervisor of a computer that sleeps and wakes.

use std::{
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use framewire_engine::{
    Scope, ViewerEvent,
    builtin::{self, ComputerCall, ComputerReply, ComputerRequest, ComputerState, ComputerStatus, PastCommand},
    code,
};
use tokio::time::timeout;

use super::{cancellation::Cancellation, handle::Session, state::SessionState};
use crate::error::{Error, Result};

/// A wake or a sleep can include a whole home's transfer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1800);
/// The status comes one round trip after the channels.
const STATUS_TIMEOUT: Duration = Duration::from_secs(3);
const DORMANT: [&str; 2] = [code::ASLEEP, code::WAKING];

/// Fails if the supervisor cannot be reached. Its node leaves the relay for a moment at each wake and sleep.
fn check_supervisor(state: &SessionState) -> Result<()> {
    match state.check_live() {
        Err(error) if !state.viewer.offers(builtin::COMPUTER) && !DORMANT.contains(&error.problem().code()) => {
            Err(error)
        }
        _ => Ok(()),
    }
}

impl Session {
    pub(crate) fn is_computer(&self) -> bool {
        self.offer.borrow().is_some_and(|offer| offer.is_computer)
    }

    /// Wakes a computer, and keeps it awake until no call is left.
    pub(super) async fn keep_awake(&self, cancellation: &Cancellation) -> Result<()> {
        // Calls keep their order.
        let _turn = self.wake_lock.lock().await;
        if !self.with_state(|state| Ok(state.power.is_kept_awake)).await? {
            self.ask_supervisor(ComputerCall::Begin {}, cancellation).await?;
        }
        Ok(())
    }

    pub(crate) async fn ask_supervisor(
        &self,
        call: ComputerCall,
        cancellation: &Cancellation,
    ) -> Result<Vec<PastCommand>> {
        let channel = call.channel();
        let is_begin = call == ComputerCall::Begin {};
        let resulting_state = match call {
            ComputerCall::Begin {} | ComputerCall::Wake {} => Some(ComputerState::Awake),
            ComputerCall::Sleep {} | ComputerCall::Reset { .. } => Some(ComputerState::Asleep),
            _ => None,
        };
        // The supervisor knows a repeat by its id, and does not carry it out twice.
        let request = ComputerRequest { id: (RandomState::new().hash_one(()) as u32).max(1), call };
        let answered = self.observe(move |state, event| {
            match event {
                None | Some(ViewerEvent::Channels) if state.viewer.offers(channel) => {
                    state.power.has_begun |= is_begin;
                    state.viewer.subscribe(channel);
                    state.viewer.send_message(channel, builtin::encode(&request))?;
                }
                None | Some(ViewerEvent::Channels) if state.viewer.offers(builtin::COMPUTER) => {
                    let scope = if channel == builtin::COMPUTER_HISTORY { Scope::Exec } else { Scope::Computer };
                    return Err(scope.missing().into());
                }
                None | Some(ViewerEvent::Interrupted(_)) => check_supervisor(state)?,
                Some(ViewerEvent::Refused(problem))
                    if [code::INPUT_BUSY, code::PAUSED, code::RATE_LIMITED].contains(&problem.code()) =>
                {
                    return Err(problem.clone().into());
                }
                Some(ViewerEvent::ChannelMessage(message)) if message.channel == channel => {
                    match builtin::decode(message.data.clone()).filter(|reply: &ComputerReply| reply.id == request.id) {
                        Some(ComputerReply { problem: Some(problem), .. }) => return Err(problem.into()),
                        Some(reply) => {
                            state.power.is_kept_awake |= is_begin;
                            return Ok(Some(reply.commands));
                        }
                        None => {}
                    }
                }
                _ => {}
            }
            Ok(None)
        });
        let timed_out =
            |_| Error::new(code::TIMED_OUT, "The computer's supervisor did not answer.", "Ask for the status.");
        let commands = tokio::select! {
            outcome = timeout(REQUEST_TIMEOUT, answered) => outcome.map_err(timed_out)??,
            () = cancellation.cancelled() => return Err(Error::cancelled()),
        };
        if let Some(wanted) = resulting_state {
            self.await_state(wanted).await;
        }
        Ok(commands)
    }

    /// The status has a channel of its own, so a reply can overtake it. Another caller may have changed the state again.
    async fn await_state(&self, wanted: ComputerState) {
        let reached = self
            .observe(move |state, _| Ok(state.power.status.as_ref().filter(|status| status.state == wanted).map(drop)));
        _ = timeout(STATUS_TIMEOUT, reached).await;
    }

    /// `None` for a node that is no computer, or whose supervisor cannot be reached.
    pub(crate) async fn computer_status(&self) -> Option<ComputerStatus> {
        if !self.is_computer() {
            return None;
        }
        let known = self.observe(|state, _| check_supervisor(state).map(|()| state.power.status.clone()));
        timeout(STATUS_TIMEOUT, known).await.ok()?.ok()
    }
}
