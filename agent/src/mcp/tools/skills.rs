//! The tools of demonstrations and skills.

use std::collections::BTreeMap;

use framewire_engine::quoted;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::common::{ScreenshotResult, millis_or, with_screenshot};
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    replay::{RunSkill, Stop},
    skills::{DemonstrationInfo, Listing, StepInfo},
};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct StartArguments {
    /// What the task is, in up to 80 characters.
    title: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(in crate::mcp) struct Nothing {}

pub(in crate::mcp) async fn teach_start(computer: Computer, arguments: StartArguments) -> Result<Response<Nothing>> {
    computer.teach_start(&arguments.title).await?;
    Ok(Response::new("Recording. Do the task, and then call computer_teach_finish.".into(), Nothing {}))
}

pub(in crate::mcp) async fn teach_finish(computer: Computer, _: Nothing) -> Result<Response<DemonstrationInfo>> {
    let demonstration = computer.teach_finish().await?;
    let summary = match demonstration.steps.len() {
        0 => "Nothing was done, so nothing is kept.".into(),
        count => format!("Recorded {count} steps. They become a skill once a person approves them in the page."),
    };
    Ok(Response::new(summary, demonstration))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct SkillsArguments {
    /// Only this skill, with its steps.
    name: Option<String>,
    /// Only the demonstration with this id, with its steps.
    demonstration: Option<String>,
}

pub(in crate::mcp) async fn skills(computer: Computer, arguments: SkillsArguments) -> Result<Response<Listing>> {
    let mut listing = Listing::default();
    if let Some(name) = &arguments.name {
        listing.skills.push(computer.skill(name).await?);
    }
    if let Some(id) = &arguments.demonstration {
        listing.demonstrations.push(computer.demonstration(id).await?);
    }
    if arguments.name.or(arguments.demonstration).is_none() {
        listing = computer.skills().await?;
    }
    Ok(Response::new(
        format!("Skills: {}. Demonstrations: {}.", listing.skills.len(), listing.demonstrations.len()),
        listing,
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ProposeArguments {
    /// Its id.
    demonstration: String,
    /// One line of up to 80 characters.
    title: String,
    /// What the skill does and when to use it, in one line of up to 200 characters.
    description: String,
}

pub(in crate::mcp) async fn propose(computer: Computer, arguments: ProposeArguments) -> Result<Response<Nothing>> {
    computer.propose_wording(&arguments.demonstration, &arguments.title, &arguments.description).await?;
    Ok(Response::new("The person who reviews it will see the proposal.".into(), Nothing {}))
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct RunArguments {
    /// The skill's.
    name: String,
    /// A text for each of its parameters.
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    parameters: Option<BTreeMap<String, Value>>,
    /// The step to start with, counted from 1.
    from_step: Option<u32>,
    /// How long a step waits for its element and its effect; 10,000 by default.
    step_timeout_ms: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct RunResult {
    /// How many of the skill's steps are done.
    completed: u32,
    /// How many it has.
    total: u32,
    /// The number of the step at which it has stopped.
    step_number: Option<u32>,
    step: Option<StepInfo>,
    /// Why it has stopped.
    reason: Option<String>,
    screenshot: Option<ScreenshotResult>,
}

pub(in crate::mcp) async fn run(computer: Computer, arguments: RunArguments) -> Result<Response<RunResult>> {
    let mut request = RunSkill::new(arguments.name);
    for (name, value) in arguments.parameters.unwrap_or_default() {
        let text = match value {
            Value::String(text) => text,
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ => {
                return Err(Error::invalid(
                    format!("The parameter {} is no text.", quoted(&name)),
                    "Give it as a string.",
                ));
            }
        };
        request.parameters.push((name, text));
    }
    request.from_step = arguments.from_step.unwrap_or(request.from_step);
    request.step_timeout = millis_or(arguments.step_timeout_ms, request.step_timeout);
    let outcome = computer.run_skill(request).await?;
    let total = outcome.steps;
    let Some(Stop { number, step, error, screenshot }) = outcome.stop else {
        let result =
            RunResult { completed: total, total, step_number: None, step: None, reason: None, screenshot: None };
        return Ok(Response::new(format!("All {total} steps are done."), result));
    };
    let (summary, reason) = (format!("Stopped at step {number} of {total}: {}.", step.text), Some(error.to_string()));
    let result = |screenshot| RunResult {
        completed: number - 1,
        total,
        step_number: Some(number),
        step: Some(step),
        reason,
        screenshot,
    };
    Ok(Response { error: Some(error), ..with_screenshot(summary, screenshot, result) })
}
