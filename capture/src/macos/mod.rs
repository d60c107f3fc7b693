//! macOS 12.3 and later: ScreenCaptureKit for the frames, and Core Graphics for the displays, the pointer and input.

mod input;

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use core_graphics::{
    access::ScreenCaptureAccess,
    display::CGDisplay,
    event::CGEvent,
    event_source::{CGEventSource, CGEventSourceStateID},
};
use framewire_codec::Size;
use framewire_sys::macos::{Receiver, Sample, Stream, cursor_image};

use crate::{
    Capture, Change, Error, Monitor, Observer, Source,
    arrangement::{Placed, in_pixels, pointer_at},
    damage::covering,
    feed::{Fed, Feed, Supplier},
    frame::{Frame, Layout},
    input::Injector,
    pointer::straight,
    polled::{Polled, Questions},
};

/// Fetching the pointer's image is far dearer than fetching its place.
const SHAPE_PERIOD: Duration = Duration::from_millis(100);
const SETTING: &str = "Open System Settings > Privacy & Security > Screen & System Audio Recording (before macOS 14, Screen \
                       Recording), switch on the program that starts framewire, such as Terminal, and start that again.";

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(
        format!("macOS does not let the screen be captured: {}.", cause.to_string().trim_end_matches('.')),
        SETTING,
    )
}

/// The desktop of the user who runs this process.
pub struct MacOs {
    /// Set once the user has stopped the sharing. The system would let it start again unasked.
    withdrawn: Arc<OnceLock<Error>>,
}

impl MacOs {
    /// Without consent it fails, after having the system ask for that.
    pub fn new() -> Result<Self, Error> {
        let is_allowed = ScreenCaptureAccess.preflight() || ScreenCaptureAccess.request();
        if is_allowed {
            Ok(Self { withdrawn: Arc::default() })
        } else {
            Err(failed("screen recording has not been allowed"))
        }
    }
}

fn name(id: u32) -> String {
    format!("display-{id}")
}

/// A mirrored display counts once.
fn displays() -> Result<Vec<(u32, Placed)>, Error> {
    let place = |id: u32| {
        let display = CGDisplay::new(id);
        let (bounds, mode) = (display.bounds(), display.display_mode().filter(|_| display.mirrors_display() == 0)?);
        // The bounds turn with a rotated display.
        let density = mode.pixel_width() as f64 / mode.width().max(1) as f64;
        let (origin, extent) = ([bounds.origin.x, bounds.origin.y], [bounds.size.width, bounds.size.height]);
        let [width, height] = extent.map(|points| (points * density).round() as u32);
        Some((
            id,
            Placed { name: name(id), origin, extent, pixels: Size::new(width, height), primary: display.is_main() },
        ))
    };
    let ids =
        CGDisplay::active_displays().map_err(|code| failed(format_args!("listing the displays gave error {code}")))?;
    Ok(ids.into_iter().filter_map(place).collect())
}

impl Source for MacOs {
    fn description(&self) -> String {
        "a macOS desktop".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        Ok(Box::new(Polled::new(Desktop { placed: Vec::new(), monitors: Vec::new(), shape_at: Instant::now() })))
    }

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error> {
        self.withdrawn.get().cloned().map_or(Ok(()), Err)?;
        let is_it = |(_, placed): &(u32, Placed)| (&placed.name, placed.pixels) == (&monitor.name, monitor.size);
        let ((id, _), feed) =
            (displays()?.into_iter().find(is_it).ok_or_else(Error::resized)?, Feed::new(monitor.size)?);
        let stream = Stream::start(
            id,
            monitor.size.width as usize,
            monitor.size.height as usize,
            Box::new(Frames { feed: feed.clone(), withdrawn: self.withdrawn.clone() }),
        );
        Fed::start(feed, stream.map_err(failed)?)
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        self.withdrawn.get().cloned().map_or(Ok(()), Err)?;
        Ok(Box::new(input::MacInjector::new()?))
    }
}

impl Supplier for Stream {}

struct Frames {
    feed: Arc<Feed>,
    withdrawn: Arc<OnceLock<Error>>,
}

impl Receiver for Frames {
    fn frame(&self, Sample { bytes, stride, width, height, dirty }: Sample<'_>) {
        let rect = |[x, y, width, height]: [f64; 4]| covering(x, y, width, height);
        let damage: Option<Vec<_>> =
            dirty.filter(|dirty| !dirty.is_empty()).map(|dirty| dirty.into_iter().map(rect).collect());
        match Frame::new(bytes, stride, Layout::Bgrx, Size::new(width as u32, height as u32).rect()) {
            Some(frame) => self.feed.push(frame, damage.as_deref()),
            None => self.feed.distrust_damage(),
        }
    }

    fn stopped(&self, cause: String, by_user: bool) {
        let withdrawn =
            || Error::new("Screen sharing was stopped on the Mac.", "Someone there must start framewire again.");
        self.feed.fail(if by_user { self.withdrawn.get_or_init(withdrawn).clone() } else { failed(cause) });
    }
}

struct Desktop {
    placed: Vec<Placed>,
    monitors: Vec<Monitor>,
    shape_at: Instant,
}

impl Questions for Desktop {
    fn monitors(&mut self) -> Result<Vec<Monitor>, Error> {
        self.placed = displays()?.into_iter().map(|(_, placed)| placed).collect();
        self.monitors = in_pixels(&self.placed);
        Ok(self.monitors.clone())
    }

    fn pointer(&mut self) -> Option<Change> {
        let point =
            CGEventSource::new(CGEventSourceStateID::CombinedSessionState).and_then(CGEvent::new).ok()?.location();
        Some(pointer_at([point.x, point.y], &self.placed, &self.monitors))
    }

    fn shape(&mut self, is_first: bool) -> Option<Change> {
        if !is_first && self.shape_at.elapsed() < SHAPE_PERIOD {
            return None;
        }
        self.shape_at = Instant::now();
        let scale = self.monitors.iter().find(|monitor| monitor.primary).map_or(100, |monitor| monitor.scale);
        let image = cursor_image(f64::from(scale) / 100.0)?;
        let (size, rgba) = (
            Size::new(image.width as u32, image.height as u32),
            image.rgba.as_chunks().0.iter().copied().flat_map(straight).collect(),
        );
        Some(Change::PointerShape { size, hot_x: image.hot_x, hot_y: image.hot_y, rgba })
    }
}
