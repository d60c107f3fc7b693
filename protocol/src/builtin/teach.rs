//! The channels of demonstrations and skills. Their payloads are JSON, which `framewire-agent` defines.

use bytes::Bytes;

use crate::{Channel, Delivery, Direction, Scope, field::fields};

/// From the node, the demonstration that is being recorded.
pub const TEACHING: &str = "framewire.teaching";
/// Calls that start and finish one.
pub const TEACH: &str = "framewire.teach";
/// Calls on the stored demonstrations and skills.
pub const SKILLS: &str = "framewire.skills";
/// For a recording, the id of the demonstration that an agent's run is kept as.
pub const RUNS: &str = "framewire.runs";

/// [`TEACHING`], [`TEACH`] and [`RUNS`].
pub fn recorder_channels() -> [Channel; 3] {
    [
        Channel::new(TEACHING, Delivery::Latest, Scope::Picture),
        Channel { name: TEACH.into(), ..skills_channel() },
        Channel { is_recorded: true, is_listed: true, ..Channel::new(RUNS, Delivery::Broadcast, Scope::Picture) },
    ]
}

pub fn skills_channel() -> Channel {
    Channel {
        direction: Direction::Both,
        needs_control: false,
        ..Channel::new(SKILLS, Delivery::Unicast, Scope::Teach)
    }
}

/// A call, or a part of its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonPart {
    pub id: u32,
    pub has_more: bool,
    pub data: Bytes,
}

fields!(inline JsonPart { id, has_more, data });
