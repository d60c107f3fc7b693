//! The trait through which a desktop's windows are listed and arranged.

use super::bounds::Bounds;
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub id: u64,
    pub title: String,
    pub program: String,
    /// With its frame.
    pub bounds: Bounds,
    pub is_focused: bool,
    pub is_minimized: bool,
}

/// New bounds for a window. What is left out stays as it is.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub x: Option<i32>,
    pub y: Option<i32>,
    pub width: Option<u32>,
    pub height: Option<u32>,
}

/// A change returns once it has taken effect, or after a second: a program may refuse it, or ask a question first.
pub trait WindowManager {
    /// The topmost first.
    fn list(&self) -> Result<Vec<Window>, Error>;

    fn focus(&self, window: u64) -> Result<(), Error>;

    fn place(&self, window: u64, placement: Placement) -> Result<(), Error>;

    fn close(&self, window: u64) -> Result<(), Error>;
}
