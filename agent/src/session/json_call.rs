//! Calls on the node's demonstrations and skills.

use std::time::Duration;

use framewire_engine::{
    Problem, ViewerEvent,
    builtin::{self, JsonPart},
    code,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;

use super::handle::Session;
use crate::{
    error::{Applied, Error, Result},
    skills::Answer,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(45);
/// Far more than a node sends for one call.
const MAX_ANSWER_BYTES: usize = 16 << 20;

impl Session {
    pub(crate) async fn call_json<T: DeserializeOwned>(
        &self,
        channel: &'static str,
        call: impl Serialize,
    ) -> Result<T> {
        self.await_channel(channel).await?;
        let mut request = JsonPart { id: 0, has_more: false, data: serde_json::json!(call).to_string().into() };
        let mut answer = Vec::new();
        let answered = self.observe(move |state, event| {
            // A computer's node connects anew at each wake and sleep, and these calls can be repeated.
            let is_lost = matches!(event, Some(ViewerEvent::Channels))
                && channel == builtin::SKILLS
                && state.viewer.offers(channel);
            match event.filter(|_| !is_lost) {
                None => {
                    request.id = state.next_call_id();
                    answer.clear();
                    state.viewer.subscribe(channel);
                    state.viewer.send_message(channel, builtin::encode(&request))?;
                }
                Some(ViewerEvent::ChannelMessage(message)) if message.channel == channel => {
                    let Some(part) =
                        builtin::decode(message.data.clone()).filter(|part: &JsonPart| part.id == request.id)
                    else {
                        return Ok(None);
                    };
                    answer.extend(part.data);
                    if !part.has_more || answer.len() > MAX_ANSWER_BYTES {
                        return Ok(Some(std::mem::take(&mut answer)));
                    }
                }
                Some(ViewerEvent::Refused(problem))
                    if [code::INPUT_BUSY, code::PAUSED, code::RATE_LIMITED].contains(&problem.code()) =>
                {
                    return Err(problem.clone().into());
                }
                Some(ViewerEvent::Interrupted(problem))
                    if [code::ASLEEP, code::WAKING].contains(&problem.code()) && channel == builtin::SKILLS => {}
                Some(event) => state.check_connection(event)?,
            }
            Ok(None)
        });
        let timed_out =
            |_| Error::new(code::TIMED_OUT, "The node did not answer.", "Try again.").with_applied(Applied::Unknown);
        let answer = timeout(CALL_TIMEOUT, answered).await.map_err(timed_out)??;
        let unreadable =
            |_| Error::new(code::VERSION_UNSUPPORTED, "The node's answer cannot be read.", "Update this program.");
        let outcome: Result<T, Problem> = serde_json::from_slice::<Answer<T>>(&answer).map_err(unreadable)?.into();
        Ok(outcome?)
    }
}
