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
    server::{Server, server_lost},
};
use crate::Error;

enum Transfer {
    /// The server copies each rectangle straight into the picture.
    SharedPixmap { memory: SharedPixels, pixmap: Pixmap, gc: Gcontext },
    /// The server writes each rectangle to shared memory, from where it is converted.
    SharedImage { memory: SharedPixels, segment: shm::Seg, picture: Picture },
    /// The server sends each rectangle through the socket.
    Socket { picture: Picture },
}

pub(super) struct ScreenReader {
    /// The monitor's area in the root window.
    area: Rect,
    format: PixelFormat,
    transfer: Transfer,
}

impl ScreenReader {
    pub(super) fn new(server: &Server, area: Rect) -> Result<Self, Error> {
        let format = PixelFormat::of(server)?;
        let transfer = share_memory(server, format, area.size()).unwrap_or_else(|error| {
            tracing::debug!("reading the screen through the socket: {error}");
            Transfer::Socket { picture: Picture::new(area.size()) }
        });
        Ok(Self { area, format, transfer })
    }

    pub(super) fn picture(&self) -> View<'_> {
        match &self.transfer {
            Transfer::SharedPixmap { memory, .. } => {
                View::new(memory.pixels(), self.area.size(), self.area.width as usize)
            }
            Transfer::SharedImage { picture, .. } | Transfer::Socket { picture } => picture.view(),
        }
    }

    /// Updates `rects` of the picture.
    pub(super) fn read(&mut self, server: &Server, rects: &[Rect]) -> Result<(), Error> {
        let connection = &server.connection;
        let root = server.root();
        for &rect in rects {
            let x = (self.area.x + rect.x) as i16;
            let y = (self.area.y + rect.y) as i16;
            let width = rect.width as u16;
            let height = rect.height as u16;
            match &mut self.transfer {
                Transfer::SharedPixmap { pixmap, gc, .. } => {
                    connection.copy_area(root, *pixmap, *gc, x, y, rect.x as i16, rect.y as i16, width, height)?;
                }
                Transfer::SharedImage { memory, segment, picture } => {
                    connection
                        .shm_get_image(root, x, y, width, height, !0, ImageFormat::Z_PIXMAP.into(), *segment, 0)?
                        .reply()?;
                    self.format.convert(as_bytes(memory.pixels()), picture, rect)?;
                }
                Transfer::Socket { picture } => {
                    let image = connection.get_image(ImageFormat::Z_PIXMAP, root, x, y, width, height, !0)?.reply()?;
                    self.format.convert(&image.data, picture, rect)?;
                }
            }
        }
        if matches!(self.transfer, Transfer::SharedPixmap { .. }) {
            connection.sync()?;
        }
        Ok(())
    }
}

fn share_memory(server: &Server, format: PixelFormat, size: Size) -> Result<Transfer, Error> {
    let connection = &server.connection;
    let version = connection.shm_query_version()?.reply()?;
    // A descriptor cannot cross TCP, nor the tunnel of `ssh -X`.
    let is_local = rustix::net::getsockname(connection.stream())
        .is_ok_and(|name| name.address_family() == rustix::net::AddressFamily::UNIX);
    if (version.major_version, version.minor_version) < (1, 2) || !is_local {
        return Err(server_lost("it cannot be passed memory"));
    }
    let (memory, file) =
        SharedPixels::new(format.row_bytes(size.width).div_ceil(4) * size.height as usize).map_err(server_lost)?;
    let segment = connection.generate_id()?;
    connection.shm_attach_fd(segment, file, false)?.check()?;

    if version.shared_pixmaps && version.pixmap_format == u8::from(ImageFormat::Z_PIXMAP) && format.is_native() {
        let pixmap = connection.generate_id()?;
        let gc = connection.generate_id()?;
        let depth = server.screen().root_depth;
        let created = connection.shm_create_pixmap(
            pixmap,
            server.root(),
            size.width as u16,
            size.height as u16,
            depth,
            segment,
            0,
        )?;
        if created.check().is_ok() {
            let options = CreateGCAux::new().subwindow_mode(SubwindowMode::INCLUDE_INFERIORS).graphics_exposures(0);
            connection.create_gc(gc, pixmap, &options)?.check()?;
            return Ok(Transfer::SharedPixmap { memory, pixmap, gc });
        }
    }
    Ok(Transfer::SharedImage { memory, segment, picture: Picture::new(size) })
}
