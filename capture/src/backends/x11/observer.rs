//! Reports the monitors, and the cursor's position and shape.

use std::{
    collections::VecDeque,
    sync::Arc,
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

use super::{monitors, server::Server, window::SharedWindow};
use crate::{Change, Error, Monitor, Observer, support::cursor::unpremultiply};

/// The minimum time between cursor reports. A gaming mouse reports 1,000 times a second, which no viewer can show.
const MIN_POINTER_PERIOD: Duration = Duration::from_millis(8);
/// Without XInput, the cursor's position is polled this often.
const POLL_PERIOD: Duration = Duration::from_millis(33);

pub(super) struct X11Observer {
    server: Server,
    /// It takes the place of the monitors.
    window: Option<Arc<SharedWindow>>,
    has_xfixes: bool,
    has_xinput: bool,
    is_following_pointer: bool,
    changes: VecDeque<Change>,
    has_monitors: bool,
    monitors: Vec<Monitor>,
    /// The monitors may have changed since they were last listed.
    are_monitors_stale: bool,
    /// The cursor may have moved since the last query.
    is_position_stale: bool,
    is_shape_stale: bool,
    position: Option<Change>,
    queried_at: Instant,
}

impl X11Observer {
    pub(super) fn new(server: Server, window: Option<Arc<SharedWindow>>) -> Result<Self, Error> {
        if let Some(window) = &window {
            window.subscribe(&server)?;
        }
        let connection = &server.connection;
        let has_xfixes =
            server.has_extension(xfixes::X11_EXTENSION_NAME) && connection.xfixes_query_version(4, 0)?.reply().is_ok();
        let has_xinput = server.has_extension(xinput::X11_EXTENSION_NAME)
            && connection.xinput_xi_query_version(2, 2)?.reply().is_ok();
        Ok(Self {
            has_monitors: monitors::subscribe(&server)?,
            server,
            window,
            has_xfixes,
            has_xinput,
            is_following_pointer: false,
            changes: VecDeque::new(),
            monitors: Vec::new(),
            are_monitors_stale: true,
            is_position_stale: false,
            is_shape_stale: false,
            position: None,
            queried_at: Instant::now(),
        })
    }

    fn query_cursor(&mut self) -> Result<(), Error> {
        self.is_position_stale = false;
        self.queried_at = Instant::now();
        // The query fails for a cursor that another client has freed or hidden. The old shape is then kept.
        if std::mem::take(&mut self.is_shape_stale)
            && let Ok(image) = self.server.connection.xfixes_get_cursor_image()?.reply()
        {
            self.changes.push_back(Change::PointerShape {
                size: Size::new(image.width.into(), image.height.into()),
                hot_x: image.xhot.into(),
                hot_y: image.yhot.into(),
                rgba: image
                    .cursor_image
                    .into_iter()
                    .flat_map(|argb| unpremultiply(argb.rotate_left(8).to_be_bytes()))
                    .collect(),
            });
        }
        let origin = self.window.as_ref().map_or(self.server.root(), |window| window.id);
        let pointer = self.server.connection.query_pointer(origin)?.reply()?;
        let is_shared = match &self.window {
            Some(window) => window.is_on_top_at(&self.server, (pointer.root_x, pointer.root_y))?,
            None => true,
        };
        let position = if pointer.same_screen && is_shared {
            Change::PointerMoved { x: pointer.win_x.into(), y: pointer.win_y.into(), visible: true }
        } else {
            Change::PointerMoved { x: 0, y: 0, visible: false }
        };
        if self.position.as_ref() != Some(&position) {
            self.position = Some(position.clone());
            self.changes.push_back(position);
        }
        Ok(())
    }
}

impl Observer for X11Observer {
    fn waker(&self) -> Waker {
        self.server.waker()
    }

    fn follow_pointer(&mut self, on: bool) -> Result<(), Error> {
        let connection = &self.server.connection;
        let root = self.server.root();
        if self.has_xfixes {
            connection
                .xfixes_select_cursor_input(root, if on { CursorNotifyMask::DISPLAY_CURSOR } else { 0u32.into() })?;
        }
        if self.has_xinput {
            // Raw motion arrives whatever window is under the pointer; a warp raises only the ordinary kind.
            let mask = if on { XIEventMask::RAW_MOTION | XIEventMask::MOTION } else { 0u32.into() };
            let every_pointer = xinput::EventMask { deviceid: xinput::Device::ALL_MASTER.into(), mask: vec![mask] };
            connection.xinput_xi_select_events(root, &[every_pointer])?;
        }
        self.is_following_pointer = on;
        self.is_position_stale = on;
        self.is_shape_stale = on && self.has_xfixes;
        self.position = None;
        Ok(connection.flush()?)
    }

    fn next(&mut self) -> Result<Option<Change>, Error> {
        loop {
            while let Some(event) = self.server.connection.poll_for_event()? {
                match event {
                    Event::ConfigureNotify(_)
                    | Event::UnmapNotify(_)
                    | Event::DestroyNotify(_)
                    | Event::RandrScreenChangeNotify(_)
                    | Event::RandrNotify(_) => self.are_monitors_stale = true,
                    Event::XfixesCursorNotify(_) => {
                        self.is_shape_stale = true;
                        self.is_position_stale = true;
                    }
                    Event::XinputRawMotion(_) | Event::XinputMotion(_) => self.is_position_stale = true,
                    _ => {}
                }
            }
            if std::mem::take(&mut self.are_monitors_stale) {
                let monitors = match &self.window {
                    Some(window) => vec![window.monitor()?],
                    None => monitors::list(&self.server, self.has_monitors)?,
                };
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
            let period = if self.is_position_stale {
                Some(MIN_POINTER_PERIOD)
            } else {
                (!self.has_xinput).then_some(POLL_PERIOD)
            };
            let timeout = period
                .filter(|_| self.is_following_pointer)
                .map(|period| period.saturating_sub(self.queried_at.elapsed()));
            if timeout == Some(Duration::ZERO) {
                self.query_cursor()?;
            } else if self.server.sleep(timeout)? {
                return Ok(None);
            }
        }
    }
}
