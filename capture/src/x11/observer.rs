//! The monitors, and the pointer's place and shape.

use std::{
    collections::VecDeque,
    task::Waker,
    time::{Duration, Instant},
};

use framewire_codec::Size;
use x11rb::{
    connection::Connection,
    protocol::{
        Event,
        xfixes::{self, ConnectionExt as _, CursorNotifyMask},
        xinput::{self, ConnectionExt as _, XIEventMask},
        xproto::ConnectionExt as _,
    },
};

use super::{monitors, server::Server};
use crate::{Change, Error, Monitor, Observer, pointer::straight};

/// A gaming mouse reports 1,000 times a second, which no viewer can show.
const POINTER_PERIOD: Duration = Duration::from_millis(8);
/// How often a server without XInput is asked for the pointer.
const POLL_PERIOD: Duration = Duration::from_millis(33);

pub(super) struct X11Observer {
    server: Server,
    has_shapes: bool,
    has_motion: bool,
    following: bool,
    changes: VecDeque<Change>,
    has_monitors: bool,
    monitors: Vec<Monitor>,
    /// They may have changed since they were last listed.
    rearranged: bool,
    /// The pointer may have moved since it was last asked for.
    moved: bool,
    reshaped: bool,
    place: Option<Change>,
    asked_at: Instant,
}

impl X11Observer {
    pub(super) fn new(server: Server) -> Result<Self, Error> {
        let x = &server.x;
        let has_shapes = server.has(xfixes::X11_EXTENSION_NAME) && x.xfixes_query_version(4, 0)?.reply().is_ok();
        let has_motion = server.has(xinput::X11_EXTENSION_NAME) && x.xinput_xi_query_version(2, 2)?.reply().is_ok();
        Ok(Self {
            has_monitors: monitors::subscribe(&server)?,
            server,
            has_shapes,
            has_motion,
            following: false,
            changes: VecDeque::new(),
            monitors: Vec::new(),
            rearranged: true,
            moved: false,
            reshaped: false,
            place: None,
            asked_at: Instant::now(),
        })
    }

    fn ask_for_pointer(&mut self) -> Result<(), Error> {
        (self.moved, self.asked_at) = (false, Instant::now());
        // A cursor that another client has freed or hidden from us is an error, and keeps its old shape.
        if std::mem::take(&mut self.reshaped)
            && let Ok(image) = self.server.x.xfixes_get_cursor_image()?.reply()
        {
            self.changes.push_back(Change::PointerShape {
                size: Size::new(image.width.into(), image.height.into()),
                hot_x: image.xhot.into(),
                hot_y: image.yhot.into(),
                rgba: image
                    .cursor_image
                    .into_iter()
                    .flat_map(|argb| straight(argb.rotate_left(8).to_be_bytes()))
                    .collect(),
            });
        }
        let pointer = self.server.x.query_pointer(self.server.root())?.reply()?;
        let place =
            Change::PointerMoved { x: pointer.root_x.into(), y: pointer.root_y.into(), visible: pointer.same_screen };
        if self.place.replace(place.clone()).is_none_or(|old| old != place) {
            self.changes.push_back(place);
        }
        Ok(())
    }
}

impl Observer for X11Observer {
    fn waker(&self) -> Waker {
        self.server.waker()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        let (x, root) = (&self.server.x, self.server.root());
        if self.has_shapes {
            x.xfixes_select_cursor_input(root, if on { CursorNotifyMask::DISPLAY_CURSOR } else { 0u32.into() })?;
        }
        if self.has_motion {
            // Raw motion arrives whatever window is under the pointer; a warp raises only the ordinary kind.
            let mask = if on { XIEventMask::RAW_MOTION | XIEventMask::MOTION } else { 0u32.into() };
            let every_pointer = xinput::EventMask { deviceid: xinput::Device::ALL_MASTER.into(), mask: vec![mask] };
            x.xinput_xi_select_events(root, &[every_pointer])?;
        }
        (self.following, self.moved, self.reshaped, self.place) = (on, on, on && self.has_shapes, None);
        Ok(x.flush()?)
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        loop {
            while let Some(event) = self.server.x.poll_for_event()? {
                match event {
                    Event::ConfigureNotify(_) | Event::RandrScreenChangeNotify(_) | Event::RandrNotify(_) => {
                        self.rearranged = true
                    }
                    Event::XfixesCursorNotify(_) => (self.reshaped, self.moved) = (true, true),
                    Event::XinputRawMotion(_) | Event::XinputMotion(_) => self.moved = true,
                    _ => {}
                }
            }
            if std::mem::take(&mut self.rearranged) {
                let monitors = monitors::list(&self.server, self.has_monitors)?;
                if self.monitors != monitors {
                    self.monitors.clone_from(&monitors);
                    self.changes.push_back(Change::Monitors(monitors));
                }
                // More events may have come with the replies.
                continue;
            }
            if let Some(change) = self.changes.pop_front() {
                return Ok(Some(change));
            }
            let period = if self.moved { Some(POINTER_PERIOD) } else { (!self.has_motion).then_some(POLL_PERIOD) };
            match period.filter(|_| self.following).map(|period| period.saturating_sub(self.asked_at.elapsed())) {
                Some(Duration::ZERO) => self.ask_for_pointer()?,
                timeout if self.server.sleep(timeout)? => return Ok(None),
                _ => {}
            }
        }
    }
}
