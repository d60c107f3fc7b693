//! A real GTK program that copies and pastes on an X server.

use std::cell::RefCell;

use serde_json::Value;

use crate::{Form, Process, XServer};

pub struct ClipboardClient(RefCell<Process>);

impl ClipboardClient {
    pub fn start(server: &XServer) -> Self {
        let mut python = server.command(Form::PYTHON);
        python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/clipboard.py")).env("NO_AT_BRIDGE", "1");
        Self(Process::start(&mut python).into())
    }

    /// `contents` maps each type to its text, which for `image/png` is in Base64.
    pub fn copy(&self, contents: Value) {
        self.ask(&contents);
    }

    /// Empty if the clipboard lacks this type.
    pub fn paste(&self, kind: &str) -> String {
        self.ask(&kind.into()).as_str().unwrap().into()
    }

    fn ask(&self, request: &Value) -> Value {
        let process = &mut *self.0.borrow_mut();
        process.write_line(&request.to_string());
        serde_json::from_str(&process.line()).unwrap()
    }
}
