//! One monitor's pixels, read when and where DAMAGE says that they changed.

use std::{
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
    wrapper::ConnectionExt as _,
};

use super::{
    reader::Reader,
    server::{Server, lost},
};
use crate::{Capture, Error, Monitor};

/// How often a server without DAMAGE is read whole.
const POLL_PERIOD: Duration = Duration::from_millis(50);
/// A request costs the server about as much as copying this many pixels.
const REQUEST_COST: usize = 4096;
const MOST_RECTS: usize = 32;

pub(super) struct X11Capture {
    server: Server,
    /// The monitor, in the root window.
    area: Rect,
    reader: Reader,
    damage: Option<damage::Damage>,
    /// Damage not yet read, in the monitor's coordinates.
    pending: Vec<Rect>,
    grabbed_at: Instant,
}

impl X11Capture {
    pub(super) fn new(server: Server, monitor: &Monitor) -> Result<Self, Error> {
        let area = monitor.size.rect().shifted(monitor.x, monitor.y);
        let damage = server.has(damage::X11_EXTENSION_NAME).then(|| {
            server.x.damage_query_version(1, 1)?.reply()?;
            let damage = server.x.generate_id()?;
            // These events carry the rectangles, which saves the round trip that would fetch them.
            server.x.damage_create(damage, server.root(), ReportLevel::DELTA_RECTANGLES)?.check()?;
            Ok::<_, Error>(damage)
        });
        let (damage, reader) = (damage.transpose()?, Reader::new(&server, area)?);
        Ok(Self { server, area, reader, damage, pending: vec![area.size().rect()], grabbed_at: Instant::now() })
    }

    fn take_events(&mut self) -> Result<(), Error> {
        while let Some(event) = self.server.x.poll_for_event()? {
            match event {
                Event::DamageNotify(event) => {
                    let rect = Rect::new(0, 0, event.area.width.into(), event.area.height.into());
                    let rect = rect.shifted(event.area.x.into(), event.area.y.into()).intersection(self.area);
                    add(&mut self.pending, rect.shifted(-(self.area.x as i32), -(self.area.y as i32)));
                }
                Event::Error(error) => return Err(lost(format_args!("{:?}", error.error_kind))),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Adds `rect` to a short list, joining it to another where one request is cheaper than two.
fn add(rects: &mut Vec<Rect>, mut rect: Rect) {
    while !rect.is_empty() {
        let waste = |other: &Rect| other.union(rect).area().saturating_sub(other.area() + rect.area());
        match rects.iter().map(waste).zip(0..).min() {
            Some((waste, index)) if waste <= REQUEST_COST || rects.len() >= MOST_RECTS => {
                rect = rect.union(rects.swap_remove(index));
            }
            _ => return rects.push(rect),
        }
    }
}

impl Capture for X11Capture {
    fn waker(&self) -> Waker {
        self.server.waker()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        self.take_events()?;
        if self.pending.is_empty() {
            let poll = self.damage.is_none().then(|| POLL_PERIOD.saturating_sub(self.grabbed_at.elapsed()));
            self.server.sleep(timeout.into_iter().chain(poll).min())?;
            self.take_events()?;
            if poll.is_some() && self.grabbed_at.elapsed() >= POLL_PERIOD {
                self.refresh();
            }
        }
        Ok(!self.pending.is_empty())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        if self.damage.is_none() {
            self.refresh();
        }
        self.server.x.sync()?;
        self.take_events()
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
            self.server.x.damage_subtract(object, NONE, NONE)?;
        }
        self.reader.read(&self.server, &self.pending)?;
        damage.append(&mut self.pending);
        self.grabbed_at = Instant::now();
        Ok(())
    }

    fn picture(&self) -> View<'_> {
        self.reader.picture()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_damage_is_joined_and_far_damage_is_not_until_the_list_is_full() {
        let mut rects = Vec::new();
        for rect in [Rect::new(0, 0, 9, 19), Rect::new(1800, 1000, 50, 20), Rect::new(9, 0, 9, 19)] {
            add(&mut rects, rect);
        }
        assert_eq!(rects, [Rect::new(1800, 1000, 50, 20), Rect::new(0, 0, 18, 19)]);

        let dots: Vec<_> = (0..400).map(|i| Rect::new(i % 20 * 190, i / 20 * 110, 2, 2)).collect();
        dots.iter().for_each(|&dot| add(&mut rects, dot));
        assert!(rects.len() <= MOST_RECTS && dots.iter().all(|&dot| rects.iter().any(|rect| rect.contains(dot))));
    }
}
