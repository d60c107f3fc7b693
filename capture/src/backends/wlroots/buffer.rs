//! The shared memory that the compositor copies frames into.

use std::os::fd::AsFd;

use framewire_codec::{Size, View};
use framewire_sys::SharedPixels;
use wayland_client::{
    QueueHandle, delegate_noop,
    protocol::{
        wl_buffer::WlBuffer,
        wl_shm::{Format, WlShm},
        wl_shm_pool::WlShmPool,
    },
};

use super::copy::{BufferOffer, CopyEvents};
use crate::{
    Error, check_size,
    frame::{Frame, PixelLayout},
    support::wayland::{Display, compositor_lost},
};

/// In order of preference. Wayland names the channels from the high bits of a little-endian word down.
const FORMATS: [(Format, PixelLayout<'_>); 19] = [
    (Format::Xrgb8888, PixelLayout::Bgrx),
    (Format::Argb8888, PixelLayout::Bgrx),
    (Format::Xbgr8888, PixelLayout::Rgbx),
    (Format::Abgr8888, PixelLayout::Rgbx),
    (Format::Bgrx8888, PixelLayout::Packed([8, 16, 24])),
    (Format::Bgra8888, PixelLayout::Packed([8, 16, 24])),
    (Format::Rgbx8888, PixelLayout::Packed([24, 16, 8])),
    (Format::Rgba8888, PixelLayout::Packed([24, 16, 8])),
    (Format::Bgr888, PixelLayout::Rgb),
    (Format::Rgb888, PixelLayout::Bgr),
    (Format::Xrgb2101010, PixelLayout::Packed([22, 12, 2])),
    (Format::Argb2101010, PixelLayout::Packed([22, 12, 2])),
    (Format::Xbgr2101010, PixelLayout::Packed([2, 12, 22])),
    (Format::Abgr2101010, PixelLayout::Packed([2, 12, 22])),
    (Format::Rgbx1010102, PixelLayout::Packed([24, 14, 4])),
    (Format::Rgba1010102, PixelLayout::Packed([24, 14, 4])),
    (Format::Bgrx1010102, PixelLayout::Packed([4, 14, 24])),
    (Format::Bgra1010102, PixelLayout::Packed([4, 14, 24])),
    (Format::Rgb565, PixelLayout::Rgb565),
];

pub(super) struct Buffer {
    pub(super) proxy: WlBuffer,
    pub(super) size: Size,
    memory: SharedPixels,
    stride: usize,
    layout: PixelLayout<'static>,
}

impl Buffer {
    pub(super) fn new(display: &Display, offer: &BufferOffer, queue: &QueueHandle<CopyEvents>) -> Result<Self, Error> {
        let BufferOffer { ref formats, size, stride } = *offer;
        check_size(size)?;
        let Some((format, layout)) = FORMATS.into_iter().find(|(format, _)| formats.contains(format)) else {
            return Err(Error::new(
                format!("The compositor offers the monitor only in formats that framewire cannot read: {formats:?}."),
                "Set the monitor to 8 or 10 bits a channel.",
            ));
        };
        let row_bytes = size.width as usize * layout.bytes_per_pixel();
        let stride = stride.map_or(row_bytes, |stride| stride as usize);
        let Ok(length) = i32::try_from(stride * size.height as usize) else {
            return Err(compositor_lost(format_args!("it asks for rows of {stride} bytes")));
        };
        let (memory, file) = SharedPixels::new((length as usize).div_ceil(4)).map_err(compositor_lost)?;
        let shm: WlShm = display.globals.bind(queue, 1..=1, ()).map_err(compositor_lost)?;
        let pool = shm.create_pool(file.as_fd(), length, queue, ());
        let proxy = pool.create_buffer(0, size.width as i32, size.height as i32, stride as i32, format, queue, ());
        pool.destroy();
        Ok(Self { proxy, size, memory, stride, layout })
    }

    /// The pixels, if they need no conversion. Call this and `frame` only while no copy is under way.
    pub(super) fn view(&self) -> Option<View<'_>> {
        let is_native = matches!(self.layout, PixelLayout::Bgrx) && self.stride.is_multiple_of(4);
        (is_native && self.frame().is_ok()).then(|| View::new(self.memory.pixels(), self.size, self.stride / 4))
    }

    pub(super) fn frame(&self) -> Result<Frame<'_>, Error> {
        Frame::new(framewire_sys::as_bytes(self.memory.pixels()), self.stride, self.layout, self.size.rect())
            .ok_or_else(|| compositor_lost("its rows are too short"))
    }
}

delegate_noop!(CopyEvents: ignore WlShm);
delegate_noop!(CopyEvents: ignore WlBuffer);
delegate_noop!(CopyEvents: WlShmPool);
