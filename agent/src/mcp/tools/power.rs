//! `computer_power`.

use framewire_engine::builtin::PastCommand;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{computer::Computer, error::Result, mcp::response::Response};

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Wake,
    Sleep,
    Reset,
    ResetBrowser,
    Commands,
}

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct PowerArguments {
    action: Action,
    /// For a reset: the computer's name.
    confirm: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct CommandResult {
    /// In seconds since 1970.
    time: u64,
    by: String,
    command: String,
    stage: String,
    exit_code: Option<i32>,
    /// Its end.
    output: String,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct PowerResult {
    /// After the action.
    state: &'static str,
    commands: Option<Vec<CommandResult>>,
}

pub(in crate::mcp) async fn power(computer: Computer, arguments: PowerArguments) -> Result<Response<PowerResult>> {
    let confirm = arguments.confirm.unwrap_or_default();
    let describe = |PastCommand { time, by, command, stage, exit_code, output }| CommandResult {
        time,
        by,
        command,
        stage: stage.to_string(),
        exit_code,
        output,
    };
    let mut commands = None;
    match arguments.action {
        Action::Wake => computer.wake().await?,
        Action::Sleep => computer.sleep().await?,
        Action::Reset => computer.reset(&confirm).await?,
        Action::ResetBrowser => computer.reset_browser(&confirm).await?,
        Action::Commands => commands = Some(computer.recent_commands().await?.into_iter().map(describe).collect()),
    }
    let state = computer.status().await?.computer.map_or("unknown", |status| status.state.as_str());
    Ok(Response::new(format!("The computer is {state}."), PowerResult { state, commands }))
}
