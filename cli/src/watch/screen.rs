//! What a window or a movie shows: a live node, or a recording.

use framewire_engine::{PointerShape, Recording, Rect, View, Viewer};

pub(crate) trait Screen {
    fn picture(&self) -> View<'_>;
    fn changed(&self) -> &[Rect];
    /// Its place in the picture and its shape, unless none is to be drawn.
    fn drawn_pointer(&self) -> Option<((u32, u32), Option<&PointerShape>)>;
}

impl Screen for Viewer {
    fn picture(&self) -> View<'_> {
        self.picture()
    }

    fn changed(&self) -> &[Rect] {
        self.changed()
    }

    fn drawn_pointer(&self) -> Option<((u32, u32), Option<&PointerShape>)> {
        self.pointer().filter(|_| !self.has_control()).map(|place| (place, self.pointer_shape()))
    }
}

impl Screen for Recording {
    fn picture(&self) -> View<'_> {
        self.picture()
    }

    fn changed(&self) -> &[Rect] {
        self.changed()
    }

    fn drawn_pointer(&self) -> Option<((u32, u32), Option<&PointerShape>)> {
        self.pointer().map(|place| (place, self.pointer_shape()))
    }
}
