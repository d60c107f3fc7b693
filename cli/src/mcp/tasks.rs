//! Commands and files.

use std::time::Duration;

use base64::prelude::*;
use framewire_engine::{Problem, Task, TaskOutput, TaskStage, ViewerEvent, code};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    failure::{Applied, Outcome, invalid},
    schema::within,
    tools::{Answer, Context},
    turns::given_up,
};

const USUAL_READING: u32 = 64 << 10;

async fn perform(Context { desk, mut cancelled }: Context, task: Task) -> Outcome<Box<TaskOutput>> {
    task.check()?;
    let _turn = desk.await_turn(&mut cancelled).await?;
    desk.take_control(true).await?;
    let (mut task, mut sent) = (Some(task), None);
    let mut performing = std::pin::pin!(desk.watch(move |state, event| match event {
        None => {
            sent = task.take().map(|task| state.viewer.start_task(task)).transpose()?;
            Ok(None)
        }
        Some(ViewerEvent::TaskDone { id, outcome, is_partial, .. }) if Some(*id) == sent => match outcome {
            Ok(output) if output.stage == TaskStage::Stopped && !output.is_repeat => {
                let stopped = Problem::new(
                    code::NOT_IN_CONTROL,
                    "The command was stopped, since control ended.",
                    "Check what it has done.",
                );
                Err(state.refusal(&stopped, true))
            }
            Ok(output) => Ok(Some(output.clone())),
            Err(problem) => Err(state.refusal(problem, *is_partial)),
        },
        // The task goes on, and the relay answers it if it gives the node up.
        Some(ViewerEvent::Interrupted(problem)) if problem.code() == code::NODE_STALLED => Ok(None),
        Some(event) => state.check_connection(event).map(|()| None),
    }));
    tokio::select! {
        outcome = &mut performing => return outcome,
        () = cancelled => {}
    }
    // To let go of control is what stops a command. The next call takes it again.
    desk.with(|state| {
        state.give_back();
        Ok(())
    })
    .await?;
    _ = performing.await;
    Err(given_up().but(Applied::Unknown))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Exec {
    /// For bash, or on Windows for cmd.
    command: String,
    /// It is then killed, with all that it has started: 30,000 by default, and at most 3,600,000.
    timeout_ms: Option<u32>,
    /// Any text of your own. A command that is sent again with the same one does not run again.
    request_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Ran {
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

pub(super) async fn exec(context: Context, Exec { command, timeout_ms, request_id }: Exec) -> Outcome<Answer<Ran>> {
    let limit = Duration::from_millis(within("timeout_ms", timeout_ms, 30_000, 1..=3_600_000)?.into());
    let output = perform(context, Task::run(command, limit, request_id.unwrap_or_default())).await?;
    let [stdout, stderr] = [&output.data, &output.errors].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let ending =
        output.exit_code.map_or(format!("was killed ({})", output.stage), |code| format!("exited with {code}"));
    let summary = format!("The command {ending}{}.", if output.is_repeat { " when it first ran" } else { "" });
    let ended = output.stage.to_string();
    Ok(Answer::new(
        summary,
        Ran {
            ended,
            exit_code: output.exit_code,
            stdout,
            stderr,
            truncated: output.is_cut,
            repeated: output.is_repeat,
        },
    ))
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    #[serde(alias = "utf-8", alias = "text")]
    Utf8,
    Base64,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadFile {
    /// From the shared folder, which is `.` itself.
    path: String,
    /// The first byte; 0 by default.
    offset: Option<u64>,
    /// How many bytes: 65,536 by default, and at most 1,048,576.
    length: Option<u32>,
    /// By default `utf8` if it is text, and else `base64`.
    encoding: Option<Encoding>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Contents {
    /// Of a folder, its names, one a line.
    content: String,
    encoding: Encoding,
    /// Of the whole file, in bytes.
    size: u64,
    is_folder: bool,
    /// Where to go on, if there is more.
    next_offset: Option<u64>,
}

pub(super) async fn read_file(
    context: Context,
    ReadFile { path, offset, length, encoding }: ReadFile,
) -> Outcome<Answer<Contents>> {
    let (offset, length) = (offset.unwrap_or(0), within("length", length, USUAL_READING, 1..=1 << 20)?.into());
    let TaskOutput { data, size, is_folder, is_cut, .. } = *perform(context, Task::read(&path, offset, length)).await?;
    let text = match str::from_utf8(&data) {
        _ if encoding == Some(Encoding::Base64) || encoding.is_none() && data.contains(&0) => None,
        // A character that is cut in two is left for the next reading.
        Err(error) if is_cut && error.error_len().is_none() && error.valid_up_to() > 0 => {
            str::from_utf8(&data[..error.valid_up_to()]).ok()
        }
        text => text.ok(),
    };
    let (count, encoding) = text.map_or((data.len(), Encoding::Base64), |text| (text.len(), Encoding::Utf8));
    let (content, next_offset) =
        (text.map_or_else(|| BASE64_STANDARD.encode(&data), Into::into), is_cut.then_some(offset + count as u64));
    Ok(Answer::new(
        format!("Read {count} of the {size} bytes of {path}."),
        Contents { content, encoding, size, is_folder, next_offset },
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteFile {
    /// From the shared folder.
    path: String,
    /// At most 16 MiB.
    content: String,
    /// `utf8` by default.
    encoding: Option<Encoding>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Written {
    /// In bytes.
    size: u64,
}

pub(super) async fn write_file(
    context: Context,
    WriteFile { path, content, encoding }: WriteFile,
) -> Outcome<Answer<Written>> {
    let contents = match encoding {
        Some(Encoding::Base64) => BASE64_STANDARD_NO_PAD
            .decode(content.split_whitespace().collect::<String>().trim_end_matches('='))
            .map_err(|error| {
                invalid(format!("The content is not base64: {error}"), "Encode it again, or give it as utf8.")
            })?,
        _ => content.into_bytes(),
    };
    let size = perform(context, Task::write(&path, contents)).await?.size;
    Ok(Answer::new(format!("Wrote {size} bytes to {path}."), Written { size }))
}
