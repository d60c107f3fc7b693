//! The events that a browser session's thread handles.

use std::sync::mpsc;

use serde_json::Value;

pub(super) const MOUSE_EVENT: &str = "Input.dispatchMouseEvent";

pub(super) enum Event {
    /// A DevTools message from the browser.
    Message(Value),
    /// The session state has changed.
    Wake,
    Input(InputRequest),
    Call(Call),
    /// The DevTools connection has closed.
    Closed,
}

/// A DevTools call for the active tab.
pub(super) struct InputRequest {
    pub(super) method: &'static str,
    pub(super) params: Value,
    /// The pointer's position as fractions of the page's width and height. Only the tab knows its size in CSS pixels.
    pub(super) position: [f64; 2],
    /// Receives `NoTab` if there is no usable tab. Otherwise dropped once the tab has replied.
    pub(super) done: mpsc::SyncSender<NoTab>,
}

pub(super) struct NoTab;

/// A DevTools call from another thread.
pub(super) struct Call {
    /// A tab's, or empty for the browser itself.
    pub(super) session: String,
    pub(super) method: &'static str,
    pub(super) params: Value,
    /// Receives the whole reply. Dropped if the tab or the browser goes first.
    pub(super) reply: mpsc::SyncSender<Value>,
}
