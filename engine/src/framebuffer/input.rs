//! Hands the holder's input to the program.

use framewire_capture::{
    Error, Monitor,
    input::{self, American, Injector, KeyNames, Motion, Stroke, Symbol},
};

use super::Framebuffer;
use crate::{Button, Input};

pub(super) struct Courier {
    screen: Framebuffer,
    keyboard: American,
}

impl Courier {
    pub(super) fn new(screen: Framebuffer) -> Self {
        Self { screen, keyboard: American::default() }
    }

    fn deliver(&self, input: Input) -> Result<(), Error> {
        if let Some(handler) = &mut *self.screen.0.handler.lock() {
            handler(input);
        }
        Ok(())
    }
}

impl Injector for Courier {
    fn move_pointer(&mut self, _: &Monitor, x: u32, y: u32) -> Result<(), Error> {
        self.screen.set_pointer(Some((x, y)));
        self.deliver(Input::Move { monitor: 0, x, y })
    }

    fn button(&mut self, button: input::Button, is_down: bool, _: u32) -> Result<(), Error> {
        let button = match button {
            input::Button::Left => Button::Left,
            input::Button::Middle => Button::Middle,
            input::Button::Right => Button::Right,
            input::Button::Back => Button::Back,
            input::Button::Forward => Button::Forward,
        };
        self.deliver(Input::Button { button, is_down })
    }

    fn scroll(&mut self, right: i32, down: i32) -> Result<(), Error> {
        self.deliver(Input::Scroll { right, down })
    }

    fn locate(&mut self, symbol: Symbol) -> Result<Option<Stroke>, Error> {
        Ok(self.keyboard.locate(symbol))
    }

    fn key(&mut self, key: u32, motion: Motion) -> Result<(), Error> {
        let KeyNames { key, code, .. } = self.keyboard.names(key);
        self.deliver(Input::Key { key, code, is_down: motion != Motion::Up })
    }
}
