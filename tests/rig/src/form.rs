//! A real GTK program to drive, which says what has been done to it.

use std::{cell::RefCell, process::Command};

use framewire_codec::Rect;
use serde_json::{Value, json};

use crate::Process;

pub struct Form {
    process: Process,
    state: RefCell<Value>,
}

impl Form {
    /// The system's, which has GTK's bindings.
    pub const PYTHON: &str = "/usr/bin/python3";
    pub const TEXT: (u32, u32) = (200, 100);
    pub const CHECKBOX: (u32, u32) = (440, 30);
    /// Its handle at 0, and a point past its end.
    pub const SLIDER: [(u32, u32); 2] = [(13, 220), (410, 220)];
    /// The top left of its first item, each of which is 30 high.
    pub const LIST: (u32, u32) = (420, 60);
    /// The top left of an area that notes each button, with its place from there.
    pub const PAD: (u32, u32) = (0, 260);

    /// `python` has the desktop's environment. It waits until the form fills the monitor at that place.
    pub fn open(mut python: Command, Rect { x, y, width, height }: Rect) -> Self {
        python
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/form.py"))
            .args([x, y, width, height].map(|number| number.to_string()));
        let process = Process::start(python.envs([
            ("LC_ALL", "C.UTF-8"),
            ("NO_AT_BRIDGE", "1"),
            ("GSETTINGS_BACKEND", "memory"),
        ]));
        let form = Self { process, state: RefCell::default() };
        form.await_value("size", json!([width, height]));
        form
    }

    /// Its state, as soon as that is as wanted.
    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let state = &mut *self.state.borrow_mut();
        while !is_wanted(state) {
            let line = self.process.line_in_time().unwrap_or_else(|| panic!("the form stays at {state}"));
            *state = serde_json::from_str(&line).unwrap();
        }
        state.clone()
    }

    #[track_caller]
    pub fn await_value(&self, name: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        self.until(|state| state[name] == value)
    }

    pub fn freeze(&self, is_frozen: bool) {
        self.process.freeze(is_frozen);
    }
}
