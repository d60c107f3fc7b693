//! What the compositor draws: a live node, or a recording.

use crate::{PointerShape, Recording, Rect, View, Viewer};

pub trait Scene {
    fn picture(&self) -> View<'_>;
    /// The damage of the last update.
    fn changed(&self) -> &[Rect];
    /// The pointer's position in the picture; `None` if no pointer is to be drawn.
    fn drawn_pointer(&self) -> Option<(u32, u32)>;
    fn pointer_shape(&self) -> Option<&PointerShape>;
}

impl Scene for Viewer {
    fn picture(&self) -> View<'_> {
        self.picture()
    }

    fn changed(&self) -> &[Rect] {
        self.changed()
    }

    /// The holder of control sees the local cursor instead.
    fn drawn_pointer(&self) -> Option<(u32, u32)> {
        if self.has_control() { None } else { self.pointer() }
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

    fn drawn_pointer(&self) -> Option<(u32, u32)> {
        self.pointer()
    }

    fn pointer_shape(&self) -> Option<&PointerShape> {
        self.pointer_shape()
    }
}
