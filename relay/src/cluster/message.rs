//! What relays tell each other, as JSON, apart from tunnelled messages.

use bytes::Bytes;
use framewire_command::ProblemJson;
use framewire_protocol::{Message, RelayAddress};
use framewire_transport::{Connection, Sender};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::store::Member;
use crate::{
    Problem,
    admin::Request,
    cap_shares::Demand,
    registry::NodeReport,
    rules::{RuleChange, Target},
};

const PART_LENGTH: usize = 64 << 10;
const MAX_LENGTH: usize = 64 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PeerState {
    pub(crate) member: Member,
    pub(crate) address: RelayAddress,
    pub(crate) is_draining: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PeerMessage {
    /// The first answer to PeerHello.
    Welcome,
    /// Twice a second, and so also the sign of life.
    State {
        state: PeerState,
        demands: Vec<(Target, Demand)>,
    },
    /// Those that have changed.
    Nodes(Vec<NodeReport>),
    /// For a relay that is cut off from the database.
    Rules {
        version: u64,
        changes: Vec<RuleChange>,
    },
    /// A node of this name has connected to the sender. The receiver's own is disconnected if it is silent.
    Claim(String),
    /// From a command.
    Ask(Request),
    Answer(Result<Value, ProblemJson>),
}

impl PeerMessage {
    pub(crate) fn send(&self, to: &Sender) {
        let mut rest = Bytes::from(serde_json::to_vec(self).unwrap_or_default());
        while !rest.is_empty() {
            let data = rest.split_to(rest.len().min(PART_LENGTH));
            to.send(Message::PeerData { data, is_last: rest.is_empty() });
        }
    }

    /// `None` for a kind from a later release. Not cancel safe.
    pub(crate) async fn receive(from: &mut Connection) -> Result<Option<Self>, Problem> {
        let mut json = Vec::new();
        loop {
            let Message::PeerData { data, is_last } = from.receive().await? else { continue };
            if json.len() + data.len() > MAX_LENGTH {
                return Err(Problem::violation("a relay's message is too long"));
            }
            json.extend_from_slice(&data);
            if is_last {
                return Ok(serde_json::from_slice(&json).ok());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use framewire_protocol::Route;

    use super::*;

    #[tokio::test]
    async fn a_long_message_arrives_and_an_endless_one_is_refused_at_the_limit() {
        let (mut near, mut far) = Connection::pair();
        near.expect(Route::Peer);
        let name = "x".repeat(100 * PART_LENGTH);
        PeerMessage::Claim(name.clone()).send(near.sender());
        assert!(matches!(PeerMessage::receive(&mut far).await, Ok(Some(PeerMessage::Claim(found))) if found == name));

        let data = Bytes::from(vec![b' '; PART_LENGTH]);
        let send = async {
            for _ in 0..=MAX_LENGTH / PART_LENGTH {
                near.sender().send(Message::PeerData { data: data.clone(), is_last: false });
                tokio::task::yield_now().await;
            }
        };
        let (received, ()) = tokio::join!(PeerMessage::receive(&mut far), send);
        assert!(received.unwrap_err().message().contains("too long"));
    }
}
