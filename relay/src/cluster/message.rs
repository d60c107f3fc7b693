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
