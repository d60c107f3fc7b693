//! What the compositor draws: a live node, or a recording.

use crate::{PointerShape, Recording, Rect, View, Viewer};

pub trait Scene {
    fn picture(&self) -> View<'_>;
    /// The damage of the last update.
    fn changed(&self) -> &[Rect];
    /// The pointer's position in the picture; `None` if it is not there.
    fn pointer(&self) -> Option<(u32, u32)>;
    /// The width of what the picture shows, in the pixels of the pointer's shape.
    fn desktop_width(&self) -> Option<u32>;
    fn pointer_shape(&self) -> Option<&PointerShape>;
}

impl Scene for Viewer {
    fn picture(&self) -> View<'_> {
        self.picture()
    }

    fn changed(&self) -> &[Rect] {
        self.changed()
    }

    fn pointer(&self) -> Option<(u32, u32)> {
        self.pointer()
    }

    fn desktop_width(&self) -> Option<u32> {
        self.monitor.as_ref().map(|monitor| monitor.width)
    }

    fn pointer_shape(&self) -> Option<&PointerShape> {
        self.pointer_shape()
    }
}

impl Scene for Recording {
    fn picture(&self) -> View<'_> {
        self.picture()
    }

    fn changed(&self) -> &[Rect] {
        self.changed()
    }

    fn pointer(&self) -> Option<(u32, u32)> {
        self.pointer()
    }

    fn desktop_width(&self) -> Option<u32> {
        self.monitor().map(|monitor| monitor.width)
    }

    fn pointer_shape(&self) -> Option<&PointerShape> {
        self.pointer_shape()
    }
}
