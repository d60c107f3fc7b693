//! `computer_exec`.

use std::time::Duration;

use framewire_engine::TaskStage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::common::millis_or;
use crate::{
    computer::Computer,
    error::{Error, Result},
    mcp::response::Response,
    session::ExecOutput,
    tools::exec::{Exec, PollExec},
};

/// Below the minute at which hosts cancel a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);
/// A command that is given a wait is meant to outlast it.
const LONG_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
pub(in crate::mcp) struct ExecArguments {
    /// For bash, or on Windows for cmd.
    command: Option<String>,
    /// Where it starts: a whole path, or one from the shared folder.
    cwd: Option<String>,
    /// An id of your own. The command then starts in the folder sessions/ID, which is made if it is missing.
    session: Option<String>,
    /// It is then killed, with all that it has started: 30,000 by default, or with `wait_ms` 3,600,000, which is the most.
    timeout_ms: Option<u32>,
    /// How long to wait for its end before returning a handle and the output so far: 50,000 by default.
    wait_ms: Option<u32>,
    /// Any text of your own. A command that is sent again with the same one does not run again.
    request_id: Option<String>,
    /// In place of `command`: go on waiting for the command with this handle.
    handle: Option<String>,
    /// With `handle`: kill it.
    stop: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(in crate::mcp) struct ExecResult {
    /// `finished`, `timed-out`, `stopped`, or not yet: `running`.
    ended: String,
    exit_code: Option<i32>,
    /// All of it so far.
    stdout: String,
    stderr: String,
    /// There was more than 1 MiB of output.
    truncated: bool,
    /// This is the result of an earlier call with the same request_id.
    repeated: bool,
    /// Of a command that has outlasted a wait.
    handle: Option<String>,
}

pub(in crate::mcp) async fn exec(computer: Computer, arguments: ExecArguments) -> Result<Response<ExecResult>> {
    let ExecArguments { command, cwd, session, timeout_ms, wait_ms, request_id, handle, stop } = arguments;
    let wait = millis_or(wait_ms, DEFAULT_WAIT);
    let outcome = match (command, handle, stop.unwrap_or_default()) {
        (Some(command), None, false) => {
            let plain = Exec::new(command);
            let timeout = millis_or(timeout_ms, if wait_ms.is_some() { LONG_TIMEOUT } else { plain.timeout });
            computer.exec(Exec { timeout, request_id, cwd, session, wait: Some(wait), ..plain }).await
        }
        (None, Some(handle), stop) => computer.poll_exec(PollExec { handle, wait, stop }).await,
        _ => Err(Error::invalid("It takes either `command` or `handle`.", "`stop` goes with `handle`.")),
    };
    match outcome {
        Ok(output) => Ok(response(output)),
        Err(error) => Ok(Response { error: Some(error.clone()), ..response(error.output().ok_or(error)?) }),
    }
}

fn response(output: ExecOutput) -> Response<ExecResult> {
    let summary = match (output.stage, output.exit_code, if output.is_repeat { " when it first ran" } else { "" }) {
        (TaskStage::Running, ..) => "The command still runs. Call again with its handle.".into(),
        (_, Some(code), when) => format!("The command exited with {code}{when}."),
        (stage, None, when) => format!("The command was killed ({stage}){when}."),
    };
    let result = ExecResult {
        ended: output.stage.to_string(),
        exit_code: output.exit_code,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        truncated: output.is_truncated,
        repeated: output.is_repeat,
        handle: output.handle,
    };
    Response::new(summary, result)
}
