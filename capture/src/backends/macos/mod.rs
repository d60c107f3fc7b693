//! macOS 12.3 and later: ScreenCaptureKit for the frames, and Core Graphics for the displays, the pointer and input.

#[cfg(feature = "accessibility")]
mod accessibility;
mod consent;
mod displays;
mod input;
mod sound;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use core_graphics::{
    access::ScreenCaptureAccess,
    event::CGEvent,
    event_source::{CGEventSource, CGEventSourceStateID},
};
use framewire_codec::Size;
use framewire_sys::macos::{KeepAwake, Receiver, Sample, Stream, cursor_image};

pub use self::sound::{SoundStream, SystemSound};
use self::{
    consent::Consent,
    displays::{Display, displays, failed},
};
use crate::{
    Capture, Change, Error, Monitor, Observer, Source,
    frame::{Frame, PixelLayout},
    input::Injector,
    support::{
        arrangement::{LogicalMonitor, pointer_at, to_pixel_layout},
        awake::AwakeCapture,
        cursor::unpremultiply,
        damage::covering,
        polling::{DesktopQuery, PollingObserver},
        push::{FrameProducer, FrameSink, PushedCapture},
    },
};

/// Fetching the cursor's image costs far more than fetching its position.
const SHAPE_POLL_PERIOD: Duration = Duration::from_millis(100);

/// The desktop of the user who runs this process.
pub struct MacOs {
    consent: Consent,
}

impl MacOs {
    /// Without the permission to record the screen, has macOS prompt for it, and fails.
    pub fn new() -> Result<Self, Error> {
        let is_allowed = ScreenCaptureAccess.preflight() || ScreenCaptureAccess.request();
        if is_allowed {
            Ok(Self { consent: Consent::default() })
        } else {
            Err(failed("screen recording has not been allowed"))
        }
    }

    pub fn sound(&self) -> SystemSound {
        SystemSound(self.consent.clone())
    }
}

impl Source for MacOs {
    fn description(&self) -> String {
        "a macOS desktop".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(PollingObserver::new(Desktop {
            logical_monitors: Vec::new(),
            monitors: Vec::new(),
            shape_queried_at: Instant::now(),
        })))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.consent.check()?;
        let is_wanted =
            |display: &Display| display.logical.name == monitor.name && display.logical.pixels == monitor.size;
        let Display { id, .. } = displays()?.into_iter().find(is_wanted).ok_or_else(Error::resized)?;
        // If the display takes too long to wake, this capture fails and the next finds it awake.
        let assertion = KeepAwake::start();
        let sink = FrameSink::new(monitor.size)?;
        let stream = Stream::start(
            id,
            monitor.size.width as usize,
            monitor.size.height as usize,
            Box::new(FrameReceiver { sink: sink.clone(), consent: self.consent.clone() }),
        );
        Ok(Box::new(AwakeCapture { capture: PushedCapture::start(sink, stream.map_err(failed)?)?, assertion }))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.consent.check()?;
        Ok(Box::new(input::MacInjector::new()?))
    }

    #[cfg(feature = "accessibility")]
    fn accessibility(&self) -> Result<Box<dyn crate::automation::Accessibility>, Error> {
        self.consent.check()?;
        Ok(Box::new(accessibility::Ax::connect()?))
    }
}

impl FrameProducer for Stream {}

struct FrameReceiver {
    sink: Arc<FrameSink>,
    consent: Consent,
}

impl Receiver for FrameReceiver {
    fn frame(&self, Sample { bytes, stride, width, height, dirty }: Sample<'_>) {
        // The user may have stopped only another stream.
        if let Err(error) = self.consent.check() {
            return self.sink.fail(error);
        }
        let rect = |[x, y, width, height]: [f64; 4]| covering(x, y, width, height);
        let damage: Option<Vec<_>> =
            dirty.filter(|dirty| !dirty.is_empty()).map(|dirty| dirty.into_iter().map(rect).collect());
        match Frame::new(bytes, stride, PixelLayout::Bgrx, Size::new(width as u32, height as u32).rect()) {
            Some(frame) => self.sink.push(frame, damage.as_deref()),
            None => self.sink.require_full_copy(),
        }
    }

    fn stopped(&self, cause: String, by_user: bool) {
        self.sink.fail(if by_user { self.consent.withdraw() } else { failed(cause) });
    }
}

struct Desktop {
    logical_monitors: Vec<LogicalMonitor>,
    monitors: Vec<Monitor>,
    shape_queried_at: Instant,
}

impl DesktopQuery for Desktop {
    fn monitors(&mut self) -> Result<Vec<Monitor>, Error> {
        self.logical_monitors = displays()?.into_iter().map(|display| display.logical).collect();
        self.monitors = to_pixel_layout(&self.logical_monitors);
        Ok(self.monitors.clone())
    }

    fn pointer(&mut self) -> Option<Change> {
        let point =
            CGEventSource::new(CGEventSourceStateID::CombinedSessionState).and_then(CGEvent::new).ok()?.location();
        Some(pointer_at([point.x, point.y], &self.logical_monitors, &self.monitors))
    }

    fn shape(&mut self, is_first: bool) -> Option<Change> {
        if !is_first && self.shape_queried_at.elapsed() < SHAPE_POLL_PERIOD {
            return None;
        }
        self.shape_queried_at = Instant::now();
        let scale = self.monitors.iter().find(|monitor| monitor.primary).map_or(100, |monitor| monitor.scale);
        let image = cursor_image(f64::from(scale) / 100.0)?;
        let size = Size::new(image.width as u32, image.height as u32);
        let rgba = image.rgba.as_chunks().0.iter().copied().flat_map(unpremultiply).collect();
        Some(Change::PointerShape { size, hot_x: image.hot_x, hot_y: image.hot_y, rgba })
    }
}
