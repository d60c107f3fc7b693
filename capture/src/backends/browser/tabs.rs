//! Follows a browser's tabs: which is active, what it shows, and whether it loads or asks a question.
//!
//! DevTools does not report the active tab. It is taken to be the visible tab last opened, navigated or brought
//! forward.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use framewire_codec::Size;
use serde_json::{Value, json};

use super::{
    client::{Client, TabState},
    devtools::DevTools,
    event::{Call, InputRequest, MOUSE_EVENT, NoTab},
    file_chooser,
};
use crate::automation::{self, Dialog};

pub(super) const DEFAULT_SIZE: Size = Size::new(1280, 720);
const MAX_TABS: usize = 1000;
/// In characters.
const MAX_TITLE_LENGTH: usize = 500;
const MAX_PENDING_CALLS: usize = 256;
const PROBE_EXPRESSION: &str =
    "[document.hidden, innerWidth, innerHeight, devicePixelRatio, document.hasFocus(), document.title]";
/// A tab that does not answer a probe for this long, as while it shows a dialog, is streamed without the answer.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// A restarted browser's tabs get new ids too.
static LAST_TAB_ID: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Someone else's browser, in which nothing is changed.
    Attached,
    /// With the size and scale that are forced on its pages.
    Headless(Size, u32),
    Windowed,
}

pub(super) struct Tab {
    pub(super) state: TabState,
    pub(super) has_crashed: bool,
    /// In percent.
    pub(super) scale: u32,
    /// While it is, its frames give its size more reliably than the page does.
    pub(super) is_streamed: bool,
    is_visible: bool,
    has_focus: bool,
    /// The width and height in CSS pixels.
    extent: [f64; 2],
    probe: Option<PendingProbe>,
    /// The id of the call that returns when the tab is shown, hidden or focused.
    watch: Option<u64>,
}

#[derive(Clone, Copy)]
struct PendingProbe {
    /// The id of the latest probe call.
    id: u64,
    /// When the oldest unanswered probe was sent.
    since: Instant,
}

