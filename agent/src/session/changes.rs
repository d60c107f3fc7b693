//! Waits for the screen to change or to settle. The caller must have resumed the stream with a capture.

use std::{sync::Arc, time::Duration};

use framewire_engine::{Picture, Rect, ViewerEvent, code};
use tokio::time::{Instant, timeout_at};

use super::handle::Session;
use crate::{
    error::{Error, Result},
    frames::{Frame, rescale},
    image,
};

impl Session {
    /// Waits until `area` of the frame's monitor is painted, or with `before`, until it differs from that picture.
    pub(crate) async fn wait_for_change(&self, frame: &Frame, area: Rect, before: Option<Arc<Picture>>) -> Result<()> {
        let monitor_size = frame.monitor_size();
        let monitor = frame.monitor.clone();
        self.observe(move |state, event| {
            let picture = state.viewer.picture();
            let area = rescale(area, monitor_size, picture.size());
            let differs = |rect: Rect| {
                !rect.is_empty()
                    && before.as_ref().is_none_or(|before| !image::diff(before.view(), picture, rect).is_empty())
            };
            let has_changed = match event {
                None => {
                    state.check_live()?;
                    before.is_some() && differs(area)
                }
                Some(ViewerEvent::Picture) => {
                    state.viewer.changed().iter().any(|rect| differs(rect.intersection(area)))
                }
                Some(ViewerEvent::Watching(watched)) if watched.name != monitor.name => {
                    let message = "Another call has turned to another monitor.";
                    return Err(Error::new(code::INPUT_BUSY, message, "Look at one at a time."));
                }
                Some(ViewerEvent::Watching(watched)) => *watched != monitor,
                Some(ViewerEvent::Interrupted(problem)) => return Err(problem.clone().into()),
                Some(_) => false,
            };
            Ok(has_changed.then_some(()))
        })
        .await
    }

    /// Returns whether `area` stayed unpainted for `still_for` before the deadline.
    pub(crate) async fn wait_until_still(
        &self,
        frame: &Frame,
        area: Rect,
        still_for: Duration,
        deadline: Instant,
    ) -> Result<bool> {
        loop {
            let still_at = Instant::now() + still_for;
            match timeout_at(still_at.min(deadline), self.wait_for_change(frame, area, None)).await {
                Ok(changed) => changed?,
                Err(_) => return Ok(still_at <= deadline),
            }
        }
    }
}
