//! A screen that the embedding program paints, and whose input it takes.

use std::{fmt, sync::Arc};

use framewire_capture::{
    self as capture, Change,
    frame::{Frame, PixelLayout},
};
use parking_lot::Mutex;

use super::{
    handle::pointer_shape_change,
    injector::{Injector, InjectorAdapter},
};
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
        screen.resize(size)?;
        Ok(screen)
    }

    /// Its width and height.
    pub fn size(&self) -> Size {
        self.0.pixels.size()
    }

    /// Changing the size clears the screen to black. Viewers follow without a reconnection.
    pub fn resize(&self, size: Size) -> Result<(), Problem> {
        self.0.pixels.resize(size).map_err(|error| Problem::invalid(error.message, error.hint))
    }

    /// Copies `pixels` to `(x, y)`. What falls outside the screen is left out.
    pub fn paint(&self, pixels: View<'_>, x: u32, y: u32) {
        let (words, stride) = pixels.raw();
        let Size { width, height } = pixels.size();
        // This cannot fail: a view always holds all of its rows.
        _ = self.paint_bytes(
            Rect::new(x, y, width, height),
            framewire_sys::as_bytes(words),
            4 * stride,
            PixelFormat::Bgrx,
        );
    }

    /// Like [`paint`](Self::paint), for rows that start `stride` bytes apart. `bytes` begins with the top left of
    /// `area`. If it is too short, the call fails and paints nothing.
    pub fn paint_bytes(&self, area: Rect, bytes: &[u8], stride: usize, format: PixelFormat) -> Result<(), Problem> {
        if area.is_empty() || area.x.checked_add(area.width).and(area.y.checked_add(area.height)).is_none() {
            return Ok(());
        }
        let layout = match format {
            PixelFormat::Bgrx => PixelLayout::Bgrx,
            PixelFormat::Rgbx => PixelLayout::Rgbx,
            PixelFormat::Rgb => PixelLayout::Rgb,
            PixelFormat::Rgb565 => PixelLayout::Rgb565,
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
        self.0.pixels.publish_pointer(Change::PointerMoved { x, y, visible: place.is_some() });
    }

    /// Until this is called, the pointer is an arrow.
    pub fn set_pointer_shape(&self, shape: &PointerShape) -> Result<(), Problem> {
        self.0.pixels.publish_pointer(pointer_shape_change(shape)?);
        Ok(())
    }

    /// Takes the input of whoever has control. Call it before starting a node that allows `control`.
    ///
    /// `handler` is called in order, on a thread of the node's, and the sender is told that an input is applied once it has
    /// returned. It gets [`Input::Move`], [`Input::Button`], [`Input::Scroll`] and [`Input::Key`], and nothing else. Text
    /// and pastes come as keys of an American keyboard, with Shift pressed and released around them; a character that has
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

/// Keeps these traits out of [`Framebuffer`]'s public API.
pub(crate) struct FramebufferSource(pub(crate) Framebuffer);

impl capture::Source for FramebufferSource {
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
        let injector = Box::new(Self(self.0.clone()));
        Ok(Box::new(InjectorAdapter::new(injector, |_: &capture::Monitor| Some(0))))
    }
}

impl Injector for FramebufferSource {
    fn inject(&mut self, input: Input) -> Result<(), Problem> {
        if let Input::Move { x, y, .. } = input {
            self.0.set_pointer(Some((x, y)));
        }
        if let Some(handler) = &mut *self.0.0.handler.lock() {
            handler(input);
        }
        Ok(())
    }
}
