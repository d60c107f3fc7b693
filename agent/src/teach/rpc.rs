//! Calls in JSON on a node's channel.

use framewire_engine::{
    Bytes, ChannelEvent, NodeChannel, Participant, Problem,
    builtin::{self, JsonPart, MAX_PART_LENGTH},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::skills::Answer;

pub(super) struct Caller {
    pub(super) who: Participant,
    id: u32,
}

/// `None` once the node has stopped. It is cancel safe.
pub(super) async fn next_call<T: DeserializeOwned>(channel: &NodeChannel) -> Option<(Caller, Result<T, Problem>)> {
    loop {
        if let ChannelEvent::Message { from, data, .. } = channel.next_event().await.ok()?
            && let Some(JsonPart { id, data, .. }) = builtin::decode(data)
        {
            // The cause could repeat a secret.
            let malformed =
                |_| Problem::invalid("This call is malformed, or from a later release.", "Update the node.");
            return Some((Caller { who: from, id }, serde_json::from_slice(&data).map_err(malformed)));
        }
    }
}

pub(super) async fn answer(channel: &NodeChannel, Caller { who, id }: Caller, outcome: Result<Value, Problem>) {
    let mut rest = Bytes::from(json!(Answer::from(outcome)).to_string());
    while !rest.is_empty() {
        let data = rest.split_to(rest.len().min(MAX_PART_LENGTH));
        if channel.send_to(&who, builtin::encode(&JsonPart { id, has_more: !rest.is_empty(), data })).await.is_err() {
            return;
        }
    }
}
