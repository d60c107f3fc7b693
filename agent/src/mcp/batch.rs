//! `computer_batch`.

use framewire_engine::{Problem, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    response::Response,
    schema::Object,
    tool::{self, PreparedCall, Tool},
    tools::common::{AfterInputArguments, ScreenshotResult, with_screenshot},
};
use crate::{
    computer::Computer,
    error::{Applied, Error, Result},
};

const MAX_ACTIONS: usize = 100;

#[derive(Deserialize, JsonSchema)]
struct Action {
    /// Any other tool's name, such as `computer_click`.
    #[serde(alias = "name")]
    tool: Option<String>,
    /// That tool's arguments.
    #[serde(alias = "args", alias = "input")]
    arguments: Option<Object>,
    /// Models also write the arguments beside the name.
    #[serde(flatten)]
    #[schemars(skip)]
    rest: Object,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct BatchArguments {
    /// Up to 100.
    #[serde(alias = "steps")]
    actions: Vec<Action>,
    #[serde(flatten)]
    after: AfterInputArguments,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct BatchResult {
    /// How many actions succeeded. In an error, this is also the index of the one that failed.
    completed: usize,
    /// The result of each of them.
    #[schemars(with = "Vec<Object>")]
    results: Vec<Value>,
    screenshot: Option<ScreenshotResult>,
}

fn at_action(index: usize, error: &Error) -> Error {
    let problem = error.problem();
    Problem::new(problem.code(), format!("Action {}: {problem}", index + 1), problem.hint()).into()
}

fn prepare(tools: &[Tool], computer: &Computer, Action { tool, arguments, mut rest }: Action) -> Result<PreparedCall> {
    let mut given_as = |key: &str| rest.remove(key)?.as_str().map(String::from);
    let name = tool.or_else(|| given_as("action")).or_else(|| given_as("type"));
    let name = name.ok_or_else(|| Error::invalid("It names no tool.", "Give `tool` and `arguments`."))?;
    rest.extend(arguments.unwrap_or_default());
    tool::prepare(tools, computer, &name, rest)
}

/// What follows a wait or a command depends on it.
fn check_met(response: Response<Value>) -> Result<Response<Value>> {
    match response.error {
        Some(error) => Err(error),
        None if response.result["met"] == false || response.result["answered"] == false => {
            Err(Error::new(code::TIMED_OUT, response.summary, "Take a screenshot."))
        }
        None if !["null", "0"].contains(&response.result["exit_code"].to_string().as_str())
            || response.result["ended"] == "timed-out" =>
        {
            let errors = response.result["stderr"].as_str().unwrap_or_default().trim();
            let hint =
                format!("Its errors: {:?}. End it in `|| true` to go on all the same.", format!("{errors:.500}"));
            Err(Error::new(code::COMMAND_FAILED, response.summary, hint).with_applied(Applied::Yes))
        }
        None => Ok(response),
    }
}

pub(super) async fn run(
    tools: &[Tool],
    computer: Computer,
    arguments: BatchArguments,
) -> Result<Response<BatchResult>> {
    let count = arguments.actions.len();
    if !(1..=MAX_ACTIONS).contains(&count) {
        return Err(Error::invalid(format!("A batch has 1 to {MAX_ACTIONS} actions."), "Split it."));
    }
    let after = arguments.after.into();
    // A mistake in any action is found before the first is carried out.
    let prepare = |(index, action)| prepare(tools, &computer, action).map_err(|error| at_action(index, &error));
    let calls: Vec<_> = arguments.actions.into_iter().enumerate().map(prepare).collect::<Result<_>>()?;

    let mut results = Vec::new();
    let mut last_png = None;
    let mut error = None;
    for (index, call) in calls.into_iter().enumerate() {
        let outcome = if computer.cancellation.is_cancelled() { Err(Error::cancelled()) } else { call.await };
        match outcome.and_then(check_met) {
            Ok(Response { result, png, .. }) => {
                results.push(result);
                last_png = png.or(last_png);
            }
            Err(failure) => {
                error = Some(at_action(index, &failure).with_applied(if index == 0 {
                    failure.applied()
                } else {
                    Applied::Unknown
                }));
                break;
            }
        }
    }
    let screenshot = computer.screenshot_when_still(after).await.unwrap_or_else(|failure| {
        error.get_or_insert(failure.with_applied(Applied::Yes));
        Default::default()
    });
    let completed = results.len();
    let summary = format!("Carried out {completed} of {count} actions.");
    let response =
        with_screenshot(summary, screenshot.screenshot, |screenshot| BatchResult { completed, results, screenshot });
    Ok(Response { png: response.png.or(last_png), error, ..response })
}
