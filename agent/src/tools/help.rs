//! Asking a person for help.

use std::time::Duration;

use framewire_engine::builtin::{self, MAX_HELP_LENGTH};

use crate::{
    computer::Computer,
    error::{Error, Result},
    limits::check_millis,
    session::{HelpOutcome, Permission},
};

/// Below the minute at which hosts cancel a call.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(50);

/// The request of [`Computer::ask_human`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AskHuman {
    /// What the person is to do, in up to 1,000 bytes.
    pub text: String,
    /// 50 s by default, and at most an hour. Reaching it is not an error.
    pub timeout: Duration,
}

impl AskHuman {
    /// Waits up to 50 s.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), timeout: DEFAULT_TIMEOUT }
    }
}

impl Computer {
    /// Shows a request to the people who watch, and waits until one has taken over and given back, or has declined.
    ///
    /// After a timeout, call it again with the same text to go on waiting. The request is withdrawn when the agent acts,
    /// or after two minutes without a call.
    pub async fn ask_human(&self, request: AskHuman) -> Result<HelpOutcome, Error> {
        let session = &self.session;
        let _call = session.begin_call(Permission::Act, &self.cancellation).await?;
        check_millis("timeout_ms", request.timeout, 1..=3_600_000)?;
        let text = request.text.trim().to_owned();
        if !(1..=MAX_HELP_LENGTH).contains(&text.len()) {
            return Err(Error::invalid(
                "A request has 1 to 1,000 bytes.",
                "Say in a sentence what the person is to do.",
            ));
        }
        // Earlier actions would withdraw the request.
        drop(session.lock_actions(&self.cancellation).await?);
        session.await_channel(builtin::HELP).await?;

        let withdrawal = session.on_drop(|state| state.help.withdraw(&mut state.viewer));
        let answered = session.observe(move |state, event| {
            if event.is_none() {
                state.help.ask(&text, &mut state.viewer);
            }
            let replaced =
                || Error::invalid("Another call has withdrawn the request.", "Make no other while it waits.");
            Ok(Some(state.help.take_outcome(&text).ok_or_else(replaced)?)
                .filter(|outcome| *outcome != HelpOutcome::Waiting))
        });
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(request.timeout, answered) => outcome.unwrap_or(Ok(HelpOutcome::Waiting)),
            () = self.cancellation.cancelled() => return Err(Error::cancelled()),
        };
        withdrawal.disarm();
        outcome
    }
}
