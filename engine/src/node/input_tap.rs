//! Shows the holder's input to the recorder of demonstrations, before it is applied.

use std::sync::OnceLock;

use framewire_protocol::{Input, builtin::DesktopCall};

/// What the holder of control is about to do.
#[derive(Clone, Copy)]
pub enum Observed<'a> {
    /// In the desktop's pixels.
    Move(i32, i32),
    /// Of the kinds that have no variant of their own.
    Input(&'a Input),
    /// Typed as text.
    Character(char),
    /// With the entry's text.
    Paste(&'a str),
    /// With its name and its value.
    Secret(&'a str, &'a str),
    /// On a window or the browser.
    Call(&'a DesktopCall),
}

/// It gets the number of the turn of control. The input waits until it returns.
type Observer = Box<dyn Fn(u64, Observed<'_>) + Send + Sync>;

#[derive(Default)]
pub(super) struct InputTap(pub(super) OnceLock<Observer>);

impl InputTap {
    pub(super) fn report(&self, turn: u64, observed: Observed<'_>) {
        if let Some(observer) = self.0.get() {
            observer(turn, observed);
        }
    }
}
