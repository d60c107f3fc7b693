//! `computer_ask_human`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::millis_or;
use crate::{computer::Computer, error::Result, mcp::response::Response, session::HelpOutcome, tools::help::AskHuman};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct AskArguments {
    /// What the person is to do, in a sentence.
    message: String,
    /// 50,000 by default, and at most 3,600,000.
    timeout_ms: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct AskResult {
    /// `helped`, `declined`, or `waiting`: then call again with the same message.
    outcome: &'static str,
    /// Who helped or declined.
    person: Option<String>,
    /// False while it is `waiting`.
    answered: bool,
}

pub(in crate::mcp) async fn ask_human(computer: Computer, arguments: AskArguments) -> Result<Response<AskResult>> {
    let mut request = AskHuman::new(arguments.message);
    request.timeout = millis_or(arguments.timeout_ms, request.timeout);
    let (summary, outcome, person) = match computer.ask_human(request).await? {
        HelpOutcome::Helped(name) => {
            (format!("{name} took over and gave back. Take a new screenshot."), "helped", Some(name))
        }
        HelpOutcome::Declined(name) => (format!("{name} declined."), "declined", Some(name)),
        HelpOutcome::Waiting => {
            ("Nobody has answered yet. Call again with the same message to go on waiting.".into(), "waiting", None)
        }
    };
    Ok(Response::new(summary, AskResult { outcome, answered: person.is_some(), person }))
}
