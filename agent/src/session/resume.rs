//! Follows a command to its end after the connection that started it was lost.

use std::time::Duration;

use framewire_engine::{Task, TaskOutput, TaskStage, capability, code};
use tokio::time::{Instant, timeout};

use super::{cancellation::Cancellation, handle::Session};
use crate::error::{Applied, Error, Result};

/// As long as the node keeps the command.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(30);

const NO_DEADLINE: Duration = Duration::from_secs(24 * 3600);

/// Whether the node may be reached again, with a command still running on it.
fn is_interruption(error: &Error) -> bool {
    let codes = [code::CONNECTION_LOST, code::MOVED, code::NODE_OFFLINE, code::RELAY_STOPPING];
    codes.contains(&error.problem().code())
}

impl Session {
    pub(crate) async fn run_task(&self, mut task: Task, cancellation: &Cancellation) -> Result<TaskOutput> {
        let wait = match task {
            Task::Start { wait, limit, .. } if wait < limit => wait,
            // The node ends the command at its limit.
            _ => NO_DEADLINE,
        };
        let until = Instant::now() + wait;
        match (task.make_resumable(), self.run_task_once(task, cancellation).await) {
            (Some(key), Err(error)) if is_interruption(&error) && error.applied() == Applied::Unknown => {
                let _action = self.lock_actions(cancellation).await.map_err(|_| error.clone())?;
                self.resume_command(&key, until, error, cancellation).await
            }
            (_, outcome) => outcome,
        }
    }

    /// Returns the output once the command has ended, or at `until`. Fails with `interruption` if the node does not come
    /// back, or no longer knows the command.
    async fn resume_command(
        &self,
        key: &str,
        until: Instant,
        interruption: Error,
        cancellation: &Cancellation,
    ) -> Result<TaskOutput> {
        let mut handle = key.to_owned();
        let mut is_cancelled = false;
        loop {
            let reconnected = self.observe(|state, _| {
                let is_back = state.viewer.control().allowed.any();
                Ok(is_back.then(|| state.viewer.has_capability(capability::PARALLEL_TASKS)))
            });
            let can_resume = tokio::select! {
                biased;
                outcome = timeout(RECONNECT_TIMEOUT, reconnected) => outcome,
                () = cancellation.cancelled(), if !is_cancelled => {
                    return Err(Error::cancelled().with_applied(Applied::Unknown));
                }
            };
            match can_resume {
                Ok(Ok(true)) => {}
                // The link itself has ended.
                Ok(Err(error)) => return Err(error.with_applied(Applied::Unknown)),
                _ => return Err(interruption),
            }
            let mut output = match self.start_and_await(Task::output(&handle, is_cancelled)).await {
                Ok(_) if is_cancelled => return Err(Error::cancelled().with_applied(Applied::Unknown)),
                Ok(output) => output,
                Err(error) if is_interruption(&error) => continue,
                Err(error) if error.problem().is_permanent() => return Err(error.with_applied(Applied::Unknown)),
                Err(_) => return Err(interruption),
            };
            if output.stage != TaskStage::Running {
                output.handle = None;
                return Ok(output);
            }
            handle = output.handle.clone().unwrap_or(handle);
            let Some(left) = until.checked_duration_since(Instant::now()) else { return Ok(output) };
            tokio::select! {
                () = self.await_task_end(output.number, left) => {}
                () = cancellation.cancelled() => is_cancelled = true,
            }
        }
    }
}
