//! Runs a command or a file operation on the node.

use std::{ops::ControlFlow, sync::Arc};

use framewire_engine::{Problem, Task, TaskOutput, TaskStage, ViewerEvent, code};
use tokio::sync::OwnedMutexGuard;

use super::{cancellation::Cancellation, event_loop::Observer, handle::Session};
use crate::error::{Applied, Error, Result};

/// Gives control back, which is what stops a command. The next call waits for the lock until the node has answered, or
/// it would act on control that is about to end.
fn stop_task(action: Arc<OwnedMutexGuard<()>>) -> Observer {
    Box::new(move |state, event| {
        let _held = &action;
        if matches!(event, Ok(None)) {
            state.release_control();
        }
        let is_stopping = event.is_ok() && (state.is_task_running || state.viewer.has_control());
        if is_stopping { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })
}

impl Session {
    pub(crate) async fn run_task(&self, task: Task, cancellation: &Cancellation) -> Result<TaskOutput> {
        task.check()?;
        let action = Arc::new(self.lock_actions(cancellation).await?);
        self.take_control(true).await?;

        let stop = self.observe_on_drop(stop_task(action.clone()));
        let mut output = std::pin::pin!(self.start_and_await(task));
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

    async fn start_and_await(&self, task: Task) -> Result<TaskOutput> {
        let mut task = Some(task);
        let mut task_id = None;
        self.observe(move |state, event| match event {
            None => {
                if let Some(task) = task.take() {
                    task_id = Some(state.viewer.start_task(task)?);
                    state.is_task_running = true;
                }
                Ok(None)
            }
            Some(ViewerEvent::TaskDone { id, outcome, is_partial, .. }) if Some(*id) == task_id => match outcome {
                Ok(output) if output.stage == TaskStage::Stopped && !output.is_repeat => {
                    let message = "The command was stopped, since control ended.";
                    Err(state.refusal(&Problem::new(code::NOT_IN_CONTROL, message, "Check what it has done."), true))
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