pub(super) struct Tabs {
    pub(super) devtools: DevTools,
    pub(super) mode: Mode,
    client: Arc<Client>,
    /// Ordered by activation, most recent last.
    tabs: Vec<Tab>,
    /// The id of the first call, until the browser replies.
    first_call: Option<u64>,
    /// The id of the last input call, and the channel on which the injector waits until it is dropped.
    pending_input: Option<(u64, mpsc::SyncSender<NoTab>)>,
    /// Other threads' calls by id, each with its session.
    pending_calls: BTreeMap<u64, (String, mpsc::SyncSender<Value>)>,
    /// For the session of each frame of another site, that of its tab.
    frames: BTreeMap<String, String>,
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Even a headless browser subtracts its toolbars from the window size, so the page's own size is set. A screencast
/// ignores an emulated pixel ratio, so the page is also magnified into a view that has the size in pixels.
fn force_size(devtools: &mut DevTools, session: &str, size: Size, scale: u32) {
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
    pub(super) fn new(mut devtools: DevTools, client: Arc<Client>, mode: Mode) -> Self {
        let first_call = Some(devtools.call("", "Target.setDiscoverTargets", json!({ "discover": true })));
        Self {
            devtools,
            mode,
            client,
            tabs: Vec::new(),
            first_call,
            pending_input: None,
            pending_calls: BTreeMap::new(),
            frames: BTreeMap::new(),
        }
    }

    pub(super) fn has_answered(&self) -> bool {
        self.first_call.is_none()
    }

    /// Whether the browser has the tabs that it starts with, and each has had time to answer.
    pub(super) fn is_settled(&self) -> bool {
        let is_pending = |tab: &Tab| {
            tab.state.session.is_empty() || tab.probe.is_some_and(|probe| probe.since.elapsed() < PROBE_TIMEOUT)
        };
        !self.tabs.iter().any(is_pending) && (self.mode == Mode::Attached || !self.tabs.is_empty())
    }

    /// When a probe times out next.
    pub(super) fn due(&self) -> Option<Instant> {
        self.tabs
            .iter()
            .filter_map(|tab| Some(tab.probe?.since + PROBE_TIMEOUT))
            .filter(|&due| due > Instant::now())
            .min()
    }

    pub(super) fn handle_message(&mut self, message: Value) {
        let params = &message["params"];
        let info = &params["targetInfo"];
        let target = text(if info.is_null() { &params["targetId"] } else { &info["targetId"] });
        match (text(&message["method"]), self.tabs.iter().position(|tab| tab.state.target == target)) {
            ("Target.targetCreated" | "Target.targetInfoChanged", None) => self.add(info),
            ("Target.targetInfoChanged", Some(index)) => self.on_info(index, info),
            ("Target.attachedToTarget", Some(index)) => self.on_attached(index, text(&params["sessionId"])),
            ("Target.attachedToTarget", None) if info["type"] == "iframe" => {
                let parent = text(&message["sessionId"]);
                let tab = self.frames.get(parent).map_or(parent, String::as_str).to_owned();
                self.frames.insert(text(&params["sessionId"]).into(), tab);
                self.intercept_file_chooser(text(&params["sessionId"]));
            }
            ("Target.detachedFromTarget", None) => _ = self.frames.remove(text(&params["sessionId"])),
            ("Target.targetDestroyed" | "Target.detachedFromTarget", Some(index)) => {
                let closed = self.tabs.remove(index).state.session;
                self.pending_calls.retain(|_, (session, _)| closed.is_empty() || *session != closed);
                self.frames.retain(|_, tab| *tab != closed);
                self.probe();
            }
            ("", _) => self.handle_reply(message),
            (method, _) => self.on_page_event(method, text(&message["sessionId"]), params),
        }
    }

    fn add(&mut self, info: &Value) {
        let [target, url, title] = ["targetId", "url", "title"].map(|name| text(&info[name]).to_owned());
        if info["type"] != "page"
            || !info["subtype"].is_null()
            || url.starts_with("devtools:")
            || self.tabs.len() >= MAX_TABS
        {
            return;
        }
        self.devtools.call("", "Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        let tab = automation::Tab { id: LAST_TAB_ID.fetch_add(1, Relaxed) + 1, title, url, ..Default::default() };
        self.tabs.push(Tab {
            state: TabState { tab, target, ..TabState::default() },
            has_crashed: false,
            scale: 100,
            is_streamed: false,
            is_visible: false,
            has_focus: false,
            extent: [DEFAULT_SIZE.width, DEFAULT_SIZE.height].map(f64::from),
            probe: None,
            watch: None,
        });
    }

    fn on_info(&mut self, index: usize, info: &Value) {
        let tab = &mut self.tabs[index];
        let has_navigated = tab.state.tab.url != text(&info["url"]);
        // This title lags behind the one that a probe reads.
        if has_navigated || self.mode == Mode::Attached {
            tab.state.tab.title = text(&info["title"]).into();
        }
        if has_navigated {
            tab.state.tab.url = text(&info["url"]).into();
            tab.has_crashed = false;
            self.tabs[index..].rotate_left(1);
            self.probe();
        }
    }

    fn on_attached(&mut self, index: usize, session: &str) {
        self.tabs[index].state.session = session.into();
        self.devtools.call(session, "Inspector.enable", json!({}));
        if self.mode == Mode::Attached {
            self.devtools.call(session, "Page.enable", json!({}));
        } else {
            self.intercept_file_chooser(session);
        }
        if let Mode::Headless(size, scale) = self.mode {
            force_size(&mut self.devtools, session, size, scale);
        }
        self.probe();
    }

    /// A frame of another site has a process and a session of its own, which needs the same.
    fn intercept_file_chooser(&mut self, session: &str) {
        self.devtools.call(session, "Page.enable", json!({}));
        self.devtools.call(session, "Page.setInterceptFileChooserDialog", json!({ "enabled": true }));
        let frames = json!({
            "autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": [{ "type": "iframe" }],
        });
        self.devtools.call(session, "Target.setAutoAttach", frames);
    }

    fn on_page_event(&mut self, method: &str, sender: &str, params: &Value) {
        let session =
            self.frames.get(sender).filter(|_| method == "Page.fileChooserOpened").map_or(sender, String::as_str);
        let Some(tab) = self.tabs.iter_mut().find(|tab| tab.state.session == session && !session.is_empty()) else {
            return;
        };
        let state = &mut tab.state;
        let is_main_frame = params["frameId"] == state.target;
        match method {
            "Inspector.targetCrashed" => {
                tab.has_crashed = true;
                if self.mode != Mode::Attached {
                    self.devtools.call(session, "Page.reload", json!({}));
                }
            }
            "Inspector.targetReloadedAfterCrash" => tab.has_crashed = false,
            "Page.screencastVisibilityChanged" if params["visible"] == false => self.probe(),
            "Page.frameStartedLoading" if is_main_frame => {
                state.loads += 1;
                state.tab.is_loading = true;
            }
            "Page.frameStoppedLoading" if is_main_frame => {
                state.tab.is_loading = false;
                self.probe();
            }
            "Page.javascriptDialogOpening" => {
                let [kind, message, default_answer] =
                    ["type", "message", "defaultPrompt"].map(|name| text(&params[name]).to_owned());
                state.dialog = Some(Dialog { kind, message, default_answer, is_visible: self.mode == Mode::Windowed });
                // The input that opened it is not answered until it closes.
                self.publish();
                self.pending_input = None;
            }
            "Page.javascriptDialogClosed" => state.dialog = None,
            "Page.fileChooserOpened" => {
                let opener = TabState { session: sender.into(), ..state.clone() };
                let (client, request) = (self.client.clone(), params.clone());
                let choose = move || {
                    if let Err(error) = file_chooser::run(&client, &opener, &request) {
                        tracing::debug!("no file was chosen: {error}");
                    }
                };
                _ = thread::Builder::new().name("fw-chooser".into()).spawn(choose);
            }
            _ => {}
        }
    }

    /// Asks each tab whether it is visible, and for its size.
    pub(super) fn probe(&mut self) {
        for tab in self.tabs.iter_mut().filter(|tab| !tab.state.session.is_empty()) {
            let call = json!({ "expression": PROBE_EXPRESSION, "returnByValue": true, "silent": true });
            let id = self.devtools.call(&tab.state.session, "Runtime.evaluate", call);
            let since = tab.probe.map_or_else(Instant::now, |probe| probe.since);
            tab.probe = Some(PendingProbe { id, since });
        }
    }

    /// DevTools reports neither a switch of tabs nor a new title.
    fn watch(&mut self, index: usize, title: &Value) {
        let Tab { state, is_visible, has_focus, watch: watch @ None, .. } = &mut self.tabs[index] else { return };
        let expression = format!(
            "new Promise((resolve) => {{
              const hasNewTitle = () => document.title !== {title};
              if (document.hidden === {is_visible} || document.hasFocus() !== {has_focus} || hasNewTitle()) return resolve(true);
              const listeners = new AbortController();
              const done = () => {{ listeners.abort(); observer.disconnect(); resolve(true); }};
              const observer = new MutationObserver(() => hasNewTitle() && done());
              observer.observe(document.head ?? document, {{ subtree: true, childList: true, characterData: true }});
              for (const type of ['visibilitychange', 'focus', 'blur'])
                addEventListener(type, done, {{ signal: listeners.signal }});
            }})"
        );
        let call = json!({ "expression": expression, "awaitPromise": true, "silent": true });
        *watch = Some(self.devtools.call(&state.session, "Runtime.evaluate", call));
    }

    pub(super) fn send_call(&mut self, Call { session, method, params, reply }: Call) {
        if self.pending_calls.len() >= MAX_PENDING_CALLS {
            self.pending_calls.pop_first();
        }
        self.pending_calls.insert(self.devtools.call(&session, method, params), (session, reply));
    }

    pub(super) fn send_input(&mut self, InputRequest { method, mut params, position, done }: InputRequest) {
        let Some(tab) = self.active_index().map(|index| &self.tabs[index]).filter(|tab| !tab.has_crashed) else {
            _ = done.send(NoTab);
            return;
        };
        if method == MOUSE_EVENT {
            // Positions are those of the magnified page.
            let extent = match self.mode {
                Mode::Headless(size, _) => [size.width, size.height].map(f64::from),
                _ => tab.extent,
            };
            [params["x"], params["y"]] = [0, 1].map(|axis| (position[axis] * extent[axis]).into());
        }
        let id = self.devtools.call(&tab.state.session, method, params);
        self.pending_input = tab.state.dialog.is_none().then_some((id, done));
    }

    fn handle_reply(&mut self, message: Value) {
        let Some(id) = message["id"].as_u64() else { return };
        self.pending_input.take_if(|(pending, _)| *pending == id);
        self.first_call.take_if(|first| *first == id);
        let value = &message["result"]["result"]["value"];
        if let Some(index) = self.tabs.iter().position(|tab| tab.probe.is_some_and(|probe| probe.id == id)) {
            self.on_probe(index, value);
        } else if let Some(tab) = self.tabs.iter_mut().find(|tab| tab.watch == Some(id)) {
            tab.watch = None;
            // Otherwise the page is gone, and the end of the next load probes.
            if *value == true {
                self.probe();
            }
        } else if let Some((session, reply)) = self.pending_calls.remove(&id) {
            // A call on the browser may have switched tabs.
            if session.is_empty() {
                self.probe();
            }
            // The caller then sees the events that came before its reply.
            self.publish();
            _ = reply.send(message);
        }
    }

    fn on_probe(&mut self, index: usize, reply: &Value) {
        let tab = &mut self.tabs[index];
        tab.probe = None;
        let [width, height, ratio] = [1, 2, 3].map(|index| reply[index].as_f64().unwrap_or(0.0));
        if width > 0.0 && height > 0.0 {
            tab.extent = [width, height];
        }
        let reported = Size::new((width * ratio).round() as u32, (height * ratio).round() as u32);
        let size = tab.state.size.filter(|_| tab.is_streamed).unwrap_or(reported);
        let is_usable = framewire_codec::check_size(size).is_ok();
        tab.state.size = Some(if is_usable { size } else { DEFAULT_SIZE });
        tab.scale = if is_usable { (100.0 * ratio).round() as u32 } else { 100 };
        let Some(is_hidden) = reply[0].as_bool() else { return };
        // DevTools reports a title only along with the next address.
        if !text(&reply[5]).is_empty() {
            tab.state.tab.title = text(&reply[5]).chars().take(MAX_TITLE_LENGTH).collect();
        }
        let was_visible = std::mem::replace(&mut tab.is_visible, !is_hidden);
        let had_focus = std::mem::replace(&mut tab.has_focus, reply[4] == true);
        let is_windowed = self.mode == Mode::Windowed;
        let has_come_forward = !is_hidden && (!was_visible || is_windowed && tab.has_focus && !had_focus);
        if self.mode != Mode::Attached {
            self.watch(index, &reply[5]);
        }
        if has_come_forward {
            self.tabs[index..].rotate_left(1);
        }
    }

    fn active_index(&self) -> Option<usize> {
        let attached = self.tabs.iter().enumerate().filter(|(_, tab)| !tab.state.session.is_empty());
        // With a pop-up window, two tabs are visible.
        let rank =
            |(_, tab): &(usize, &Tab)| (tab.is_visible, self.mode == Mode::Windowed && tab.is_visible && tab.has_focus);
        attached.max_by_key(rank).map(|(index, _)| index)
    }

    /// The active tab, which is marked as the only one that is streamed if `is_streamed` says so of its session.
    pub(super) fn active(&mut self, is_streamed: impl Fn(&str) -> bool) -> Option<&mut Tab> {
        for tab in &mut self.tabs {
            tab.is_streamed = is_streamed(&tab.state.session);
        }
        self.active_index().map(|index| &mut self.tabs[index])
    }

    pub(super) fn publish(&self) {
        let active = self.active_index();
        let mut states = Vec::new();
        for (index, tab) in self.tabs.iter().enumerate().filter(|(_, tab)| !tab.state.session.is_empty()) {
            let mut state = tab.state.clone();
            state.tab.is_active = active == Some(index);
            states.push(state);
        }
        states.sort_by_key(|state| state.tab.id);
        self.client.publish(states);
    }

    /// Does nothing unless the browser is headless.
    pub(super) fn resize(&mut self, size: Size, scale: u32) {
        if !matches!(self.mode, Mode::Headless(..)) || self.mode == Mode::Headless(size, scale) {
            return;
        }
        self.mode = Mode::Headless(size, scale);
        for tab in self.tabs.iter().filter(|tab| !tab.state.session.is_empty()) {
            force_size(&mut self.devtools, &tab.state.session, size, scale);
        }
        self.probe();
    }
}

impl Drop for Tabs {
    fn drop(&mut self) {
        self.client.publish(Vec::new());
    }
}
