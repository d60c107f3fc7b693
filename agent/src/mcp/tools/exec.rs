//! `computer_exec`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::millis_or;
use crate::{computer::Computer, error::Result, mcp::response::Response, tools::exec::Exec};

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ExecArguments {
    /// For bash, or on Windows for cmd.
    command: String,
    /// It is then killed, with all that it has started: 30,000 by default, and at most 3,600,000.
    timeout_ms: Option<u32>,
    /// Any text of your own. A command that is sent again with the same one does not run again.
    request_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct ExecResult {
    /// `finished`, `timed-out`, or for a repeated one also `stopped`.
    ended: String,
    exit_code: Option<i32>,
    stdout: String,
    stderr: String,
    /// There was more than 1 MiB of output.
    truncated: bool,
    /// This is the result of an earlier call with the same request_id.
    repeated: bool,
}

pub(in crate::mcp) async fn exec(computer: Computer, arguments: ExecArguments) -> Result<Response<ExecResult>> {
    let mut request = Exec::new(arguments.command);
    request.timeout = millis_or(arguments.timeout_ms, request.timeout);
    request.request_id = arguments.request_id;

    let output = computer.exec(request).await?;
    let ending = match output.exit_code {
        Some(code) => format!("exited with {code}"),
        None => format!("was killed ({})", output.stage),
    };
    let summary = format!("The command {ending}{}.", if output.is_repeat { " when it first ran" } else { "" });
    let result = ExecResult {
        ended: output.stage.to_string(),
        exit_code: output.exit_code,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        truncated: output.is_truncated,
        repeated: output.is_repeat,
    };
    Ok(Response::new(summary, result))
}
