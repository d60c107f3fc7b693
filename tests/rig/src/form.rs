//! A real GTK program to drive, which reports its state as JSON.

use std::{cell::RefCell, process::Command};

use framewire_codec::Rect;
use serde_json::{Value, json};

use crate::Process;

pub struct Form {
    process: Process,
    state: RefCell<Value>,
}

impl Form {
    /// The system's Python, which has GTK's bindings.
    pub const PYTHON: &str = "/usr/bin/python3";
    pub const TEXT: (u32, u32) = (200, 100);
    pub const CHECKBOX: (u32, u32) = (440, 30);
    /// The slider's handle at 0, and a point past the slider's end.
    pub const SLIDER: [(u32, u32); 2] = [(13, 220), (410, 220)];
    /// The top left of the list's first item. Items are 30 pixels high.
    pub const LIST: (u32, u32) = (420, 60);
    /// The top left of an area that logs each button event, with its offset from this point.
    pub const PAD: (u32, u32) = (0, 260);

    /// `python` has the desktop's environment. Waits until the form fills the monitor at the given area.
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

    /// Returns the form's state as soon as `is_wanted` accepts it.
    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let state = &mut *self.state.borrow_mut();
        while !is_wanted(state) {
            let line = self.process.line_or_timeout().unwrap_or_else(|| panic!("the form stays at {state}"));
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
