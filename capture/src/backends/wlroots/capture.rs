//! Captures one monitor on a connection of its own, so that a frame wakes only the thread that encodes it.
//!
//! A copy is always requested or ready. Each grab takes a ready copy, and requests the next. If the pixels need no
//! conversion, two buffers take turns as the picture, and nothing is copied here.

use std::{
    task::Waker,
    time::{Duration, Instant},
};

use framewire_codec::{Picture, Rect, Size, View};
use wayland_client::EventQueue;

use super::{
    buffer::Buffer,
    copy::{CopyEvents, CopyProtocol, CopyReport, When},
    image_copy::{self, ImageCopy},
    screencopy::Screencopy,
    socket::read_events,
};
use crate::{
    Capture, Error, Monitor, Transform,
    support::{
        sleeper::Sleeper,
        wayland::{Compositor, Display, compositor_lost},
    },
};

const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(4);
const REQUESTED_FRAME_TIMEOUT: Duration = Duration::from_secs(1);
/// Where damage can be missed, a whole frame is copied this long after the last change.
const SETTLE_DELAY: Duration = Duration::from_millis(150);

/// The compositor's events about one output and its copies.
struct EventLoop {
    display: Display,
    queue: EventQueue<CopyEvents>,
    events: CopyEvents,
    sleeper: Sleeper,
    name: String,
    transform: Transform,
    is_woken: bool,
}

impl EventLoop {
    /// Returns whether `is_done` became true in time.
    fn run_until(&mut self, timeout: Option<Duration>, is_done: impl Fn(&Self) -> bool) -> Result<bool, Error> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut is_late = false;
        loop {
            self.queue.dispatch_pending(&mut self.events).map_err(compositor_lost)?;
            if self.display.dispatch()?
                && self.display.find(&self.name).is_none_or(|(_, output)| output.transform != self.transform)
            {
                return Err(Error::resized());
            }
            if self.events.has_failed {
                return Err(Error::no_picture());
            }
            if is_late || is_done(self) {
                return Ok(is_done(self));
            }
            let remaining = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            is_late = remaining == Some(Duration::ZERO);
            self.is_woken |= read_events(&self.display.connection, &self.sleeper, remaining)?;
        }
    }
}

pub(super) struct WlrootsCapture {
    event_loop: EventLoop,
    protocol: Box<dyn CopyProtocol>,
    size: Size,
    /// What the compositor copies into.
    buffer: Buffer,
    /// The picture, if the last frame needed no conversion. Otherwise it is `converted`.
    front: Option<Buffer>,
    converted: Picture,
    /// The transform of the last frame that was grabbed. `None` if the next is to be taken whole.
    last_transform: Option<Transform>,
    /// Hyprland and niri do not report what was painted between a copy and the next request until they paint again.
    can_miss_damage: bool,
    settle_at: Option<Instant>,
}

impl WlrootsCapture {
    pub(super) fn new(monitor: &Monitor) -> Result<Self, Error> {
        let display = Display::connect()?;
        let queue = display.connection.new_event_queue();
        let (proxy, output) = display.find(&monitor.name).ok_or_else(Error::resized)?;
        let transform = output.transform;
        let protocol: Box<dyn CopyProtocol> = if image_copy::is_offered(&display) {
            Box::new(ImageCopy::new(&display, proxy, queue.handle())?)
        } else {
            Box::new(Screencopy::new(&display, proxy, queue.handle())?)
        };
        let can_miss_damage = matches!(Compositor::of(&display), Compositor::Hyprland | Compositor::Niri);
        let mut event_loop = EventLoop {
            display,
            queue,
            events: CopyEvents::default(),
            sleeper: Sleeper::new().map_err(compositor_lost)?,
            name: monitor.name.clone(),
            transform,
            is_woken: false,
        };
        if !event_loop.run_until(Some(FIRST_FRAME_TIMEOUT), |state| state.events.is_offer_complete)? {
            return Err(Error::no_picture());
        }
        let buffer = Buffer::new(&event_loop.display, &event_loop.events.offer, &event_loop.queue.handle())?;
        let mut capture = Self {
            event_loop,
            protocol,
            size: monitor.size,
            buffer,
            front: None,
            converted: Picture::default(),
            last_transform: None,
            can_miss_damage,
            settle_at: None,
        };
        if capture.copy_now(FIRST_FRAME_TIMEOUT)? { Ok(capture) } else { Err(Error::no_picture()) }
    }

    fn request(&mut self, when: When, stale: &[Rect]) {
        let report = &mut self.event_loop.events.report;
        *report = CopyReport { number: report.number + 1, ..CopyReport::default() };
        self.protocol.request(&self.buffer.proxy, stale, when, report.number);
    }

    /// Returns whether the copy was ready in time.
    fn copy_now(&mut self, timeout: Duration) -> Result<bool, Error> {
        self.refresh();
        self.event_loop.run_until(Some(timeout), |state| state.events.report.is_ready)
    }
}

impl Capture for WlrootsCapture {
    fn waker(&self) -> Waker {
        self.event_loop.sleeper.waker()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        let until_settled = self.settle_at.map(|at| at.saturating_duration_since(Instant::now()));
        let timeout = timeout.into_iter().chain(until_settled).min();
        let has_news = self.event_loop.run_until(timeout, |state| state.events.report.is_ready || state.is_woken)?;
        if !has_news && self.settle_at.is_some_and(|at| at <= Instant::now()) {
            self.refresh();
        }
        self.event_loop.is_woken = false;
        Ok(self.event_loop.events.report.is_ready)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        if self.copy_now(REQUESTED_FRAME_TIMEOUT)? { Ok(()) } else { Err(Error::no_picture()) }
    }

    fn refresh(&mut self) {
        self.last_transform = None;
        self.settle_at = None;
        self.request(When::Now, &[self.buffer.size.rect()]);
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        let report = &self.event_loop.events.report;
        if !report.is_ready {
            return Ok(());
        }
        let mut transform = report.transform.unwrap_or(self.event_loop.transform);
        transform.flips_y ^= report.is_upside_down;
        let frame = self.buffer.frame()?.with_transform(transform);
        if frame.size() != self.size {
            return Err(Error::resized());
        }
        if self.can_miss_damage && self.last_transform.is_some() {
            self.settle_at = Some(Instant::now() + SETTLE_DELAY);
        }
        let first = damage.len();
        // The protocol does not say which way up the damage of an inverted frame is.
        if self.last_transform.replace(transform) != Some(transform) || report.is_upside_down {
            damage.push(frame.size().rect());
        } else {
            damage.extend(report.damage.iter().map(|&rect| transform.to_upright(rect, self.buffer.size)));
        }
        let changed = &damage[first..];
        if transform == Transform::default() && self.buffer.view().is_some() {
            // Without a front buffer, this is the first frame of this kind, and all of it has changed.
            let EventLoop { display, events, queue, .. } = &self.event_loop;
            let back = self.front.take().map_or_else(|| Buffer::new(display, &events.offer, &queue.handle()), Ok)?;
            self.front = Some(std::mem::replace(&mut self.buffer, back));
            self.request(When::OnDamage, changed);
        } else {
            if self.converted.size() != self.size {
                self.converted = Picture::new(self.size);
            }
            for &rect in changed {
                frame.copy(rect, &mut self.converted);
            }
            self.front = None;
            self.request(When::OnDamage, &[]);
        }
        // The compositor copies the next frame while this one is encoded.
        self.event_loop.display.connection.flush().map_err(compositor_lost)
    }

    fn picture(&self) -> View<'_> {
        self.front.as_ref().and_then(Buffer::view).unwrap_or(self.converted.view())
    }
}
