//! A screen that the embedding program paints, and whose input it takes.

mod input;

use std::{fmt, sync::Arc};

use framewire_capture::{
    self as capture, Change,
    frame::{Frame, Layout},
};
use parking_lot::Mutex;

use crate::{Input, PointerShape, Problem, Rect, Size, View};

/// The bytes of a pixel, in the order in which they lie in memory. `x` is a byte that is ignored, such as alpha.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// Blue, green, red, x: DRM's `XRGB8888`.
    Bgrx,
    /// Red, green, blue, x.
    Rgbx,
    /// Red, green, blue.
    Rgb,
    /// Sixteen bits, little-endian: five of red at the top, six of green and five of blue.
    Rgb565,
}

type Handler = Box<dyn FnMut(Input) + Send>;

#[derive(Default)]
pub(crate) struct Screen {
    pixels: capture::framebuffer::Framebuffer,
    handler: Mutex<Option<Handler>>,
}

/// The screen of an emulator, a virtual machine or a device. Share it as a [`Source::framebuffer`](crate::Source::framebuffer).
///
/// Its clones are the same screen, and any thread may paint it. A paint is one copy, and never waits for the network or
/// the encoder. Painting only what changed is the cheapest, but whole frames do too: the node finds what differs.
#[derive(Clone)]
pub struct Framebuffer(pub(crate) Arc<Screen>);

impl Framebuffer {
    /// A black screen. Its sides are 1 to 16,384 pixels, and its area at most 2^26.
    pub fn new(size: Size) -> Result<Self, Problem> {
        let screen = Self(Arc::default());
        screen.resize(size).map(|()| screen)
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.0.pixels.size()
    }

    /// With another size it is black again. Viewers follow without a reconnection.
    pub fn resize(&self, size: Size) -> Result<(), Problem> {
        self.0.pixels.resize(size).map_err(|error| Problem::invalid(error.message, error.hint))
    }

    /// Copies `pixels` to `(x, y)`. What falls outside the screen is left out.
    pub fn paint(&self, pixels: View<'_>, x: u32, y: u32) {
        let ((words, stride), Size { width, height }) = (pixels.raw(), pixels.size());
        // A view always holds its own rows.
        _ = self.paint_bytes(
            Rect::new(x, y, width, height),
            framewire_sys::as_bytes(words),
            4 * stride,
            PixelFormat::Bgrx,
        );
    }

    /// The same for rows that start `stride` bytes apart. `bytes` begins with the top left of `area`. It fails, and paints
    /// nothing, if they are too few.
    pub fn paint_bytes(&self, area: Rect, bytes: &[u8], stride: usize, format: PixelFormat) -> Result<(), Problem> {
        if area.is_empty() || area.x.checked_add(area.width).and(area.y.checked_add(area.height)).is_none() {
            return Ok(());
        }
        let layout = match format {
            PixelFormat::Bgrx => Layout::Bgrx,
            PixelFormat::Rgbx => Layout::Rgbx,
            PixelFormat::Rgb => Layout::Rgb,
            PixelFormat::Rgb565 => Layout::Rgb565,
        };
        let frame = Frame::new(bytes, stride, layout, area).ok_or_else(|| {
            let message =
                format!("{} bytes, {stride} to a row, do not hold {} of {format:?}.", bytes.len(), area.size());
            Problem::invalid(message, "Give the stride in bytes, and the bytes from the area's top left.")
        })?;
        self.0.pixels.paint(area, frame);
        Ok(())
    }

    /// Has viewers draw the pointer there, or with `None` hides it. It also follows the holder of control by itself.
    pub fn set_pointer(&self, place: Option<(u32, u32)>) {
        let [x, y] = <[u32; 2]>::from(place.unwrap_or_default()).map(|at| at.min(1 << 30) as i32);
        self.0.pixels.post_pointer(Change::PointerMoved { x, y, visible: place.is_some() });
    }

    /// Until this is called, the pointer is an arrow.
    pub fn set_pointer_shape(&self, shape: &PointerShape) -> Result<(), Problem> {
        if !shape.is_valid() {
            let message = format!("{} bytes are no pointer of {}x{}.", shape.pixels.len(), shape.width, shape.height);
            return Err(Problem::invalid(message, "Give 4 bytes a pixel, and at most 256x256."));
        }
        let (size, rgba) = (Size::new(shape.width, shape.height), shape.pixels.to_vec());
        self.0.pixels.post_pointer(Change::PointerShape { size, hot_x: shape.hot_x, hot_y: shape.hot_y, rgba });
        Ok(())
    }

    /// Takes the input of whoever has control. Call it before starting a node that allows `control`.
    ///
    /// `handler` is called in order, on a thread of the node's, and the sender is told that an input is applied once it has
    /// returned. It gets [`Input::Move`], [`Input::Button`], [`Input::Scroll`] and [`Input::Key`], and nothing else. Text
    /// and pastes come as keys of an American keyboard, with Shift pressed and let go around them; a character that has
    /// no such key has an empty `code`. Each press is followed by its release, also when control ends.
    ///
    /// It may paint, but must not call this function.
    pub fn on_input(&self, handler: impl FnMut(Input) + Send + 'static) {
        *self.0.handler.lock() = Some(Box::new(handler));
    }
}

impl fmt::Debug for Framebuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Framebuffer").field(&self.size()).finish()
    }
}

/// Keeps the inner trait out of [`Framebuffer`]'s public face.
pub(crate) struct Backend(pub(crate) Framebuffer);

impl capture::Source for Backend {
    fn description(&self) -> String {
        "a framebuffer".into()
    }

    fn observe(&self) -> Result<Box<dyn capture::Observer>, capture::Error> {
        Ok(self.0.0.pixels.observe())
    }

    fn capture(&self, monitor: &capture::Monitor) -> Result<Box<dyn capture::Capture>, capture::Error> {
        Ok(self.0.0.pixels.capture(monitor))
    }

    fn injector(&self) -> Result<Box<dyn capture::input::Injector>, capture::Error> {
        if self.0.0.handler.lock().is_none() {
            return Err(capture::Error::new("This framebuffer takes no input.", "Call its `on_input` first."));
        }
        Ok(Box::new(input::Courier::new(self.0.clone())))
    }
}
