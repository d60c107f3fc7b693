//! Waiting for the screen, for a control, or for a person to give control back.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Picture, Rect};
use tokio::time::{Instant, timeout, timeout_at};

use super::elements::Element;
use crate::{
    computer::Computer,
    error::{Error, Result},
    frames::{Frame, rescale},
    geometry::{Area, Coordinates},
    image,
    limits::check_millis,
    selector::Selector,
    session::{Activity, Baseline, Permission, Screenshot, View},
};

/// Shorter than a caret's blink.
const DEFAULT_STILL_TIME: Duration = Duration::from_millis(300);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Gives the session's task time to answer a wait for control whose timeout is zero.
const MIN_CONTROL_TIMEOUT: Duration = Duration::from_millis(50);

const ELEMENT_POLL_PERIOD: Duration = Duration::from_millis(100);

/// What a [`Wait`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitCondition {
    /// The screen differs from what the last screenshot or wait reported.
    Change,
    /// Nothing has been painted for [`Wait::still_time`].
    Still,
    /// The node is live, and nobody else has control.
    Control,
    /// [`Wait::element`] is visible.
    Element,
    /// [`Wait::element`] is not visible.
    Gone,
}

/// The request of [`Computer::wait`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wait {
    /// What to wait for.
    pub until: WaitCondition,
    /// A control's id, a part of its name or value, or `ROLE:NAME`.
    pub element: Option<String>,
    /// The part of the frame to watch; by default all of it.
    pub area: Option<Area>,
    /// What `area` and the reported changes refer to.
    pub coordinates: Coordinates,
    /// How long nothing may change for the screen to be still: 300 ms by default, and at most 10 minutes.
    pub still_time: Duration,
    /// 10 s by default, and at most 10 minutes. Reaching it is not an error.
    pub timeout: Duration,
    /// Take a screenshot at the end.
    pub screenshot: bool,
}

impl Wait {
    /// Waits up to 10 s.
    pub fn new(until: WaitCondition) -> Self {
        Self {
            until,
            element: None,
            area: None,
            coordinates: Coordinates::default(),
            still_time: DEFAULT_STILL_TIME,
            timeout: DEFAULT_TIMEOUT,
            screenshot: false,
        }
    }
}

/// The output of [`Computer::wait`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitOutput {
    /// False if the wait timed out.
    pub is_met: bool,
    /// Rectangles around all that differs now, in the frame's pixels.
    pub changed: Vec<Rect>,
    /// The control that has appeared.
    pub element: Option<Element>,
    /// How long the wait took, without the screenshot.
    pub elapsed: Duration,
    /// The screenshot that [`Wait::screenshot`] asked for.
    pub screenshot: Option<Screenshot>,
}

#[derive(Default)]
struct Observation {
    element: Option<Element>,
    is_met: bool,
    changed: Vec<Rect>,
    /// The frame that was watched, if any.
    frame: Option<Frame>,
}

impl Computer {
    /// Waits until the screen changes, until it is still, until a control comes or goes, or until a person gives control back.
    pub async fn wait(&self, request: Wait) -> Result<WaitOutput, Error> {
        let _call = self.session.begin_call(Permission::Watch, &self.cancellation).await?;
        check_millis("still_ms", request.still_time, 1..=600_000)?;
        check_millis("timeout_ms", request.timeout, 0..=600_000)?;
        let start = Instant::now();
        let waiting = async {
            match (request.until, request.element.as_deref().filter(|element| !element.trim().is_empty())) {
                (WaitCondition::Control, None) => self.wait_for_control(request.timeout).await,
                (WaitCondition::Change | WaitCondition::Still, None) => self.wait_for_screen(&request, start).await,
                (until @ (WaitCondition::Element | WaitCondition::Gone), Some(element)) => {
                    self.wait_for_element(element, until == WaitCondition::Element, start + request.timeout).await
                }
                _ => {
                    Err(Error::invalid("`element` goes with an `until` of element or gone.", "Give both, or neither."))
                }
            }
        };
        let Observation { element, is_met, changed, frame } = tokio::select! {
            observation = waiting => observation?,
            () = self.cancellation.cancelled() => return Err(Error::cancelled()),
        };
        let elapsed = start.elapsed();
        let screenshot = if request.screenshot { Some(self.session.screenshot_again(frame).await?) } else { None };
        Ok(WaitOutput { is_met, changed, element, elapsed, screenshot })
    }

