//! Monitors, and the changes that a backend reports about monitors and the cursor.

use framewire_codec::Size;

/// A monitor's position and size on the desktop, in pixels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub name: String,
    pub x: i32,
    pub y: i32,
    pub size: Size,
    /// Pixels per point, in percent.
    pub scale: u32,
    pub primary: bool,
}

impl Monitor {
    pub fn contains(&self, x: i32, y: i32) -> bool {
        let covers = |start: i32, length: u32, at: i32| (start..start.saturating_add_unsigned(length)).contains(&at);
        covers(self.x, self.size.width, x) && covers(self.y, self.size.height, y)
    }
}

/// A change to the desktop, other than to its pixels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Monitors(Vec<Monitor>),
    /// The cursor's position, in the coordinates that place the monitors.
    PointerMoved {
        x: i32,
        y: i32,
        visible: bool,
    },
    /// `rgba` is not premultiplied.
    PointerShape {
        size: Size,
        hot_x: u32,
        hot_y: u32,
        rgba: Vec<u8>,
    },
}
