//! The commands that the HTTP API has too.

use clap::Subcommand;

use super::{
    audit,
    output::{CommandOutput, Context},
    recordings, rules, status, token, usage,
};
use crate::Problem;

#[derive(Subcommand)]
pub(super) enum StateCommand {
    /// Print a link: for `framewire share --relay`, for a viewer, for a group's page, or for an operator
    Token(token::Arguments),
    /// Show each relay, node and viewer, with its preset, rate and delay
    Status,
    /// Show the bytes of a month, and where they are heading
    Usage(usage::Arguments),
    /// Set the highest preset or the bandwidth of the relay, a node or a token, at once
    Limit(rules::LimitArguments),
    /// Stop the picture of one node or of all
    Pause(rules::PauseArguments),
    /// Cut off a token or a holder, for good
    Revoke(rules::RevokeArguments),
    /// Show who watched, who held control, and who was refused
    Audit(audit::Arguments),
    /// List the recordings, or delete some
    Recordings(recordings::Arguments),
}

impl StateCommand {
    pub(super) fn run(self, context: &Context<'_>) -> Result<CommandOutput, Problem> {
        match self {
            Self::Token(arguments) => token::run(arguments, context),
            Self::Status => status::run(context),
            Self::Usage(arguments) => usage::run(arguments, context),
            Self::Limit(arguments) => rules::limit(arguments, context),
            Self::Pause(arguments) => rules::pause(arguments, context),
            Self::Revoke(arguments) => rules::revoke(arguments, context),
            Self::Audit(arguments) => audit::collect(arguments, context),
            Self::Recordings(arguments) => recordings::run(arguments, context),
        }
    }
}
