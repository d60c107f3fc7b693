//! What the pointer and keyboard tools share.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::{
    computer::Computer,
    error::{Applied, Result},
    frames::Frame,
    geometry::{Coordinates, Pixel, Point},
    limits::check_millis,
    session::{Activity, Capture, Screenshot, Step},
};

const SETTLE_TIMEOUT: Duration = Duration::from_secs(3);
/// After this, the input is assumed to change nothing on the screen.
const REACTION_TIMEOUT: Duration = Duration::from_millis(1500);
/// Longer than the 250 ms for which GTK shows a button pressed before it acts, and shorter than a caret's blink.
const DEFAULT_SETTLE_TIME: Duration = Duration::from_millis(400);

/// What a pointer or keyboard tool does once its input is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AfterInput {
    /// Take a screenshot, once the screen has reacted and settled. Off by default.
    pub screenshot: bool,
    /// How long nothing may change before the screenshot: 400 ms by default, and at most 10 s. Zero skips the wait.
    pub settle_time: Duration,
}

impl Default for AfterInput {
    fn default() -> Self {
        Self { screenshot: false, settle_time: DEFAULT_SETTLE_TIME }
    }
}

/// The output of a pointer or keyboard tool. The node has applied the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputOutput {
    /// The screenshot that [`AfterInput`] asked for.
    pub screenshot: Option<Screenshot>,
    /// With a screenshot: false if the screen was still changing after 3 s, or twice the settle time if that is longer.
    pub settled: Option<bool>,
}

impl Computer {
    /// Sends the steps that `plan` makes from `points`, which it gets as pixels of their monitor.
    pub(super) async fn send_input(
        &self,
        points: &[Point],
        coordinates: Coordinates,
        after: AfterInput,
        plan: impl FnOnce(Vec<Pixel>) -> Vec<Step>,
    ) -> Result<InputOutput> {
        check_millis("settle_ms", after.settle_time, 0..=10_000)?;
        let session = &self.session;
        let planning = async {
            if points.is_empty() {
                return Ok((None, plan(Vec::new())));
            }
            let frame = session.resolve_frame(coordinates.frame).await?;
            let pixels = points.iter().map(|&point| frame.point_to_monitor(point, coordinates.unit));
            let steps = plan(pixels.collect::<Result<_>>()?);
            Ok((Some(frame), steps))
        };
        // The call queues for the lock while it plans, so that no later call overtakes it.
        let ((frame, steps), _action) = tokio::try_join!(planning, session.lock_actions(&self.cancellation))?;
        // The frame was the latest when the call came, and may have gone stale in the queue.
        if let Some(frame) = &frame
            && frame.id > 0
        {
            session.resolve_frame(Some(frame.id)).await?;
        }

        let _capturing = if after.screenshot { Some(session.begin(Activity::Capture)) } else { None };
        let mut before = None;
        if after.screenshot && !after.settle_time.is_zero() {
            let monitor = session.monitor_of(frame.clone()).await?;
            before = Some(session.capture(monitor).await?);
        }

        let batches = session.make_batches(frame.clone(), steps).await?;
        session.take_control(false).await?;
        session.send_batches(batches, &self.cancellation).await?;
        if !after.screenshot {
            return Ok(InputOutput { screenshot: None, settled: None });
        }
        let output = self.screenshot_when_settled(frame, before, after.settle_time).await;
        output.map_err(|error| error.with_applied(Applied::Yes))
    }

    async fn screenshot_when_settled(
        &self,
        frame: Option<Frame>,
        before: Option<Capture>,
        settle_time: Duration,
    ) -> Result<InputOutput> {
        let settled = match before {
            Some(before) => self.wait_for_reaction(before, settle_time).await?,
            None => true,
        };
        let screenshot = self.session.screenshot_again(frame).await?;
        Ok(InputOutput { screenshot: Some(screenshot), settled: Some(settled) })
    }

    /// Waits until the screen differs from `before`, and then until it is still. Returns whether it settled.
    async fn wait_for_reaction(&self, before: Capture, settle_time: Duration) -> Result<bool> {
        let deadline = Instant::now() + SETTLE_TIMEOUT.max(2 * settle_time);
        let frame = Frame::whole(self.session.capture(Some(before.monitor.name)).await?.monitor);
        let reaction = self.session.wait_for_change(&frame, frame.crop, Some(before.picture));
        let still_for = match timeout(REACTION_TIMEOUT, reaction).await {
            Ok(changed) => changed.map(|()| settle_time)?,
            Err(_) => settle_time.saturating_sub(REACTION_TIMEOUT),
        };
        self.session.wait_until_still(&frame, frame.crop, still_for, deadline).await
    }
}
