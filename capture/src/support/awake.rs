//! A [`Capture`] that keeps the monitors awake for as long as it lives.

use std::{task::Waker, time::Duration};

use framewire_codec::{Rect, View};

use crate::{Capture, Error};

pub struct AwakeCapture<Assertion> {
    pub capture: Box<dyn Capture>,
    /// The system's power assertion, which ends when it is dropped.
    pub assertion: Assertion,
}

impl<Assertion> Capture for AwakeCapture<Assertion> {
    fn waker(&self) -> Waker {
        self.capture.waker()
    }

    fn wait(&mut self, timeout: Option<Duration>) -> Result<bool, Error> {
        self.capture.wait(timeout)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        self.capture.catch_up()
    }

    fn refresh(&mut self) {
        self.capture.refresh();
    }

    fn grab(&mut self, damage: &mut Vec<Rect>) -> Result<(), Error> {
        self.capture.grab(damage)
    }

    fn picture(&self) -> View<'_> {
        self.capture.picture()
    }
}
