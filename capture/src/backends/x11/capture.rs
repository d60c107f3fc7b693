//! Captures one monitor or the shared window, reading pixels only when and where DAMAGE reports a change.

use std::{
    sync::Arc,
    task::Waker,
    time::{Duration, Instant},
};

use framewire_codec::{Rect, View};
use x11rb::{
    NONE,
    connection::Connection,
    protocol::{
        Event,
        damage::{self, ConnectionExt as _, ReportLevel},
    },
};

use super::{
    reader::ScreenReader,
    server::{Server, server_lost},
    window::SharedWindow,
};
use crate::{Capture, Error, Monitor, support::damage::add};

/// Without DAMAGE, the whole monitor is read this often.
const POLL_PERIOD: Duration = Duration::from_millis(50);

pub(super) struct X11Capture {
    server: Server,
    window: Option<Arc<SharedWindow>>,
    /// The monitor's area in the root window, or all of the shared window.
    area: Rect,
    reader: ScreenReader,
    damage: Option<damage::Damage>,
    /// Damage not yet read, in the monitor's coordinates.
    pending: Vec<Rect>,
    grabbed_at: Instant,
}

impl X11Capture {
    pub(super) fn new(server: Server, monitor: &Monitor, window: Option<Arc<SharedWindow>>) -> Result<Self, Error> {
        let (watched, depth) = match &window {
            Some(window) => (window.id, window.with_surface(|surface| Ok(surface.depth))?),
            None => (server.root(), server.screen().root_depth),
        };
        let area = monitor.size.rect().shifted(monitor.x, monitor.y);
        let damage = if server.has_extension(damage::X11_EXTENSION_NAME) {
            server.connection.damage_query_version(1, 1)?.reply()?;
            let damage = server.connection.generate_id()?;
            // These events carry the rectangles, which saves the round trip that would fetch them.
            server.connection.damage_create(damage, watched, ReportLevel::DELTA_RECTANGLES)?.check()?;
            Some(damage)
        } else {
            None
        };
        let reader = ScreenReader::new(&server, area.size(), depth)?;
        Ok(Self { server, window, area, reader, damage, pending: vec![area.size().rect()], grabbed_at: Instant::now() })
    }

    fn handle_events(&mut self) -> Result<(), Error> {
        while let Some(event) = self.server.connection.poll_for_event()? {
            match event {
                Event::DamageNotify(event) => {
                    let rect = Rect::new(0, 0, event.area.width.into(), event.area.height.into());
                    let rect = rect.shifted(event.area.x.into(), event.area.y.into()).intersection(self.area);
                    add(&mut self.pending, rect.shifted(-(self.area.x as i32), -(self.area.y as i32)));
                }
                Event::Error(error) => return Err(server_lost(format_args!("{:?}", error.error_kind))),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Capture for X11Capture {
    fn waker(&self) -> Waker {
        self.server.waker()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        self.handle_events()?;
        if self.pending.is_empty() {
            let poll = self.damage.is_none().then(|| POLL_PERIOD.saturating_sub(self.grabbed_at.elapsed()));
            self.server.sleep(timeout.into_iter().chain(poll).min())?;
            self.handle_events()?;
            if poll.is_some() && self.grabbed_at.elapsed() >= POLL_PERIOD {
                self.refresh();
            }
        }
        Ok(!self.pending.is_empty())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        // Programs that draw with the GPU can bypass DAMAGE.
        self.refresh();
        Ok(())
    }

    fn refresh(&mut self) {
        add(&mut self.pending, self.area.size().rect());
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        if self.pending.is_empty() {
            return Ok(());
        }
        // Subtracting first loses nothing: whatever is painted after it raises a new event.
        if let Some(object) = self.damage {
            self.server.connection.damage_subtract(object, NONE, NONE)?;
        }
        match &self.window {
            None => self.reader.read(&self.server, self.server.root(), (self.area.x, self.area.y), &self.pending)?,
            Some(window) => window.with_surface(|surface| {
                // After a resize, a new capture is about to replace this one.
                let rects = if surface.size == self.area.size() { &self.pending[..] } else { &[] };
                self.reader.read(&self.server, surface.pixmap, (surface.border, surface.border), rects)
            })?,
        }
        damage.append(&mut self.pending);
        self.grabbed_at = Instant::now();
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        self.reader.picture()
    }
}
