//! A real browser and its tabs.

use base64::prelude::*;
use framewire_engine::{Picture, Size};
use framewire_rig::{BrowserDriver, Host, wait_for};
use serde_json::{Value, json};

use super::picture::from_png;

pub(crate) struct Browser(BrowserDriver);

impl Browser {
    pub(crate) fn start(name: &str) -> Self {
        Self::on(&Host::default(), name)
    }

    pub(crate) fn on(host: &Host, name: &str) -> Self {
        Self::with(host, &[name])
    }

    /// Chromium, as an agent runs it.
    pub(crate) fn with_devtools(port: u16) -> Self {
        Self::with(&Host::default(), &["chromium", &port.to_string()])
    }

    pub(crate) fn first_tab(&self) -> Tab<'_> {
        Tab { browser: self, id: json!(0) }
    }

    fn with(host: &Host, arguments: &[&str]) -> Self {
        Self(BrowserDriver::start(host, arguments))
    }

    fn ask(&self, command: Value) -> Value {
        self.0.ask(command)
    }

    pub(crate) fn open(&self, link: &str) -> Tab<'_> {
        self.open_sized(link, Size::new(1280, 800), 1.0)
    }

    /// `size` is in CSS pixels.
    pub(crate) fn open_sized(&self, link: &str, size: Size, pixel_ratio: f64) -> Tab<'_> {
        let viewport = json!({ "width": size.width, "height": size.height, "deviceScaleFactor": pixel_ratio });
        Tab { browser: self, id: self.ask(json!(["open", link, viewport])) }
    }
}

pub(crate) struct Tab<'a> {
    browser: &'a Browser,
    id: Value,
}

impl Tab<'_> {
    /// Sends a driver command that takes no arguments.
    pub(crate) fn tell(&self, command: &str) -> Value {
        self.browser.ask(json!([command, self.id]))
    }

    /// Returns once the new page has its element.
    pub(crate) fn reload(&self) {
        self.tell("reload");
    }

    /// Presses a key, named as on a US layout.
    pub(crate) fn press(&self, key: &str) {
        self.browser.ask(json!(["press", self.id, key]));
    }

    /// Clicks an element with the mouse. `count` is 2 for the second click of a double click.
    pub(crate) fn click(&self, id: &str, count: u32) {
        let centre = self.evaluate(&format!(
            "{{ const box = document.getElementById('{id}').getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        let event =
            |kind| json!({ "type": kind, "x": centre[0], "y": centre[1], "button": "left", "clickCount": count });
        self.devtools_at_once("Input.dispatchMouseEvent", ["mousePressed", "mouseReleased"].map(event));
    }

    pub(crate) fn type_keys(&self, text: &str) {
        self.browser.ask(json!(["type", self.id, text]));
    }

    pub(crate) fn devtools(&self, method: &str, params: Value) {
        self.devtools_at_once(method, [params]);
    }

    /// Sends the calls without waiting for a reply in between.
    pub(crate) fn devtools_at_once<const N: usize>(&self, method: &str, calls: [Value; N]) {
        self.browser.ask(json!(["devtools", self.id, method, calls[..]]));
    }

    #[track_caller]
    pub(crate) fn await_text(&self, id: &str, words: &str) {
        framewire_rig::wait_until(&format!("#{id} to say {words:?}"), || {
            self.text(id).replace('\u{a0}', " ").contains(words)
        });
    }

    pub(crate) fn evaluate(&self, script: &str) -> Value {
        self.browser.ask(json!(["evaluate", self.id, script]))
    }

    /// Waits until the element is in `phase`, and returns its state.
    #[track_caller]
    pub(crate) fn await_phase(&self, phase: &str) -> Value {
        let state = || self.evaluate("document.getElementById('view').state");
        wait_for(&format!("the page to be {phase}"), || Some(state()).filter(|state| state["phase"] == phase))
    }

    pub(crate) fn text(&self, id: &str) -> String {
        self.evaluate(&format!("document.getElementById('{id}').textContent")).as_str().unwrap().into()
    }

    pub(crate) fn canvas(&self) -> Picture {
        self.picture("canvas")
    }

    pub(crate) fn screenshot(&self) -> Picture {
        self.picture("screenshot")
    }

    pub(crate) fn exact(&self) -> Picture {
        self.evaluate("document.getElementById('view').fence()");
        self.canvas()
    }

    fn picture(&self, command: &str) -> Picture {
        from_png(&BASE64_STANDARD.decode(self.tell(command).as_str().unwrap()).unwrap())
    }
}
