//! Follows the compositor's monitors. The cursor is not reported, because the compositor draws it into the picture.

use std::task::Waker;

use framewire_codec::Size;

use super::socket::read_events;
use crate::{
    Change, Error, Monitor, Observer,
    support::{
        arrangement::{LogicalMonitor, to_pixel_layout},
        sleeper::Sleeper,
        wayland::{Display, Output, compositor_lost},
    },
};

pub(super) struct WlrootsObserver {
    display: Display,
    sleeper: Sleeper,
    reported: Option<Vec<Monitor>>,
}

impl WlrootsObserver {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { display: Display::connect()?, sleeper: Sleeper::new().map_err(compositor_lost)?, reported: None })
    }
}

/// `None` for an output that has no mode or no place yet.
fn to_logical(output: Output) -> Option<LogicalMonitor> {
    let Output { name, origin, extent, mode, transform } = output;
    if [mode.0, mode.1, extent.0, extent.1].iter().any(|&length| length <= 0) {
        return None;
    }
    let pixels = transform.size(Size::new(mode.0 as u32, mode.1 as u32));
    let [origin, extent] = [origin, extent].map(|(x, y)| [x.into(), y.into()]);
    Some(LogicalMonitor { name, origin, extent, pixels, primary: origin == [0.0; 2] })
}

impl Observer for WlrootsObserver {
    fn waker(&self) -> Waker {
        self.sleeper.waker()
    }

    fn follow_pointer(&mut self, _: bool) -> Result<(), Error> {
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        loop {
            // One change arrives as several events, and a round trip collects them all.
            self.display.sync()?;
            let logical_monitors: Vec<_> = self.display.outputs().into_iter().filter_map(to_logical).collect();
            let monitors = to_pixel_layout(&logical_monitors);
            if self.reported.as_ref() != Some(&monitors) {
                self.reported = Some(monitors.clone());
                return Ok(Some(Change::Monitors(monitors)));
            }
            if read_events(&self.display.connection, &self.sleeper, None)? {
                return Ok(None);
            }
        }
    }
}
