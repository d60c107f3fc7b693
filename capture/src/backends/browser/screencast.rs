//! Streams the active tab through DevTools, while it is watched.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{
    devtools::DevTools,
    screencast_frame::Decoder,
    tabs::{DEFAULT_SIZE, Tabs, text},
};
use crate::{Error, Monitor, support::session::SessionState};

pub(super) const MONITOR_NAME: &str = "tab";
/// The browser drops frames while it is behind, and never resends the last one. So once frames have stopped for this
/// long, the screencast is restarted to get another.
const IDLE_TIMEOUT: Duration = Duration::from_millis(150);

struct Stream {
    session: String,
    /// The id of the start call, until the browser replies. Frames before the reply belong to an earlier screencast.
    start_call: Option<u64>,
    frames: u32,
    last_frame_at: Instant,
}

#[derive(Default)]
pub(super) struct Screencast {
    stream: Option<Stream>,
    newest_frame: Option<String>,
    decoder: Decoder,
}

impl Screencast {
    /// When to call `update` if no event arrives.
    pub(super) fn due(&self) -> Option<Instant> {
        self.stream.as_ref().filter(|stream| stream.frames > 1).map(|stream| stream.last_frame_at + IDLE_TIMEOUT)
    }

    /// Takes a frame's data out of the message.
    pub(super) fn handle_message(&mut self, message: &mut Value, devtools: &mut DevTools) {
        if let Some(stream) = &mut self.stream {
            stream.start_call.take_if(|id| message["id"] == *id);
        }
        if message["method"] != "Page.screencastFrame" {
            return;
        }
        let session = text(&message["sessionId"]);
        devtools.call(session, "Page.screencastFrameAck", json!({ "sessionId": message["params"]["sessionId"] }));
        if let Some(stream) =
            self.stream.as_mut().filter(|stream| stream.session == session && stream.start_call.is_none())
            && let Some(Value::String(data)) = message.pointer_mut("/params/data").map(Value::take)
        {
            stream.frames = stream.frames.saturating_add(1);
            stream.last_frame_at = Instant::now();
            self.newest_frame = Some(data);
        }
    }

    /// Pushes the newest frame, publishes the active tab as the monitor, and starts or stops the stream.
    pub(super) fn update(&mut self, tabs: &mut Tabs, session_state: &SessionState) {
        let active = tabs.active(|session| self.stream.as_ref().is_some_and(|stream| stream.session == session));
        let tab = match active {
            Some(tab) if !tab.has_crashed => tab,
            _ => {
                let crashed =
                    || Error::new("The browser's tab has crashed.", "Sharing resumes by itself once it is reloaded.");
                session_state.publish_monitors(if active.is_some() { Err(crashed()) } else { Ok(Vec::new()) });
                return self.stop(&mut tabs.devtools);
            }
        };
        let sinks = session_state.sinks(MONITOR_NAME);
        let (session, is_streamed) = (tab.state.session.clone(), tab.is_streamed);
        let frame = match self.newest_frame.take() {
            Some(encoded) if is_streamed => self.decoder.decode(&encoded),
            _ => None,
        };
        let is_resized = frame.is_some_and(|frame| frame.size() != tab.state.size.unwrap_or(DEFAULT_SIZE));
        tab.state.size = frame.map(|frame| frame.size()).or(tab.state.size);
        let size = tab.state.size.unwrap_or(DEFAULT_SIZE);
        let monitor = Monitor { name: MONITOR_NAME.into(), x: 0, y: 0, size, scale: tab.scale, primary: true };
        session_state.publish_monitors(Ok(vec![monitor]));
        if let Some(frame) = frame {
            for sink in &sinks {
                sink.push(frame, None);
            }
        }

        let mut is_frame_requested = false;
        for sink in &sinks {
            is_frame_requested |= sink.take_frame_request();
        }
        let is_idle = self.due().is_some_and(|due| Instant::now() >= due);
        if sinks.is_empty() {
            return self.stop(&mut tabs.devtools);
        }
        if !is_streamed || is_frame_requested || is_idle {
            self.stop(&mut tabs.devtools);
            let start_call = Some(tabs.devtools.call(&session, "Page.startScreencast", json!({ "format": "png" })));
            self.stream = Some(Stream { session, start_call, frames: 0, last_frame_at: Instant::now() });
        }
        if !is_streamed || is_resized {
            tabs.probe();
        }
    }

    fn stop(&mut self, devtools: &mut DevTools) {
        if let Some(stream) = self.stream.take() {
            devtools.call(&stream.session, "Page.stopScreencast", json!({}));
        }
    }
}
