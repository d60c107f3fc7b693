//! Delivers the input of the holder of control to the embedder.

use framewire_capture::{
    self as capture,
    input::{self, KeyAction, KeyNames, KeyStroke, KeySymbol, UsLayout},
};

use crate::{Button, Input, Problem};

/// Applies input to a [`CustomSource`](crate::CustomSource). It stays on the node's input thread.
pub trait Injector {
    /// Applies one input. Its sender is told that it is applied once this has returned. After an error, which the sender
    /// gets too, the injector is dropped and a new one is opened for the next input.
    ///
    /// `input` is [`Input::Move`], [`Input::Button`], [`Input::Scroll`] or [`Input::Key`]. A move has the `id` that its
    /// monitor was given in [`SourceHandle::set_monitors`](crate::SourceHandle::set_monitors). Text and pastes come as keys
    /// of a US keyboard, with Shift pressed and released around them; a character that has no such key has an empty `code`.
    /// Each press is followed by its release, also when control ends.
    fn inject(&mut self, input: Input) -> Result<(), Problem>;
}

pub(super) fn capture_error(problem: Problem) -> capture::Error {
    capture::Error::new(problem.message(), problem.hint())
}

/// Presents an [`Injector`] as a capture backend's.
pub(super) struct InjectorAdapter<F> {
    injector: Box<dyn Injector>,
    /// Returns the embedder's id for a monitor, or `None` if the monitor is gone.
    monitor_id: F,
    keyboard: UsLayout,
}

impl<F: Fn(&capture::Monitor) -> Option<u32>> InjectorAdapter<F> {
    pub(super) fn new(injector: Box<dyn Injector>, monitor_id: F) -> Self {
        Self { injector, monitor_id, keyboard: UsLayout::default() }
    }

    fn inject(&mut self, input: Input) -> Result<(), capture::Error> {
        self.injector.inject(input).map_err(capture_error)
    }
}

pub(super) fn monitor_removed() -> capture::Error {
    capture::Error::new("The monitor has been removed.", "Choose another.")
}

impl<F: Fn(&capture::Monitor) -> Option<u32>> input::Injector for InjectorAdapter<F> {
    fn move_pointer(&mut self, monitor: &capture::Monitor, x: u32, y: u32) -> Result<(), capture::Error> {
        let monitor = (self.monitor_id)(monitor).ok_or_else(monitor_removed)?;
        self.inject(Input::Move { monitor, x, y })
    }

    fn button(&mut self, button: input::Button, is_down: bool, _: u32) -> Result<(), capture::Error> {
        let button = match button {
            input::Button::Left => Button::Left,
            input::Button::Middle => Button::Middle,
            input::Button::Right => Button::Right,
            input::Button::Back => Button::Back,
            input::Button::Forward => Button::Forward,
        };
        self.inject(Input::Button { button, is_down })
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), capture::Error> {
        self.inject(Input::Scroll { right, down })
    }

    fn locate(&mut self, symbol: KeySymbol) -> Result<Option<KeyStroke>, capture::Error> {
        Ok(self.keyboard.locate(symbol))
    }

    fn key(&mut self, key: u32, motion: KeyAction) -> Result<(), capture::Error> {
        let KeyNames { key, code, .. } = self.keyboard.names(key);
        self.inject(Input::Key { key, code, is_down: motion != KeyAction::Up })
    }
}
