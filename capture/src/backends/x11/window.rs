//! The window that is shared. Composite has the server draw it off screen, where nothing covers it.

use std::{thread, time::Duration};

use framewire_codec::Size;
use parking_lot::Mutex;
use x11rb::{
    NONE,
    connection::Connection,
    protocol::{
        Event,
        composite::{self, ConnectionExt as _, Redirect},
        xproto::{
            ChangeWindowAttributesAux, ConnectionExt as _, CreateGCAux, EventMask, MapState, Pixmap, Rectangle, Window,
        },
    },
    wrapper::ConnectionExt as _,
};

use super::{monitors, server::Server};
use crate::{Error, Monitor};

pub(super) const MONITOR_NAME: &str = "window";
/// How long a program is given to paint its window anew before the first picture is taken.
const REPAINT_TIME: Duration = Duration::from_millis(200);
const MAX_SUBWINDOWS: usize = 4096;
/// How deep a window is looked for below the root.
pub(super) const MAX_DEPTH: usize = 64;

/// The window's pixels. The server replaces the pixmap whenever the window is resized or mapped.
#[derive(Clone, Copy)]
pub(super) struct Surface {
    pub(super) pixmap: Pixmap,
    /// The width of the border, which the pixmap includes.
    pub(super) border: u32,
    pub(super) size: Size,
    pub(super) depth: u8,
}

#[derive(Default)]
struct State {
    surface: Option<Surface>,
    /// This is for good, since the server may give the window's id to another.
    is_closed: bool,
}

pub(super) struct SharedWindow {
    server: Server,
    pub(super) id: Window,
    state: Mutex<State>,
}

fn closed() -> Error {
    Error::new("The shared window has been closed.", "Start sharing again, with another window.")
}

impl SharedWindow {
    /// Whether the window is what the screen shows at this point of it.
    pub(super) fn is_on_top_at(&self, server: &Server, (x, y): (i16, i16)) -> Result<bool, Error> {
        let screen = server.connection.get_geometry(server.root())?.reply()?;
        if x < 0 || y < 0 || x as u16 >= screen.width || y as u16 >= screen.height {
            return Ok(false);
        }
        let mut window = server.root();
        for _ in 0..MAX_DEPTH {
            let below = server.connection.translate_coordinates(server.root(), window, x, y)?.reply();
            window = below.map_or(NONE, |below| below.child);
            if window == NONE || window == self.id {
                break;
            }
        }
        Ok(window == self.id)
    }

    pub(super) fn new(server: Server, id: Window) -> Result<Self, Error> {
        if !server.has_extension(composite::X11_EXTENSION_NAME) {
            let hint = "Enable it in the server's settings, or share a monitor with `--only`.";
            return Err(Error::new("The X server lacks the Composite extension, which a single window needs.", hint));
        }
        server.connection.composite_query_version(0, 2)?.reply()?;
        let window = Self { server, id, state: Mutex::default() };
        window.subscribe(&window.server)?;
        window.server.connection.composite_redirect_window(id, Redirect::AUTOMATIC)?.check()?;
        if window.with_surface(|_| Ok(())).is_ok() {
            thread::sleep(REPAINT_TIME);
        }
        Ok(window)
    }

    /// Has the server tell this connection when the window is resized, mapped, unmapped or destroyed.
    pub(super) fn subscribe(&self, server: &Server) -> Result<(), Error> {
        let events = ChangeWindowAttributesAux::new().event_mask(EventMask::STRUCTURE_NOTIFY);
        server.connection.change_window_attributes(self.id, &events)?.check().map_err(|_| closed())
    }

    /// Calls `read` while the surface stays valid. It fails while the window is hidden, and once it is closed.
    pub(super) fn with_surface<T>(&self, read: impl FnOnce(Surface) -> Result<T, Error>) -> Result<T, Error> {
        let connection = &self.server.connection;
        let mut state = self.state.lock();
        let geometry = connection.get_geometry(self.id).map_err(|_| closed())?;
        let attributes = connection.get_window_attributes(self.id)?.reply();
        let mut is_remapped = false;
        while let Some(event) = connection.poll_for_event().map_err(|_| closed())? {
            match event {
                Event::DestroyNotify(_) => state.is_closed = true,
                Event::MapNotify(_) | Event::UnmapNotify(_) | Event::ReparentNotify(_) => is_remapped = true,
                Event::ConfigureNotify(change) => {
                    let size = Size::new(change.width.into(), change.height.into());
                    is_remapped |= state.surface.is_some_and(|surface| surface.size != size);
                }
                _ => {}
            }
        }
        let (Ok(geometry), Ok(attributes), false) = (geometry.reply(), attributes, state.is_closed) else {
            state.is_closed = true;
            return Err(closed());
        };
        let is_shown = attributes.map_state == MapState::VIEWABLE;
        if let Some(old) = state.surface.take_if(|_| is_remapped || !is_shown) {
            connection.free_pixmap(old.pixmap)?;
        }
        if !is_shown {
            let hint = "Sharing resumes by itself once it is shown.";
            return Err(Error::new("The shared window is minimised, or on another workspace.", hint));
        }
        let surface = match state.surface {
            Some(surface) => surface,
            None => {
                let size = Size::new(geometry.width.into(), geometry.height.into());
                let pixmap = self.open_pixmap()?;
                Surface { pixmap, border: geometry.border_width.into(), size, depth: geometry.depth }
            }
        };
        read(*state.surface.insert(surface))
    }

    /// The server fills a new pixmap from the screen, which may show other windows there. So it is blanked and repainted.
    fn open_pixmap(&self) -> Result<Pixmap, Error> {
        let connection = &self.server.connection;
        let pixmap = connection.generate_id()?;
        connection.composite_name_window_pixmap(self.id, pixmap)?.check().map_err(|_| Error::resized())?;
        let gc = connection.generate_id()?;
        connection.create_gc(gc, pixmap, &CreateGCAux::new().foreground(0))?;
        let everything = Rectangle { x: 0, y: 0, width: i16::MAX as u16, height: i16::MAX as u16 };
        connection.poly_fill_rectangle(pixmap, gc, &[everything])?;
        connection.free_gc(gc)?;
        let mut windows = vec![self.id];
        for _ in 0..MAX_SUBWINDOWS {
            let Some(window) = windows.pop() else { break };
            connection.clear_area(true, window, 0, 0, 0, 0)?.ignore_error();
            if let Ok(tree) = connection.query_tree(window)?.reply() {
                windows.extend(tree.children);
            }
        }
        connection.sync()?;
        Ok(pixmap)
    }

    /// The window as a desktop's only monitor. Its place on the screen is not told.
    pub(super) fn monitor(&self) -> Result<Monitor, Error> {
        let size = self.with_surface(|surface| Ok(surface.size))?;
        Ok(Monitor {
            name: MONITOR_NAME.into(),
            x: 0,
            y: 0,
            size,
            scale: monitors::scale(&self.server)?,
            primary: true,
        })
    }
}
