//! Lists and arranges windows through the window manager, by the Extended Window Manager Hints.

use std::{
    thread,
    time::{Duration, Instant},
};

use x11rb::protocol::xproto::{self, ClientMessageEvent, ConnectionExt as _, EventMask};

use super::server::Server;
#[cfg(feature = "accessibility")]
use crate::automation::atspi::FocusedWindow;
use crate::{
    Error,
    automation::{Bounds, Placement, Window, WindowManager},
};

const CHANGE_TIMEOUT: Duration = Duration::from_secs(1);
/// A program may round its size, so bounds that have changed and then stay for this long count as final.
const SETTLE_TIME: Duration = Duration::from_millis(60);
const POLL_PERIOD: Duration = Duration::from_millis(10);
/// Marks a request as a user's own, which a window manager does not ignore.
const FROM_PAGER: u32 = 2;
const NORTH_WEST_GRAVITY: u32 = 1;
/// The request gives x, y, width and height.
const ALL_COORDINATES: u32 = 0xF00;
/// Of a coordinate or a length, which the protocol holds in 16 bits.
const MAX_LENGTH: u32 = i16::MAX as u32;

pub(super) struct Ewmh(pub(super) Server);

impl Ewmh {
    fn managed(&self) -> Result<Vec<xproto::Window>, Error> {
        if self.0.cardinals(self.0.root(), "_NET_SUPPORTING_WM_CHECK")?.is_empty() {
            return Err(Error::refused("The desktop has no window manager.", "Start one there, such as openbox."));
        }
        self.0.cardinals(self.0.root(), "_NET_CLIENT_LIST_STACKING")
    }

    fn find(&self, window: u64) -> Result<xproto::Window, Error> {
        let found = self.managed()?.into_iter().find(|&id| u64::from(id) == window);
        found.ok_or_else(|| Error::invalid(format!("There is no window {window}."), "List the windows again."))
    }

    fn focused(&self) -> Result<Option<xproto::Window>, Error> {
        Ok(self.0.cardinals(self.0.root(), "_NET_ACTIVE_WINDOW")?.first().copied())
    }

    /// Empty if no window has the focus.
    #[cfg(feature = "accessibility")]
    pub(super) fn focused_window(&self) -> Result<FocusedWindow, Error> {
        let describe = |window| {
            let shadow = self.margins(window, "_GTK_FRAME_EXTENTS")?;
            let content = grow(self.0.bounds(window)?, shadow.map(|margin| -margin));
            let process = self.0.cardinals(window, "_NET_WM_PID")?.first().copied();
            Ok::<_, Error>(FocusedWindow { title: self.0.title(window), process, content })
        };
        Ok(self.focused()?.and_then(|window| describe(window).ok()).unwrap_or_default())
    }

    /// Left, right, top and bottom.
    fn margins(&self, window: xproto::Window, property: &str) -> Result<[i32; 4], Error> {
        let margins: [u32; 4] = self.0.cardinals(window, property)?.try_into().unwrap_or_default();
        Ok(margins.map(|margin| margin.min(MAX_LENGTH) as i32))
    }

    fn frame(&self, window: xproto::Window) -> Result<Bounds, Error> {
        Ok(grow(self.0.bounds(window)?, self.margins(window, "_NET_FRAME_EXTENTS")?))
    }

    fn describe(&self, window: xproto::Window, focused: Option<xproto::Window>) -> Result<Window, Error> {
        let class = self.0.text(window, "WM_CLASS")?;
        Ok(Window {
            id: window.into(),
            title: self.0.title(window),
            program: class.split('\0').rfind(|name| !name.is_empty()).unwrap_or_default().into(),
            bounds: self.frame(window)?,
            is_focused: focused == Some(window),
            is_minimized: self.0.cardinals(window, "_NET_WM_STATE")?.contains(&self.0.atom("_NET_WM_STATE_HIDDEN")?),
        })
    }

