//! The channels through which people follow an agent, and help it.

use bytes::Bytes;

use crate::{
    Channel, Delivery, Direction, Participant, Scope,
    field::{Field, fields, tagged},
};

/// From the node, an optional [`HelpRequest`]. To it, a [`HelpMessage`].
pub const HELP: &str = "framewire.help";
/// A line of text for each action of an agent on the desktop.
pub const ACTIONS: &str = "framewire.actions";
/// A line of text for the start and the end of each command.
pub const COMMANDS: &str = "framewire.commands";
/// One [`CommandOutput`] after another.
pub const OUTPUT: &str = "framewire.output";

/// Of a request for help, in bytes.
pub const MAX_HELP_LENGTH: usize = 1000;

pub fn help_channel() -> Channel {
    Channel { direction: Direction::Both, needs_control: false, ..Channel::new(HELP, Delivery::Latest, Scope::Picture) }
}

pub fn actions_channel() -> Channel {
    listed_channel(ACTIONS, Scope::Picture)
}

pub fn commands_channel() -> Channel {
    listed_channel(COMMANDS, Scope::Exec)
}

pub fn output_channel() -> Channel {
    Channel::new(OUTPUT, Delivery::SnapshotThenTail, Scope::Exec)
}

fn listed_channel(name: &str, scope: Scope) -> Channel {
    Channel { is_recorded: true, is_listed: true, ..Channel::new(name, Delivery::Broadcast, scope) }
}

tagged! {
    pub enum HelpMessage {
        /// From an agent. It replaces any earlier request.
        1 Ask { number: u32, text: String }
        /// From the agent that asked.
        2 Withdraw {}
        /// From a person with a control link.
        3 Decline { number: u32 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HelpRequest {
    pub number: u32,
    pub by: Participant,
    pub text: String,
    pub declined_by: Option<Participant>,
}

/// The end of what a command has written to stdout and stderr. It replaces the last one of its number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandOutput {
    /// That of its [`Activity`](crate::Activity).
    pub number: u64,
    pub is_cut: bool,
    pub data: Bytes,
}

fields!(record HelpRequest { number, by, text, declined_by });
fields!(record CommandOutput { number, is_cut, data });
