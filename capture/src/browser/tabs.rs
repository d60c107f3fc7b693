//! Which tab is the active one, and its screencast.
//!
//! DevTools has no word for that. It is taken to be the visible tab that was last opened, navigated or brought forward.

use std::{
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use framewire_codec::Size;
use serde_json::{Value, json};

use super::{
    input::{Errand, MOUSE_EVENT, NoTab},
    picture::Decoder,
    wire::Wire,
};
use crate::{Error, Monitor, board::Board};

const MONITOR: &str = "tab";
const MOST_TABS: usize = 1000;
const PROBE: &str = "[document.hidden, innerWidth, innerHeight, devicePixelRatio]";
/// The browser drops frames while it is behind, and never sends the last one again. So once frames have stopped for this
/// long, one more is asked for.
const REST: Duration = Duration::from_millis(150);
const TIME_TO_ANSWER: Duration = Duration::from_secs(30);
/// From its first answer until it has a tab.
const TIME_TO_OPEN: Duration = Duration::from_secs(5);
/// After this long without a word from a tab, as while it shows a dialog, it is streamed unasked.
const TIME_TO_PROBE: Duration = Duration::from_secs(1);
const USUAL_SIZE: Size = Size::new(1280, 720);

struct Tab {
    target: String,
    /// Empty until it is attached.
    session: String,
    url: String,
    is_visible: bool,
    has_crashed: bool,
    /// In pixels, with its scale in percent. `None` until it has said.
    shape: Option<(Size, u32)>,
    /// Its width and height in CSS pixels.
    extent: [f64; 2],
    /// The id of the question whose answer is awaited, and when it was asked.
    probe: Option<(u64, Instant)>,
}

struct Cast {
    session: String,
    /// The id of the start, until that is answered. Frames before then are from an earlier one.
    starting: Option<u64>,
    frames: u32,
    last_frame_at: Instant,
}

pub(super) struct Tabs {
    wire: Wire,
    board: Arc<Board>,
    /// The size that pages are given, in a browser that is ours.
    own_size: Option<Size>,
    /// The last that was active comes last.
    tabs: Vec<Tab>,
    /// The id of the first request, until that is answered.
    greeting: Option<u64>,
    /// When the first list is due; `None` once it has been posted.
    deadline: Option<Instant>,
    cast: Option<Cast>,
    newest_frame: Option<String>,
    decoder: Decoder,
    /// The id of the last input, whose sender waits until this is dropped.
    errand: Option<(u64, mpsc::SyncSender<NoTab>)>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Tabs {
    pub(super) fn new(mut wire: Wire, board: Arc<Board>, own_size: Option<Size>) -> Self {
        let greeting = wire.call("", "Target.setDiscoverTargets", json!({ "discover": true }));
        let ((greeting, deadline), (tabs, cast, newest_frame, decoder)) =
            ((Some(greeting), Some(Instant::now() + TIME_TO_ANSWER)), Default::default());
        Self { wire, board, own_size, tabs, greeting, deadline, cast, newest_frame, decoder, errand: None }
    }

    pub(super) fn has_listed(&self) -> bool {
        self.deadline.is_none()
    }

    /// When to `act` if nothing is heard.
    pub(super) fn due(&self) -> Option<Instant> {
        let rest = self.cast.as_ref().filter(|cast| cast.frames > 1).map(|cast| cast.last_frame_at + REST);
        let probes =
            self.tabs.iter().filter_map(|tab| Some(tab.probe?.1 + TIME_TO_PROBE)).filter(|&due| due > Instant::now());
        probes.chain(rest).chain(self.deadline).min()
    }

    pub(super) fn hear(&mut self, mut message: Value) {
        let mut params = message.get_mut("params").map(Value::take).unwrap_or_default();
        let (session, info) = (text(&message["sessionId"]), &params["targetInfo"]);
        let target = text(if info.is_null() { &params["targetId"] } else { &info["targetId"] });
        match (text(&message["method"]), self.tabs.iter().position(|tab| tab.target == target)) {
            ("Target.targetCreated" | "Target.targetInfoChanged", None) => self.add(info),
            ("Target.targetInfoChanged", Some(at)) if self.tabs[at].url != text(&info["url"]) => {
                let tab = self.tabs.remove(at);
                self.tabs.push(Tab { url: text(&info["url"]).into(), has_crashed: false, ..tab });
                self.probe();
            }
            ("Target.attachedToTarget", Some(at)) => {
                self.tabs[at].session = text(&params["sessionId"]).into();
                let session = &self.tabs[at].session;
                self.wire.call(session, "Inspector.enable", json!({}));
                // Even without a window, the browser leaves room for its bars.
                if let Some(Size { width, height }) = self.own_size {
                    let metrics = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
                    self.wire.call(session, "Emulation.setDeviceMetricsOverride", metrics);
                }
                self.probe();
            }
            ("Target.targetDestroyed" | "Target.detachedFromTarget", Some(at)) => {
                self.tabs.remove(at);
                self.probe();
            }
            (method @ ("Inspector.targetCrashed" | "Inspector.targetReloadedAfterCrash"), _) => {
                let has_crashed = method == "Inspector.targetCrashed";
                self.tabs.iter_mut().filter(|tab| tab.session == session).for_each(|tab| tab.has_crashed = has_crashed);
                if has_crashed && self.own_size.is_some() {
                    self.wire.call(session, "Page.reload", json!({}));
                }
            }
            ("Page.screencastVisibilityChanged", _) if params["visible"] == false => self.probe(),
            ("Page.screencastFrame", _) => {
                self.wire.call(session, "Page.screencastFrameAck", json!({ "sessionId": params["sessionId"] }));
                if let Some(cast) = self.cast.as_mut().filter(|cast| cast.session == session && cast.starting.is_none())
                    && let Some(Value::String(data)) = params.get_mut("data").map(Value::take)
                {
                    (cast.frames, cast.last_frame_at, self.newest_frame) =
                        (cast.frames.saturating_add(1), Instant::now(), Some(data));
                }
            }
            _ => message["id"].as_u64().into_iter().for_each(|id| self.answered(id, &message["result"])),
        }
    }

    fn add(&mut self, info: &Value) {
        let (target, url) = (text(&info["targetId"]), text(&info["url"]));
        if info["type"] == "page"
            && info["subtype"].is_null()
            && !url.starts_with("devtools:")
            && self.tabs.len() < MOST_TABS
        {
            self.wire.call("", "Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
            let (target, url, session) = (target.into(), url.into(), String::new());
            self.tabs.push(Tab {
                target,
                session,
                url,
                is_visible: false,
                has_crashed: false,
                shape: None,
                extent: [USUAL_SIZE.width, USUAL_SIZE.height].map(f64::from),
                probe: None,
            });
        }
    }

    /// Asks each tab whether it is visible, and for its size.
    fn probe(&mut self) {
        for tab in self.tabs.iter_mut().filter(|tab| !tab.session.is_empty()) {
            let id = self.wire.call(
                &tab.session,
                "Runtime.evaluate",
                json!({ "expression": PROBE, "returnByValue": true, "silent": true }),
            );
            tab.probe = Some((id, tab.probe.map_or_else(Instant::now, |(_, since)| since)));
        }
    }

    pub(super) fn run(&mut self, Errand { method, mut params, place, done }: Errand) {
        match self.active().filter(|&at| !self.tabs[at].has_crashed) {
            Some(at) => {
                let Tab { session, extent, .. } = &self.tabs[at];
                if method == MOUSE_EVENT {
                    [params["x"], params["y"]] = [0, 1].map(|axis| (place[axis] * extent[axis]).into());
                }
                self.errand = Some((self.wire.call(session, method, params), done));
            }
            None => _ = done.send(NoTab),
        }
    }

    fn answered(&mut self, id: u64, result: &Value) {
        self.errand.take_if(|(errand, _)| *errand == id);
        if self.greeting.take_if(|greeting| *greeting == id).is_some() {
            self.deadline = Some(Instant::now() + TIME_TO_OPEN);
        }
        self.cast.iter_mut().for_each(|cast| _ = cast.starting.take_if(|start| *start == id));
        let Some(at) = self.tabs.iter().position(|tab| tab.probe.is_some_and(|(probe, _)| probe == id)) else { return };
        let (tab, answer) = (&mut self.tabs[at], &result["result"]["value"]);
        tab.probe = None;
        let [width, height, ratio] = [1, 2, 3].map(|at| answer[at].as_f64().unwrap_or(0.0));
        if width > 0.0 && height > 0.0 {
            tab.extent = [width, height];
        }
        let size = Size::new((width * ratio).round() as u32, (height * ratio).round() as u32);
        let is_cast = self.cast.as_ref().is_some_and(|cast| cast.session == tab.session);
        // A frame knows its size better than the page does.
        let size = tab.shape.filter(|_| is_cast).map_or(size, |(size, _)| size);
        tab.shape = Some(
            framewire_codec::check_size(size).map_or((USUAL_SIZE, 100), |()| (size, (100.0 * ratio).round() as u32)),
        );
        let Some(is_hidden) = answer[0].as_bool() else { return };
        if !std::mem::replace(&mut tab.is_visible, !is_hidden) && !is_hidden {
            self.tabs[at..].rotate_left(1);
        }
    }

    fn active(&self) -> Option<usize> {
        let attached = || self.tabs.iter().enumerate().filter(|(_, tab)| !tab.session.is_empty());
        attached().rfind(|(_, tab)| tab.is_visible).or_else(|| attached().next_back()).map(|(at, _)| at)
    }

    /// Hands on the newest frame, lists the tab, and has its screencast run just while it is watched.
    pub(super) fn act(&mut self) -> Result<(), Error> {
        let is_early = self.deadline.is_some_and(|deadline| Instant::now() < deadline);
        if self.greeting.is_some() {
            let silent = || Error::new("The browser does not answer.", "Restart it; sharing then resumes by itself.");
            return if is_early { Ok(()) } else { Err(silent()) };
        }
        let is_awaited =
            |tab: &Tab| tab.session.is_empty() || tab.probe.is_some_and(|(_, since)| since.elapsed() < TIME_TO_PROBE);
        if is_early && (self.tabs.iter().any(is_awaited) || self.tabs.is_empty() && self.own_size.is_some()) {
            return Ok(());
        }
        self.deadline = None;
        let Some(active) = self.active().filter(|&at| !self.tabs[at].has_crashed) else {
            self.stop_cast();
            self.board.post_monitors(match self.active() {
                Some(_) => {
                    Err(Error::new("The browser's tab has crashed.", "Sharing resumes by itself once it is reloaded."))
                }
                None => Ok(Vec::new()),
            });
            return Ok(());
        };
        let (tab, feeds) = (&mut self.tabs[active], self.board.feeds(MONITOR));
        let (session, is_cast) =
            (tab.session.clone(), self.cast.as_ref().is_some_and(|cast| cast.session == tab.session));
        let frame = self.newest_frame.take().filter(|_| is_cast).and_then(|text| self.decoder.decode(&text));
        let (size, scale) = tab.shape.unwrap_or((USUAL_SIZE, 100));
        let is_resized = frame.is_some_and(|frame| frame.size() != size);
        let size = frame.map_or(size, |frame| tab.shape.insert((frame.size(), scale)).0);
        self.board.post_monitors(Ok(vec![Monitor { name: MONITOR.into(), x: 0, y: 0, size, scale, primary: true }]));
        frame.into_iter().for_each(|frame| feeds.iter().for_each(|feed| feed.push(frame, None)));

        let is_wished = feeds.iter().filter(|feed| feed.take_wish_for_frame()).count() > 0;
        let has_rested = self.cast.as_ref().is_some_and(|cast| cast.frames > 1 && cast.last_frame_at.elapsed() >= REST);
        if feeds.is_empty() {
            self.stop_cast();
        } else if !is_cast || is_wished || has_rested {
            self.stop_cast();
            let starting = Some(self.wire.call(&session, "Page.startScreencast", json!({ "format": "png" })));
            self.cast = Some(Cast { session, starting, frames: 0, last_frame_at: Instant::now() });
        }
        if !feeds.is_empty() && (!is_cast || is_resized) {
            self.probe();
        }
        Ok(())
    }

    fn stop_cast(&mut self) {
        self.cast.take().map(|cast| self.wire.call(&cast.session, "Page.stopScreencast", json!({})));
    }

    /// Closes the browser if it is ours.
    pub(super) fn leave(&mut self) {
        self.own_size.map(|_| self.wire.call("", "Browser.close", json!({})));
    }
}
