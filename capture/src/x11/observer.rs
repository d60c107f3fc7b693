//! The screen's size, and the pointer's place and shape.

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
        xproto::{ChangeWindowAttributesAux, ConnectionExt as _, EventMask},
    },
};

use super::server::Server;
use crate::{Change, Error, Monitor, Observer};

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
    size: Size,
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
        x.change_window_attributes(
            server.root(),
            &ChangeWindowAttributesAux::new().event_mask(EventMask::STRUCTURE_NOTIFY),
        )?;
        let root = x.get_geometry(server.root())?.reply()?;
        let mut observer = Self {
            server,
            has_shapes,
            has_motion,
            following: false,
            changes: VecDeque::new(),
            size: Size::default(),
            moved: false,
            reshaped: false,
            place: None,
            asked_at: Instant::now(),
        };
        observer.resize(root.width, root.height);
        Ok(observer)
    }

    fn resize(&mut self, width: u16, height: u16) {
        let size = Size::new(width.into(), height.into());
        if std::mem::replace(&mut self.size, size) != size {
            let whole = Monitor { name: "screen".into(), x: 0, y: 0, size, scale: 100, primary: true };
            self.changes.push_back(Change::Monitors(vec![whole]));
        }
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
                rgba: image.cursor_image.into_iter().flat_map(straight_rgba).collect(),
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

fn straight_rgba(premultiplied_argb: u32) -> [u8; 4] {
    let [alpha, red, green, blue] = premultiplied_argb.to_be_bytes();
    let straight = |channel: u8| (u32::from(channel) * 255 / u32::from(alpha.max(1))).min(255) as u8;
    [straight(red), straight(green), straight(blue), alpha]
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
                    Event::ConfigureNotify(event) => self.resize(event.width, event.height),
                    Event::XfixesCursorNotify(_) => (self.reshaped, self.moved) = (true, true),
                    Event::XinputRawMotion(_) | Event::XinputMotion(_) => self.moved = true,
                    _ => {}
                }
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
