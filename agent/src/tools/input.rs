//! What the pointer and keyboard tools share.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::{
    computer::Computer,
    error::{Applied, Result},
    frames::Frame,
    geometry::{Coordinates, Pixel, Target},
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

impl AfterInput {
    pub(super) fn check(self) -> Result<()> {
        check_millis("settle_ms", self.settle_time, 0..=10_000)
    }
}

/// The output of a pointer or keyboard tool. The node has applied the input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputOutput {
    /// The screenshot that [`AfterInput`] asked for.
    pub screenshot: Option<Screenshot>,
    /// With a screenshot: false if the screen was still changing after 3 s, or twice the settle time if that is longer.
    pub settled: Option<bool>,
}

impl Computer {
    /// Sends the steps that `plan` makes from `targets`, which it gets as pixels of one monitor.
    pub(crate) async fn send_input(
        &self,
        targets: &[Target],
        coordinates: Coordinates,
        after: AfterInput,
        plan: impl FnOnce(Vec<Pixel>) -> Vec<Step>,
    ) -> Result<InputOutput> {
        after.check()?;
        let session = &self.session;
        let resolving = async {
            let has_point = targets.iter().any(|target| matches!(target, Target::Point(_)));
            if has_point { session.resolve_frame(coordinates.frame).await.map(Some) } else { Ok(None) }
        };
        // The call queues for the lock meanwhile, so that no later call overtakes it.
        let (frame, _action) = tokio::try_join!(resolving, session.lock_actions(&self.cancellation))?;
        // The frame was the latest when the call came, and may have gone stale in the queue.
        if let Some(frame) = &frame
            && frame.id > 0
        {
            session.resolve_frame(Some(frame.id)).await?;
        }
        let origin = match frame.clone() {
            Some(frame) => frame,
            None => session.with_state(|state| Ok(state.frames.desktop())).await?,
        };
        let mut pixels = Vec::new();
        for target in targets {
            pixels.push(match target {
                Target::Point(point) => origin.point_to_monitor(*point, coordinates.unit)?,
                Target::Element(element) => {
                    // Where an element is says nothing while a person is at work.
                    session.with_state(|state| state.check_control_free()).await?;
                    origin.desktop_to_monitor(session.locate_element(element).await?)?
                }
            });
        }
        let steps = plan(pixels);

        let _capturing = if after.screenshot { Some(session.begin(Activity::Capture)) } else { None };
        let mut before = None;
        if after.screenshot && !after.settle_time.is_zero() {
            let monitor = session.monitor_of(frame.clone()).await?;
            before = Some(session.capture(monitor).await?);
        }

        let batches = session.make_batches(origin, steps).await?;
        session.take_control(false).await?;
        session.send_batches(batches, &self.cancellation).await?;
        if !after.screenshot {
            return Ok(InputOutput::default());
        }
        let output = self.screenshot_when_settled(frame, before, after.settle_time).await;
        output.map_err(|error| error.with_applied(Applied::Yes))
    }

    /// For an action that has already had its effect when it returns.
    pub(crate) async fn screenshot_when_still(&self, after: AfterInput) -> Result<InputOutput> {
        let session = &self.session;
        after.check()?;
        if !after.screenshot {
            return Ok(InputOutput::default());
        }
        let _capturing = session.begin(Activity::Capture);
        let frame = Frame::whole(session.capture(session.monitor_of(None).await?).await?.monitor);
        let deadline = Instant::now() + SETTLE_TIMEOUT.max(2 * after.settle_time);
        let settled = session.wait_until_still(&frame, frame.crop, after.settle_time, deadline).await?;
        Ok(InputOutput { screenshot: Some(session.screenshot_again(None).await?), settled: Some(settled) })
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
