//! Delivery of input. All of a call's steps are turned into batches before the first is sent.

use std::time::Duration;

use framewire_engine::{Input, ViewerEvent, code};
use tokio::time::{sleep, timeout};

use super::{cancellation::Cancellation, control::within_rate_limit, handle::Session, state::SessionState};
use crate::{
    error::{Applied, Error, Result},
    frames::Frame,
    geometry::Pixel,
    keys::HeldModifiers,
};

/// Between the moves of a drag.
pub(crate) const STEP_PAUSE: Duration = Duration::from_millis(12);
const APPLY_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) enum Step {
    /// A move to a pixel of the frame's monitor.
    MoveTo(Pixel),
    /// An intermediate move of a drag, which is skipped if it lies between monitors.
    MoveThrough(Pixel),
    Send(Input),
    Pause(Duration),
}

/// Inputs that the node applies and acknowledges together.
#[derive(Default)]
pub(crate) struct Batch {
    inputs: Vec<Input>,
    pause_after: Duration,
}

impl Session {
    pub(crate) async fn make_batches(&self, frame: Frame, steps: Vec<Step>) -> Result<Vec<Batch>> {
        self.with_state(move |state| make_batches(state, &frame, steps)).await
    }

    /// If the input stops part-way, every key and button is released.
    pub(crate) async fn send_batches(&self, batches: Vec<Batch>, cancellation: &Cancellation) -> Result<()> {
        let cleanup = self.on_drop(SessionState::release_input);
        let result = self.apply_in_order(batches, cancellation).await;
        cleanup.disarm();
        if result.as_ref().is_err_and(|error| error.applied() == Applied::Unknown) {
            self.with_state(|state| {
                state.release_input();
                Ok(())
            })
            .await?;
        }
        result
    }

    async fn apply_in_order(&self, batches: Vec<Batch>, cancellation: &Cancellation) -> Result<()> {
        for (index, batch) in batches.into_iter().enumerate() {
            if !batch.inputs.is_empty() {
                // Cancellation is checked only between batches, so that none is left half applied.
                let apply = within_rate_limit(|| self.apply(batch.inputs.clone()));
                let result = if cancellation.is_cancelled() { Err(Error::cancelled()) } else { apply.await };
                result.map_err(|error| if index > 0 { error.with_applied(Applied::Unknown) } else { error })?;
            }
            if !batch.pause_after.is_zero() {
                sleep(batch.pause_after).await;
            }
        }
        Ok(())
    }

    async fn apply(&self, mut inputs: Vec<Input>) -> Result<()> {
        let mut request_id = None;
        let last_move = inputs.iter().rfind(|input| matches!(input, Input::Move { .. })).cloned();
        let acknowledged = self.observe(move |state, event| match event {
            None => {
                request_id = Some(state.viewer.apply_input(std::mem::take(&mut inputs))?);
                Ok(None)
            }
            Some(ViewerEvent::Applied { id, problem, is_partial, .. }) if Some(*id) == request_id => match problem {
                Some(problem) => Err(state.refusal(problem, *is_partial)),
                None => {
                    if let Some(input) = &last_move {
                        state.pointer.on_applied(input, &state.viewer, state.is_paused);
                    }
                    Ok(Some(()))
                }
            },
            Some(event) => state.check_connection(event).map(|()| None),
        });
        let timed_out = |_| {
            Error::new(code::TIMED_OUT, "The desktop did not take the input in time.", "Take a screenshot.")
                .with_applied(Applied::Unknown)
        };
        timeout(APPLY_TIMEOUT, acknowledged).await.map_err(timed_out)?
    }
}

fn make_batches(state: &mut SessionState, frame: &Frame, steps: Vec<Step>) -> Result<Vec<Batch>> {
    state.check_live()?;
    let mut modifiers = if state.viewer.has_control() { state.modifiers } else { HeldModifiers::default() };
    let mut batches = Vec::new();
    let mut batch = Batch::default();
    for step in steps {
        // A pause, even of zero, ends the batch.
        let pause = match &step {
            Step::MoveThrough(_) => Some(STEP_PAUSE),
            Step::Send(Input::Text { .. }) => Some(Duration::ZERO),
            Step::Pause(pause) => Some(*pause),
            Step::MoveTo(_) | Step::Send(_) => None,
        };
        let input = match step {
            Step::MoveTo(pixel) => Some(state.frames.move_to(frame, pixel)?),
            Step::MoveThrough(pixel) => state.frames.move_to(frame, pixel).ok(),
            Step::Send(input) => Some(input),
            Step::Pause(_) => None,
        };
        if let Some(input) = input {
            let is_paging = |key: &str| ["PageUp", "PageDown", "Home", "End"].contains(&key);
            if matches!(&input, Input::Scroll { .. }) || matches!(&input, Input::Key { key, .. } if is_paging(key)) {
                state.scrolled_at = Some(tokio::time::Instant::now());
            }
            batch.inputs.extend(modifiers.translate(input));
        }
        // The next step may add two inputs.
        if pause.is_some() || batch.inputs.len() + 2 > Input::MOST_AT_ONCE {
            batch.pause_after = pause.unwrap_or_default();
            batches.push(std::mem::take(&mut batch));
        }
    }
    batches.push(batch);
    state.modifiers = modifiers;
    Ok(batches)
}
