//! Tracks the active tab, and runs its screencast.
//!
//! DevTools does not report the active tab. It is taken to be the visible tab last opened, navigated or brought
//! forward.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use serde_json::{Value, json};

use super::{
    devtools::DevTools,
    event::{InputRequest, MOUSE_EVENT, NoTab},
    screencast_frame::Decoder,
};
use crate::{Error, Monitor, support::session::SessionState};

const MONITOR_NAME: &str = "tab";
const MAX_TABS: usize = 1000;
const PROBE_EXPRESSION: &str = "[document.hidden, innerWidth, innerHeight, devicePixelRatio]";
/// The browser drops frames while it is behind, and never resends the last one. So once frames have stopped for this
/// long, the screencast is restarted to get another.
const IDLE_TIMEOUT: Duration = Duration::from_millis(150);
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// The time from the browser's first reply until it must have a tab.
const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
/// A tab that does not answer a probe for this long, as while it shows a dialog, is streamed without the answer.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const DEFAULT_SIZE: Size = Size::new(1280, 720);

struct Tab {
    target: String,
    /// Empty until the tab is attached.
    session: String,
    url: String,
    is_visible: bool,
    has_crashed: bool,
    /// The size in pixels, and the scale in percent. `None` until the tab has answered a probe.
    geometry: Option<(Size, u32)>,
    /// The width and height in CSS pixels.
    extent: [f64; 2],
    probe: Option<PendingProbe>,
}

#[derive(Clone, Copy)]
struct PendingProbe {
    /// The id of the latest probe call.
    id: u64,
    /// When the oldest unanswered probe was sent.
    since: Instant,
}

struct Screencast {
    session: String,
    /// The id of the start call, until the browser replies. Frames before the reply belong to an earlier screencast.
    start_call: Option<u64>,
    frames: u32,
    last_frame_at: Instant,
}

pub(super) struct Tabs {
    devtools: DevTools,
    session_state: Arc<SessionState>,
    /// The size and scale forced on pages. `None` unless framewire launched the browser.
    forced_size: Option<(Size, u32)>,
    /// Ordered by activation, most recent last.
    tabs: Vec<Tab>,
    /// The id of the first call, until the browser replies.
    first_call: Option<u64>,
    /// When the first monitor list is due. `None` once that list is published.
    deadline: Option<Instant>,
    screencast: Option<Screencast>,
    newest_frame: Option<String>,
    decoder: Decoder,
    /// The id of the last input call, and the channel on which the injector waits until it is dropped.
    pending_input: Option<(u64, mpsc::SyncSender<NoTab>)>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Even a headless browser subtracts its toolbars from the window size, so the page's own size is set. A screencast
/// ignores an emulated pixel ratio, so the page is also magnified into a view that has the size in pixels.
fn force_size(devtools: &mut DevTools, session: &str, (size, scale): (Size, u32)) {
    let [width, height] = [size.width, size.height].map(|pixels| (pixels * 100).div_ceil(scale));
    let ratio = f64::from(scale) / 100.0;
    let metrics = json!({
        "width": width, "height": height, "deviceScaleFactor": ratio, "mobile": false,
        "scale": ratio, "dontSetVisibleSize": scale != 100,
    });
    devtools.call(session, "Emulation.setDeviceMetricsOverride", metrics);
    if scale != 100 {
        devtools.call(session, "Emulation.setVisibleSize", json!({ "width": size.width, "height": size.height }));
    }
}

impl Tabs {
    pub(super) fn new(mut devtools: DevTools, session_state: Arc<SessionState>, forced_size: Option<Size>) -> Self {
        let first_call = devtools.call("", "Target.setDiscoverTargets", json!({ "discover": true }));
        Self {
            devtools,
            session_state,
            forced_size: forced_size.map(|size| (size, 100)),
            tabs: Vec::new(),
            first_call: Some(first_call),
            deadline: Some(Instant::now() + REPLY_TIMEOUT),
            screencast: None,
            newest_frame: None,
            decoder: Decoder::default(),
            pending_input: None,
        }
    }

    pub(super) fn has_published_monitors(&self) -> bool {
        self.deadline.is_none()
    }

    /// When to call `update` if no event arrives.
    pub(super) fn due(&self) -> Option<Instant> {
        let idle = self
            .screencast
            .as_ref()
            .filter(|screencast| screencast.frames > 1)
            .map(|screencast| screencast.last_frame_at + IDLE_TIMEOUT);
        let probes = self
            .tabs
            .iter()
            .filter_map(|tab| Some(tab.probe?.since + PROBE_TIMEOUT))
            .filter(|&due| due > Instant::now());
        probes.chain(idle).chain(self.deadline).min()
    }

