//! Runs a command or a file operation on the node.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use framewire_engine::{Bytes, ControlRequest, Problem, Task, TaskOutput, TaskStage, ViewerEvent, capability, code};
use tokio::sync::OwnedMutexGuard;

use super::{
    cancellation::Cancellation, control::within_rate_limit, event_loop::Observer, handle::Session, state::SessionState,
};
use crate::error::{Applied, Error, Result};

/// The output of [`Computer::exec`](crate::Computer::exec). Neither a timeout nor an exit code other than 0 is an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecOutput {
    /// `Finished`, `TimedOut`, `Stopped`, or with a handle, `Running`.
    pub stage: TaskStage,
    /// `None` if the command was killed, or still runs.
    pub exit_code: Option<i32>,
    /// All of the command's standard output so far.
    pub stdout: Bytes,
    /// All of the command's standard error so far.
    pub stderr: Bytes,
    /// Whether there was more than 1 MiB of output.
    pub is_truncated: bool,
    /// Whether this is the output of an earlier call with the same [`request_id`](crate::Exec::request_id).
    pub is_repeat: bool,
    /// For [`Computer::poll_exec`](crate::Computer::poll_exec), if the command has outlasted its wait.
    pub handle: Option<String>,
}

impl From<TaskOutput> for ExecOutput {
    fn from(TaskOutput { stage, exit_code, data, errors, is_cut, is_repeat, handle, .. }: TaskOutput) -> Self {
        Self { stage, exit_code, stdout: data, stderr: errors, is_truncated: is_cut, is_repeat, handle }
    }
}

impl Error {
    /// What a command had written when a take-over stopped it.
    pub fn output(&self) -> Option<ExecOutput> {
        self.output.as_deref().cloned().map(Into::into)
    }
}

/// Gives control back, which is what stops a command and withdraws a request for approval. The next call waits for the
/// lock until the node has answered, or it would act on control that is about to end.
fn stop_task(action: Arc<OwnedMutexGuard<()>>) -> Observer {
    Box::new(move |state, event| {
        let _held = &action;
        if matches!(event, Ok(None)) {
            if !state.viewer.has_control() {
                state.viewer.request_control(ControlRequest::GiveBack);
            }
            state.release_control();
        }
        let is_stopping = event.is_ok() && (state.is_task_running || state.viewer.has_control());
        if is_stopping { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
}

/// A node of the first release takes only a plain command, and waits for its end.
fn for_this_node(task: Task, state: &SessionState) -> Result<Task> {
    match task {
        _ if state.viewer.has_capability(capability::PARALLEL_TASKS) => Ok(task),
        Task::Start { command, limit, request_id, cwd, session, .. } if cwd.is_empty() && session.is_empty() => {
            Ok(Task::run(command, limit, request_id))
        }
        Task::Start { .. } | Task::Output { .. } => {
            Err(Error::new(code::VERSION_UNSUPPORTED, "The node or the relay is too old for this.", "Update both."))
        }
        _ => Ok(task),
    }
}

impl Session {
    pub(super) async fn run_task_once(&self, task: Task, cancellation: &Cancellation) -> Result<TaskOutput> {
        task.check()?;
        let action = Arc::new(self.lock_actions(cancellation).await?);
        let is_passive = matches!(task, Task::Read { .. } | Task::Output { .. });
        let is_free = |state: &mut SessionState| {
            Ok(state.viewer.has_capability(capability::PARALLEL_TASKS) && state.viewer.control().allowed.any())
        };
        if !(is_passive && self.with_state(is_free).await?) {
            self.take_control(true).await?;
        }

        let stop = self.observe_on_drop(stop_task(action.clone()));
        let mut output = std::pin::pin!(within_rate_limit(|| self.start_and_await(task.clone())));
        tokio::select! {
            result = &mut output => {
                stop.disarm();
                return result;
            }
            () = cancellation.cancelled() => {}
        }
        drop(stop);
        _ = output.await;
        Err(Error::cancelled().with_applied(Applied::Unknown))
    }

    /// Waits up to `limit` for the end of the task with this number, or for the loss of its node.
    pub(crate) async fn await_task_end(&self, number: u64, limit: Duration) {
        let ended = self.observe(move |state, event| {
            event.map_or(Ok(()), |event| state.check_connection(event))?;
            Ok(state.tasks.has_ended(number).then_some(()))
        });
        _ = tokio::time::timeout(limit, ended).await;
    }

    pub(super) async fn start_and_await(&self, task: Task) -> Result<TaskOutput> {
        let is_poll = matches!(task, Task::Output { .. });
        let mut task = Some(task);
        let mut task_id = None;
        self.observe(move |state, event| match event {
            None => {
                if let Some(task) = task.take() {
                    let task = for_this_node(task, state)?;
                    task_id = Some(state.viewer.start_task(task)?);
                    state.is_task_running = true;
                }
                Ok(None)
            }
            Some(ViewerEvent::TaskDone { id, outcome, is_partial, .. }) if Some(*id) == task_id => match outcome {
                Ok(output) if output.stage == TaskStage::Stopped && !output.is_repeat && !is_poll => {
                    let message = "The command was stopped, since control ended.";
                    let mut error =
                        state.refusal(&Problem::new(code::NOT_IN_CONTROL, message, "Check what it has done."), true);
                    error.output = Some(output.clone());
                    Err(error)
                }
                Ok(output) => Ok(Some(TaskOutput::clone(output))),
                Err(problem) => Err(state.refusal(problem, *is_partial)),
            },
            // The task keeps running on a stalled node. The relay answers for the task if it drops the node.
            Some(ViewerEvent::Interrupted(problem)) if problem.code() == code::NODE_STALLED => Ok(None),
            Some(event) => state.check_connection(event).map(|()| None),
        })
        .await
    }
}