    async fn wait_for_element(&self, element: &str, is_wanted: bool, deadline: Instant) -> Result<Observation> {
        self.session.authorize(Permission::Control)?;
        loop {
            let View { listed: all, is_truncated, .. } = self.session.list_elements().await?;
            let found = Selector(element).any(&all).cloned();
            let is_met = if is_wanted { found.is_some() } else { found.is_none() && !is_truncated };
            if is_met || Instant::now() >= deadline {
                let frame = self.session.frame_for_bounds().await?;
                let element = found.filter(|_| is_met).map(|listed| Element::new(listed, &frame));
                return Ok(Observation { element, is_met, ..Observation::default() });
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + ELEMENT_POLL_PERIOD)).await;
        }
    }

    async fn wait_for_control(&self, limit: Duration) -> Result<Observation> {
        let free = self.session.observe(|state, _| {
            let is_free = state.check_control_free().is_ok() && state.check_live().is_ok();
            Ok(is_free.then_some(()))
        });
        let is_met = match timeout(limit.max(MIN_CONTROL_TIMEOUT), free).await {
            Ok(result) => result.map(|()| true)?,
            Err(_) => false,
        };
        Ok(Observation { is_met, ..Observation::default() })
    }

    async fn wait_for_screen(&self, request: &Wait, start: Instant) -> Result<Observation> {
        let session = &self.session;
        let frame = session.resolve_frame(request.coordinates.frame).await?;
        let area = match request.area {
            Some(area) => frame.area_to_monitor(area, request.coordinates.unit)?,
            None => frame.crop,
        };

        let _capturing = session.begin(Activity::Capture);
        let current = session.capture(Some(frame.monitor.name.clone())).await?;
        let before = match session.with_state(|state| Ok(state.baseline.clone())).await? {
            Some(baseline) if baseline.monitor == frame.monitor.name => baseline.picture,
            _ => current.picture,
        };

        let deadline = start + request.timeout;
        let is_met = if request.until == WaitCondition::Still {
            session.wait_until_still(&frame, area, request.still_time, deadline).await?
        } else {
            match timeout_at(deadline, session.wait_for_change(&frame, area, Some(before.clone()))).await {
                Ok(result) => result.map(|()| true)?,
                Err(_) => false,
            }
        };
        let changed = self.take_changes(&frame, area, before).await?;
        let changed = changed.into_iter().filter_map(|rect| frame.rect_to_image(rect)).collect();
        Ok(Observation { is_met, changed, frame: Some(frame), element: None })
    }

    /// Returns where `area` differs from `before`, in the monitor's pixels, and copies that area into the baseline.
    async fn take_changes(&self, frame: &Frame, area: Rect, before: Arc<Picture>) -> Result<Vec<Rect>> {
        let monitor = frame.monitor.name.clone();
        let monitor_size = frame.monitor_size();
        let changes = self.session.with_state(move |state| {
            let after = state.viewer.picture();
            let area = rescale(area, monitor_size, after.size());
            let changes = image::diff(before.view(), after, area);
            let changes = changes.into_iter().map(|rect| rescale(rect, after.size(), monitor_size)).collect();
            let mut picture = image::copy(if before.size() == after.size() { before.view() } else { after });
            picture.paste(after.crop(area), area.x, area.y);
            state.baseline = Some(Baseline { monitor, picture: Arc::new(picture) });
            Ok(changes)
        });
        changes.await
    }
}