    pub(super) fn handle_message(&mut self, mut message: Value) {
        let mut params = message.get_mut("params").map(Value::take).unwrap_or_default();
        let session = text(&message["sessionId"]);
        let info = &params["targetInfo"];
        let target = text(if info.is_null() { &params["targetId"] } else { &info["targetId"] });
        match (text(&message["method"]), self.tabs.iter().position(|tab| tab.target == target)) {
            ("Target.targetCreated" | "Target.targetInfoChanged", None) => self.add(info),
            ("Target.targetInfoChanged", Some(index)) if self.tabs[index].url != text(&info["url"]) => {
                let tab = self.tabs.remove(index);
                self.tabs.push(Tab { url: text(&info["url"]).into(), has_crashed: false, ..tab });
                self.probe();
            }
            ("Target.attachedToTarget", Some(index)) => {
                self.tabs[index].session = text(&params["sessionId"]).into();
                let session = &self.tabs[index].session;
                self.devtools.call(session, "Inspector.enable", json!({}));
                if let Some(forced_size) = self.forced_size {
                    force_size(&mut self.devtools, session, forced_size);
                }
                self.probe();
            }
            ("Target.targetDestroyed" | "Target.detachedFromTarget", Some(index)) => {
                self.tabs.remove(index);
                self.probe();
            }
            (method @ ("Inspector.targetCrashed" | "Inspector.targetReloadedAfterCrash"), _) => {
                let has_crashed = method == "Inspector.targetCrashed";
                for tab in self.tabs.iter_mut().filter(|tab| tab.session == session) {
                    tab.has_crashed = has_crashed;
                }
                if has_crashed && self.forced_size.is_some() {
                    self.devtools.call(session, "Page.reload", json!({}));
                }
            }
            ("Page.screencastVisibilityChanged", _) if params["visible"] == false => self.probe(),
            ("Page.screencastFrame", _) => {
                self.devtools.call(session, "Page.screencastFrameAck", json!({ "sessionId": params["sessionId"] }));
                if let Some(screencast) = self
                    .screencast
                    .as_mut()
                    .filter(|screencast| screencast.session == session && screencast.start_call.is_none())
                    && let Some(Value::String(data)) = params.get_mut("data").map(Value::take)
                {
                    screencast.frames = screencast.frames.saturating_add(1);
                    screencast.last_frame_at = Instant::now();
                    self.newest_frame = Some(data);
                }
            }
            _ => {
                if let Some(id) = message["id"].as_u64() {
                    self.handle_reply(id, &message["result"]);
                }
            }
        }
    }

