//! Reads parts of the screen, in the cheapest way that the server offers.

use framewire_codec::{Picture, Rect, Size, View};
use framewire_sys::{SharedPixels, as_bytes};
use x11rb::{
    connection::Connection,
    protocol::{
        shm::{self, ConnectionExt as _},
        xproto::{ConnectionExt as _, CreateGCAux, Drawable, Gcontext, ImageFormat, Pixmap, SubwindowMode},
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
    size: Size,
    format: PixelFormat,
    transfer: Transfer,
}

impl ScreenReader {
    /// `depth` is that of what will be read. A translucent window has the screen's format with 8 bits more.
    pub(super) fn new(server: &Server, size: Size, depth: u8) -> Result<Self, Error> {
        let format = PixelFormat::of(server)?;
        if depth != server.screen().root_depth && !(depth == 32 && format.is_native()) {
            return Err(Error::new(format!("The window has depth {depth}, unlike its screen."), "Share its monitor."));
        }
        let transfer = share_memory(server, format, size, depth).unwrap_or_else(|error| {
            tracing::debug!("reading the screen through the socket: {error}");
            Transfer::Socket { picture: Picture::new(size) }
        });
        Ok(Self { size, format, transfer })
    }

    pub(super) fn picture(&self) -> View<'_> {
        match &self.transfer {
            Transfer::SharedPixmap { memory, .. } => View::new(memory.pixels(), self.size, self.size.width as usize),
            Transfer::SharedImage { picture, .. } | Transfer::Socket { picture } => picture.view(),
        }
    }

    /// Updates `rects` of the picture, which starts at `origin` in `from`.
    pub(super) fn read(
        &mut self,
        server: &Server,
        from: Drawable,
        origin: (u32, u32),
        rects: &[Rect],
    ) -> Result<(), Error> {
        let connection = &server.connection;
        for &rect in rects {
            let x = (origin.0 + rect.x) as i16;
            let y = (origin.1 + rect.y) as i16;
            let width = rect.width as u16;
            let height = rect.height as u16;
            match &mut self.transfer {
                Transfer::SharedPixmap { pixmap, gc, .. } => {
                    connection.copy_area(from, *pixmap, *gc, x, y, rect.x as i16, rect.y as i16, width, height)?;
                }
                Transfer::SharedImage { memory, segment, picture } => {
                    connection
                        .shm_get_image(from, x, y, width, height, !0, ImageFormat::Z_PIXMAP.into(), *segment, 0)?
                        .reply()?;
                    self.format.convert(as_bytes(memory.pixels()), picture, rect)?;
                }
                Transfer::Socket { picture } => {
                    let image = connection.get_image(ImageFormat::Z_PIXMAP, from, x, y, width, height, !0)?.reply()?;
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

fn share_memory(server: &Server, format: PixelFormat, size: Size, depth: u8) -> Result<Transfer, Error> {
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
