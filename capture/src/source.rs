//! The traits that a capture backend implements.

use std::{sync::Arc, task::Waker, time::Duration};

use framewire_codec::{Rect, Size, View};

use crate::{
    Change, Error, Monitor,
    automation::{Accessibility, Browser, WindowManager},
    input::Injector,
};

/// A desktop. After an observer, capture or injector fails, the engine may ask the source for a new one.
pub trait Source: Send + Sync {
    /// A name to show to users, such as "X11 display :0".
    fn description(&self) -> String;

    fn observe(&self) -> Result<Box<dyn Observer>, Error>;

    fn capture(&self, monitor: &Monitor) -> Result<Box<dyn Capture>, Error>;

    fn injector(&self) -> Result<Box<dyn Injector>, Error> {
        Err(Error::no_input())
    }

    /// Whether the desktop has more than the listed monitors. The pointer may then be outside them.
    fn is_partial(&self) -> bool {
        false
    }

    /// One window as a source of its own, by its title or id.
    fn window(self: Arc<Self>, _name: &str) -> Result<Arc<dyn Source>, Error> {
        let hint = "That takes X11 or a virtual desktop. Elsewhere, share one monitor with `--only`.";
        Err(Error::refused("This source cannot share a single window.", hint))
    }

    /// The largest size that `resize` takes. `None` if the source cannot be resized.
    fn max_size(&self) -> Option<Size> {
        None
    }

    /// Gives the only monitor this size, and this many pixels per point, in percent.
    fn resize(&self, _size: Size, _scale: u32) -> Result<(), Error> {
        Err(Error::no_resizing())
    }

    /// `layout` is an XKB name, such as `de` or `us(dvorak)`.
    fn set_keyboard_layout(&self, _layout: &str) -> Result<(), Error> {
        Err(Error::refused("This source's keyboard layout cannot be set.", "That takes a virtual desktop."))
    }

    fn accessibility(&self) -> Result<Box<dyn Accessibility>, Error> {
        Err(Error::no_accessibility())
    }

    fn window_manager(&self) -> Result<Box<dyn WindowManager>, Error> {
        Err(Error::no_windows())
    }

    /// Lets the browsers on a virtual desktop save and quit, which a signal does not.
    fn close_browsers(&self) {}

    /// `None` unless the source is a browser.
    fn browser(&self) -> Option<Arc<dyn Browser>> {
        None
    }
}

/// Reports changes to the monitors and the cursor.
pub trait Observer: Send {
    /// The waker interrupts the current or next call of `next`, from any thread.
    fn waker(&self) -> Waker;

    /// Switches cursor reports on or off. The reports start with the current position and shape.
    fn follow_pointer(&mut self, on: bool) -> Result<(), Error>;

    /// Waits for a change, or returns `None` if woken. The first change is the list of monitors.
    fn next(&mut self) -> Result<Option<Change>, Error>;
}

/// Captures one monitor's pixels. A capture stays on the thread that created it.
pub trait Capture {
    /// The waker interrupts the current or next call of `wait`, from any thread.
    fn waker(&self) -> Waker;

    /// Waits for damage, a wake or the timeout, and returns whether there is damage. At first, everything is damaged.
    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error>;

    /// Makes sure that the next `grab` sees everything painted before this call.
    fn catch_up(&mut self) -> Result<(), Error>;

    /// Marks everything as damaged, in case the system missed a change.
    fn refresh(&mut self);

    /// Brings `picture` up to date, and appends what may have changed in it to `damage`.
    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error>;

    /// The monitor's pixels as of the last `grab`, without the cursor.
    fn picture(&self) -> View<'_>;
}
