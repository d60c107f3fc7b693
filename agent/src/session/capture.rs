//! Gets a current picture of a monitor, and turns it into a screenshot.

use std::{fmt, sync::Arc, time::Duration};

use framewire_engine::{Monitor, Picture, Rect, Size, ViewerEvent, code, system_error};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{
    handle::Session,
    state::{Activity, Baseline, SessionState},
};
use crate::{
    error::{Error, Result},
    frames::{Frame, rescale},
    image::{self, SizeLimit},
};

const CURRENT_PICTURE_TIMEOUT: Duration = Duration::from_secs(20);
/// This long after the picture is current, lossy parts in it are accepted.
const EXACT_PICTURE_TIMEOUT: Duration = Duration::from_secs(5);

/// A picture of a monitor, without the pointer.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Screenshot {
    /// Its id, for [`Coordinates::frame`](crate::Coordinates::frame).
    pub frame: u64,
    /// The image.
    pub png: Vec<u8>,
    /// The size of the image.
    pub size: Size,
    /// The monitor's name, or `all`.
    pub monitor: String,
    /// What the image shows, in the monitor's pixels.
    pub crop: Rect,
    /// Whether the image was made from the screen's pixels bit for bit.
    pub is_exact: bool,
}

impl fmt::Debug for Screenshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Screenshot")
            .field("frame", &self.frame)
            .field("size", &self.size)
            .field("monitor", &self.monitor)
            .field("crop", &self.crop)
            .field("is_exact", &self.is_exact)
            .finish_non_exhaustive()
    }
}

/// A monitor's picture at one moment.
pub(crate) struct Capture {
    pub(crate) monitor: Monitor,
    /// Smaller than the monitor where the preset `native` is not allowed.
    pub(crate) picture: Arc<Picture>,
    is_exact: bool,
    layout_generation: u64,
}

impl Capture {
    fn new(state: &SessionState, monitor: &Monitor, is_exact: bool) -> Self {
        Self {
            monitor: monitor.clone(),
            picture: Arc::new(image::copy(state.viewer.picture())),
            is_exact,
            layout_generation: state.frames.layout_generation(),
        }
    }
}

fn layout_changed() -> Error {
    Error::new(code::STALE_FRAME, "The monitors have just changed.", "Take a new screenshot.")
}

impl Session {
    /// The frame that a call's points refer to: `id`, or the latest, or before the first screenshot the default monitor.
    pub(crate) async fn resolve_frame(&self, id: Option<u64>) -> Result<Frame> {
        let known = self.with_state(move |state| {
            state.check_live()?;
            state.frames.get(id)
        });
        match known.await? {
            Some(frame) => Ok(frame),
            None => self.whole_monitor().await,
        }
    }

    pub(super) async fn whole_monitor(&self) -> Result<Frame> {
        let _monitor = self.monitor_lock.lock().await;
        self.select_monitor(None).await.map(Frame::whole)
    }

    /// The name of the monitor of `frame`, by default of the latest frame; `None` if no frame is valid.
    pub(crate) async fn monitor_of(&self, frame: Option<Frame>) -> Result<Option<String>> {
        let frame = self.with_state(|state| Ok(frame.or(state.frames.get(None).ok().flatten()))).await?;
        Ok(frame.map(|frame| frame.monitor.name))
    }

    /// The caller holds `monitor_lock`. Without a name, selects the link's monitor or else the main one.
    async fn select_monitor(&self, name: Option<String>) -> Result<Monitor> {
        let name = name.or(self.default_monitor.clone());
        self.observe(move |state, event| match event {
            None => {
                state.check_live()?;
                state.viewer.set_monitor(name.as_deref());
                if state.viewer.monitors().is_empty() {
                    let hint = "Its commands and files may still work.";
                    return Err(Error::new(code::DEVICE_UNAVAILABLE, "The node has no monitor.", hint));
                }
                Ok(None)
            }
            Some(ViewerEvent::Watching(monitor)) => Ok(Some(monitor.clone())),
            Some(ViewerEvent::Interrupted(problem)) => Err(problem.clone().into()),
            Some(_) => Ok(None),
        })
        .await
    }

