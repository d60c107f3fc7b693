//! The role of a connection.

use bytes::{Bytes, BytesMut};
use serde::{Deserialize, Serialize};

use crate::field::{Field, Malformed};

/// What a token's bearer may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Watches.
    Viewer = 0,
    /// A person who may also ask for control.
    Controller = 1,
    /// A program that may also ask for control.
    Agent = 2,
    /// Shares a desktop.
    Node = 3,
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Viewer, Self::Controller, Self::Agent, Self::Node];

    /// As a token spells it.
    pub fn as_str(self) -> &'static str {
        ["viewer", "controller", "agent", "node"][self as usize]
    }

    /// Whether it may ask for control.
    pub fn may_control(self) -> bool {
        matches!(self, Self::Controller | Self::Agent)
    }
}

impl Field for Role {
    fn put(&self, out: &mut BytesMut) {
        (*self as u32).put(out);
    }

    fn get(input: &mut Bytes) -> Result<Self, Malformed> {
        Self::ALL.get(u32::get(input)? as usize).copied().ok_or("unknown role")
    }
}