    fn request(&self, window: xproto::Window, message: &str, data: [u32; 5]) -> Result<(), Error> {
        let event = ClientMessageEvent::new(32, window, self.0.atom(message)?, data);
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        Ok(self.0.connection.send_event(false, self.0.root(), mask, event)?.check()?)
    }

    pub(super) fn request_close(&self, window: xproto::Window) -> Result<(), Error> {
        self.request(window, "_NET_CLOSE_WINDOW", [0, FROM_PAGER, 0, 0, 0])
    }

    /// A maximized or full-screen window cannot be moved.
    fn restore(&self, window: xproto::Window) -> Result<(), Error> {
        let mut fixed = Vec::new();
        for state in ["_NET_WM_STATE_MAXIMIZED_VERT", "_NET_WM_STATE_MAXIMIZED_HORZ", "_NET_WM_STATE_FULLSCREEN"] {
            let state = self.0.atom(state)?;
            self.request(window, "_NET_WM_STATE", [0, state, 0, FROM_PAGER, 0])?;
            fixed.push(state);
        }
        wait_until(|| Ok(!self.0.cardinals(window, "_NET_WM_STATE")?.iter().any(|state| fixed.contains(state))))
    }
}

fn grow(bounds: Bounds, [left, right, top, bottom]: [i32; 4]) -> Bounds {
    Bounds::from_edges(bounds.x - left, bounds.y - top, bounds.right() + right, bounds.bottom() + bottom)
}

/// Running out of time is no error.
fn wait_until(mut is_done: impl FnMut() -> Result<bool, Error>) -> Result<(), Error> {
    let deadline = Instant::now() + CHANGE_TIMEOUT;
    while !is_done()? && Instant::now() < deadline {
        thread::sleep(POLL_PERIOD);
    }
    Ok(())
}

impl WindowManager for Ewmh {
    fn list(&self) -> Result<Vec<Window>, Error> {
        let focused = self.focused()?;
        // A window may close meanwhile.
        Ok(self.managed()?.into_iter().rev().filter_map(|window| self.describe(window, focused).ok()).collect())
    }

    fn focus(&self, window: u64) -> Result<(), Error> {
        let window = self.find(window)?;
        self.request(window, "_NET_ACTIVE_WINDOW", [FROM_PAGER, 0, 0, 0, 0])?;
        wait_until(|| Ok(self.focused()? == Some(window)))
    }

    fn place(&self, window: u64, Placement { x, y, width, height }: Placement) -> Result<(), Error> {
        let window = self.find(window)?;
        let magnitudes = [x.map(i32::unsigned_abs), y.map(i32::unsigned_abs), width, height];
        if magnitudes.into_iter().flatten().any(|magnitude| magnitude > MAX_LENGTH) {
            return Err(Error::invalid("The window would be out of all bounds.", "Keep it on the desktop."));
        }
        self.restore(window)?;
        let before = self.frame(window)?;
        let wanted = Bounds {
            x: x.unwrap_or(before.x),
            y: y.unwrap_or(before.y),
            width: width.unwrap_or(before.width),
            height: height.unwrap_or(before.height),
        };
        let inner = grow(wanted, self.margins(window, "_NET_FRAME_EXTENTS")?.map(|margin| -margin));
        let flags = NORTH_WEST_GRAVITY | ALL_COORDINATES | FROM_PAGER << 12;
        let data = [flags, wanted.x as u32, wanted.y as u32, inner.width.max(1), inner.height.max(1)];
        self.request(window, "_NET_MOVERESIZE_WINDOW", data)?;
        let mut latest = (before, Instant::now());
        wait_until(|| {
            let now = self.frame(window)?;
            if now != latest.0 {
                latest = (now, Instant::now());
            }
            Ok(now == wanted || now != before && latest.1.elapsed() >= SETTLE_TIME)
        })
    }

    fn close(&self, window: u64) -> Result<(), Error> {
        let window = self.find(window)?;
        self.request_close(window)?;
        wait_until(|| Ok(!self.managed()?.contains(&window)))
    }
}