    /// A picture that is no older than this call.
    pub(crate) async fn capture(&self, monitor_name: Option<String>) -> Result<Capture> {
        let _capturing = self.begin(Activity::Capture);
        let _monitor = self.monitor_lock.lock().await;
        let mut monitor = self.select_monitor(monitor_name).await?;
        let (on_current, current) = oneshot::channel();
        let mut on_current = Some(on_current);
        let mut can_be_exact = true;
        let exact = self.observe(move |state, event| {
            match event {
                None => {
                    state.set_paused(false);
                    state.viewer.request_exact();
                }
                Some(ViewerEvent::Exact) => return Ok(Some(Capture::new(state, &monitor, true))),
                Some(ViewerEvent::Current) if !can_be_exact => return Ok(Some(Capture::new(state, &monitor, false))),
                Some(ViewerEvent::Current) => {
                    if let Some(on_current) = on_current.take() {
                        _ = on_current.send(monitor.clone());
                    }
                }
                Some(ViewerEvent::Refused(problem))
                    if [code::PRESET_LIMITED, code::BUDGET_SPENT].contains(&problem.code()) =>
                {
                    can_be_exact = false;
                }
                Some(ViewerEvent::Watching(changed)) => {
                    monitor = changed.clone();
                    state.viewer.request_exact();
                }
                Some(ViewerEvent::Interrupted(problem)) => return Err(problem.clone().into()),
                Some(_) => {}
            }
            Ok(None)
        });
        let lossy = async {
            let Ok(Ok(monitor)) = timeout(CURRENT_PICTURE_TIMEOUT, current).await else {
                let hint = "Its link may be very slow. Try again.";
                return Err(Error::new(code::TIMED_OUT, "The node's picture did not come.", hint));
            };
            sleep(EXACT_PICTURE_TIMEOUT).await;
            self.with_state(move |state| Ok(Capture::new(state, &monitor, false))).await
        };
        tokio::select! {
            biased;
            capture = exact => capture,
            capture = lossy => capture,
        }
    }

    /// A screenshot of the whole monitor of `frame`, by default of the latest frame, within the agent's last size limit.
    pub(crate) async fn screenshot_again(&self, frame: Option<Frame>) -> Result<Screenshot> {
        let monitor = self.monitor_of(frame).await?;
        let limit = self.with_state(|state| Ok(state.size_limit)).await?;
        let capture = self.capture(monitor).await?;
        self.encode_screenshot(capture, None, limit).await
    }

    /// Encodes a capture, and makes it the latest frame. `crop` is in the monitor's pixels.
    pub(crate) async fn encode_screenshot(
        &self,
        capture: Capture,
        crop: Option<Rect>,
        limit: SizeLimit,
    ) -> Result<Screenshot> {
        let Capture { monitor, picture, is_exact, layout_generation } = capture;
        // A crop may need no limit, so a crop without one does not reset the remembered limit.
        let remembers_limit = crop.is_none() || limit != SizeLimit::default();
        let monitor_size = Size::new(monitor.width, monitor.height);
        let crop = crop.unwrap_or(monitor_size.rect());
        let part = rescale(crop, monitor_size, picture.size());
        if !monitor_size.rect().contains(crop) || part.is_empty() {
            return Err(layout_changed());
        }

        let source = picture.clone();
        let encoded = tokio::task::spawn_blocking(move || image::encode_within(source.view().crop(part), limit)).await;
        let png =
            encoded.unwrap_or_else(|error| Err(error.into())).map_err(|error| system_error("make a PNG", error))?;

        self.with_state(move |state| {
            if state.frames.layout_generation() != layout_generation {
                return Err(layout_changed());
            }
            if remembers_limit {
                state.size_limit = limit;
            }
            let name = monitor.name.clone();
            state.baseline = Some(Baseline { monitor: name.clone(), picture });
            let frame = state.frames.push(monitor, crop, png.size);
            Ok(Screenshot { frame, png: png.bytes, size: png.size, monitor: name, crop, is_exact })
        })
        .await
    }
}