    fn add(&mut self, info: &Value) {
        let target = text(&info["targetId"]);
        let url = text(&info["url"]);
        if info["type"] == "page"
            && info["subtype"].is_null()
            && !url.starts_with("devtools:")
            && self.tabs.len() < MAX_TABS
        {
            self.devtools.call("", "Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
            self.tabs.push(Tab {
                target: target.into(),
                session: String::new(),
                url: url.into(),
                is_visible: false,
                has_crashed: false,
                geometry: None,
                extent: [DEFAULT_SIZE.width, DEFAULT_SIZE.height].map(f64::from),
                probe: None,
            });
        }
    }

    /// Asks each tab whether it is visible, and for its size.
    fn probe(&mut self) {
        for tab in self.tabs.iter_mut().filter(|tab| !tab.session.is_empty()) {
            let id = self.devtools.call(
                &tab.session,
                "Runtime.evaluate",
                json!({ "expression": PROBE_EXPRESSION, "returnByValue": true, "silent": true }),
            );
            let since = tab.probe.map_or_else(Instant::now, |probe| probe.since);
            tab.probe = Some(PendingProbe { id, since });
        }
    }

    pub(super) fn send_input(&mut self, InputRequest { method, mut params, position, done }: InputRequest) {
        match self.active().filter(|&index| !self.tabs[index].has_crashed) {
            Some(index) => {
                let Tab { session, extent, .. } = &self.tabs[index];
                if method == MOUSE_EVENT {
                    // Positions are those of the magnified page.
                    let extent = self.forced_size.map_or(*extent, |(size, _)| [size.width, size.height].map(f64::from));
                    [params["x"], params["y"]] = [0, 1].map(|axis| (position[axis] * extent[axis]).into());
                }
                self.pending_input = Some((self.devtools.call(session, method, params), done));
            }
            None => _ = done.send(NoTab),
        }
    }

    fn handle_reply(&mut self, id: u64, result: &Value) {
        if self.pending_input.as_ref().is_some_and(|(pending, _)| *pending == id) {
            self.pending_input = None;
        }
        if self.first_call == Some(id) {
            self.first_call = None;
            self.deadline = Some(Instant::now() + OPEN_TIMEOUT);
        }
        if let Some(screencast) = &mut self.screencast
            && screencast.start_call == Some(id)
        {
            screencast.start_call = None;
        }
        let Some(index) = self.tabs.iter().position(|tab| tab.probe.is_some_and(|probe| probe.id == id)) else {
            return;
        };
        let tab = &mut self.tabs[index];
        let reply = &result["result"]["value"];
        tab.probe = None;
        let [width, height, ratio] = [1, 2, 3].map(|index| reply[index].as_f64().unwrap_or(0.0));
        if width > 0.0 && height > 0.0 {
            tab.extent = [width, height];
        }
        let size = Size::new((width * ratio).round() as u32, (height * ratio).round() as u32);
        let is_streaming = self.screencast.as_ref().is_some_and(|screencast| screencast.session == tab.session);
        // A screencast frame's size is more reliable than the size that the page reports.
        let size = tab.geometry.filter(|_| is_streaming).map_or(size, |(size, _)| size);
        tab.geometry = Some(if framewire_codec::check_size(size).is_ok() {
            (size, (100.0 * ratio).round() as u32)
        } else {
            (DEFAULT_SIZE, 100)
        });
        let Some(is_hidden) = reply[0].as_bool() else { return };
        let was_visible = std::mem::replace(&mut tab.is_visible, !is_hidden);
        if tab.is_visible && !was_visible {
            self.tabs[index..].rotate_left(1);
        }
    }

    fn active(&self) -> Option<usize> {
        let attached = || self.tabs.iter().enumerate().filter(|(_, tab)| !tab.session.is_empty());
        attached().rfind(|(_, tab)| tab.is_visible).or_else(|| attached().next_back()).map(|(index, _)| index)
    }

    /// Pushes the newest frame, publishes the active tab as the monitor, and runs the screencast only while it is
    /// watched.
    pub(super) fn update(&mut self) -> Result<(), Error> {
        self.follow_requested_size();
        let is_starting = self.deadline.is_some_and(|deadline| Instant::now() < deadline);
        if self.first_call.is_some() {
            let no_reply = || Error::new("The browser does not answer.", "Restart it; sharing then resumes by itself.");
            return if is_starting { Ok(()) } else { Err(no_reply()) };
        }
        let is_pending =
            |tab: &Tab| tab.session.is_empty() || tab.probe.is_some_and(|probe| probe.since.elapsed() < PROBE_TIMEOUT);
        if is_starting && (self.tabs.iter().any(is_pending) || self.tabs.is_empty() && self.forced_size.is_some()) {
            return Ok(());
        }
        self.deadline = None;
        let Some(active) = self.active().filter(|&index| !self.tabs[index].has_crashed) else {
            self.stop_screencast();
            self.session_state.publish_monitors(match self.active() {
                Some(_) => {
                    Err(Error::new("The browser's tab has crashed.", "Sharing resumes by itself once it is reloaded."))
                }
                None => Ok(Vec::new()),
            });
            return Ok(());
        };
        let tab = &mut self.tabs[active];
        let sinks = self.session_state.sinks(MONITOR_NAME);
        let session = tab.session.clone();
        let is_streaming = self.screencast.as_ref().is_some_and(|screencast| screencast.session == tab.session);
        let frame = match self.newest_frame.take() {
            Some(encoded) if is_streaming => self.decoder.decode(&encoded),
            _ => None,
        };
        let (mut size, scale) = tab.geometry.unwrap_or((DEFAULT_SIZE, 100));
        let is_resized = frame.is_some_and(|frame| frame.size() != size);
        if let Some(frame) = frame {
            size = frame.size();
            tab.geometry = Some((size, scale));
        }
        self.session_state.publish_monitors(Ok(vec![Monitor {
            name: MONITOR_NAME.into(),
            x: 0,
            y: 0,
            size,
            scale,
            primary: true,
        }]));
        if let Some(frame) = frame {
            for sink in &sinks {
                sink.push(frame, None);
            }
        }

        let mut is_frame_requested = false;
        for sink in &sinks {
            is_frame_requested |= sink.take_frame_request();
        }
        let is_idle = self
            .screencast
            .as_ref()
            .is_some_and(|screencast| screencast.frames > 1 && screencast.last_frame_at.elapsed() >= IDLE_TIMEOUT);
        if sinks.is_empty() {
            self.stop_screencast();
        } else if !is_streaming || is_frame_requested || is_idle {
            self.stop_screencast();
            let start_call = Some(self.devtools.call(&session, "Page.startScreencast", json!({ "format": "png" })));
            self.screencast = Some(Screencast { session, start_call, frames: 0, last_frame_at: Instant::now() });
        }
        if !sinks.is_empty() && (!is_streaming || is_resized) {
            self.probe();
        }
        Ok(())
    }

    fn follow_requested_size(&mut self) {
        let Some(requested) = self.session_state.requested_size().filter(|&size| self.forced_size != Some(size)) else {
            return;
        };
        self.forced_size = Some(requested);
        for tab in self.tabs.iter().filter(|tab| !tab.session.is_empty()) {
            force_size(&mut self.devtools, &tab.session, requested);
        }
        self.probe();
    }

    fn stop_screencast(&mut self) {
        if let Some(screencast) = self.screencast.take() {
            self.devtools.call(&screencast.session, "Page.stopScreencast", json!({}));
        }
    }

    /// Closes the browser if framewire launched it.
    pub(super) fn close(&mut self) {
        if self.forced_size.is_some() {
            self.devtools.call("", "Browser.close", json!({}));
        }
    }
}
