//! Reads parts of the screen, in the cheapest way that the server offers.

use framewire_codec::{Picture, Rect, Size, View};
use framewire_sys::{SharedPixels, as_bytes};
use x11rb::{
    connection::Connection,
    protocol::{
        shm::{self, ConnectionExt as _},
        xproto::{ConnectionExt as _, CreateGCAux, Gcontext, ImageFormat, Pixmap, SubwindowMode},
    },
    wrapper::ConnectionExt as _,
};

use super::{
    format::PixelFormat,
    server::{Server, lost},
};
use crate::Error;

enum Way {
    /// The server copies each rectangle straight to its place in the picture.
    SharedPixmap { memory: SharedPixels, pixmap: Pixmap, gc: Gcontext },
    /// It writes each to shared memory, from where it is converted.
    SharedImage { memory: SharedPixels, segment: shm::Seg, picture: Picture },
    /// It sends each through the socket.
    Socket { picture: Picture },
}

pub(super) struct Reader {
    /// The monitor, in the root window.
    area: Rect,
    format: PixelFormat,
    way: Way,
}

impl Reader {
    pub(super) fn new(server: &Server, area: Rect) -> Result<Self, Error> {
        let format = PixelFormat::of(server)?;
        let way = share_memory(server, format, area.size()).unwrap_or_else(|error| {
            tracing::debug!("reading the screen through the socket: {error}");
            Way::Socket { picture: Picture::new(area.size()) }
        });
        Ok(Self { area, format, way })
    }

    pub(super) fn picture(&self) -> View<'_> {
        match &self.way {
            Way::SharedPixmap { memory, .. } => View::new(memory.pixels(), self.area.size(), self.area.width as usize),
            Way::SharedImage { picture, .. } | Way::Socket { picture } => picture.view(),
        }
    }

    /// Updates `rects` of the picture.
    pub(super) fn read(&mut self, server: &Server, rects: &[Rect]) -> Result<(), Error> {
        let (x11, root) = (&server.x, server.root());
        for &rect in rects {
            let (x, y) = ((self.area.x + rect.x) as i16, (self.area.y + rect.y) as i16);
            let (width, height) = (rect.width as u16, rect.height as u16);
            match &mut self.way {
                Way::SharedPixmap { pixmap, gc, .. } => {
                    x11.copy_area(root, *pixmap, *gc, x, y, rect.x as i16, rect.y as i16, width, height)?;
                }
                Way::SharedImage { memory, segment, picture } => {
                    x11.shm_get_image(root, x, y, width, height, !0, ImageFormat::Z_PIXMAP.into(), *segment, 0)?
                        .reply()?;
                    self.format.convert(as_bytes(memory.pixels()), picture, rect)?;
                }
                Way::Socket { picture } => {
                    let image = x11.get_image(ImageFormat::Z_PIXMAP, root, x, y, width, height, !0)?.reply()?;
                    self.format.convert(&image.data, picture, rect)?;
                }
            }
        }
        if matches!(self.way, Way::SharedPixmap { .. }) {
            x11.sync()?;
        }
        Ok(())
    }
}

fn share_memory(server: &Server, format: PixelFormat, size: Size) -> Result<Way, Error> {
    let x = &server.x;
    let version = x.shm_query_version()?.reply()?;
    // A descriptor cannot cross TCP, nor the tunnel of `ssh -X`.
    let is_local = rustix::net::getsockname(x.stream())
        .is_ok_and(|name| name.address_family() == rustix::net::AddressFamily::UNIX);
    if (version.major_version, version.minor_version) < (1, 2) || !is_local {
        return Err(lost("it cannot be passed memory"));
    }
    let (memory, file) =
        SharedPixels::new(format.row_bytes(size.width).div_ceil(4) * size.height as usize).map_err(lost)?;
    let segment = x.generate_id()?;
    x.shm_attach_fd(segment, file, false)?.check()?;

    if version.shared_pixmaps && version.pixmap_format == u8::from(ImageFormat::Z_PIXMAP) && format.is_native() {
        let (pixmap, gc, depth) = (x.generate_id()?, x.generate_id()?, server.screen().root_depth);
        if x.shm_create_pixmap(pixmap, server.root(), size.width as u16, size.height as u16, depth, segment, 0)?
            .check()
            .is_ok()
        {
            let options = CreateGCAux::new().subwindow_mode(SubwindowMode::INCLUDE_INFERIORS).graphics_exposures(0);
            x.create_gc(gc, pixmap, &options)?.check()?;
            return Ok(Way::SharedPixmap { memory, pixmap, gc });
        }
    }
    Ok(Way::SharedImage { memory, segment, picture: Picture::new(size) })
}
