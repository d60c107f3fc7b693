//! A real browser and its tabs.

use base64::prelude::*;
use framewire_engine::{Picture, Size};
use framewire_rig::{BrowserDriver, Host, SoundDevice, XServer, wait_for};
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

    pub(crate) fn with_sound(name: &str, device: &SoundDevice) -> Self {
        Self(BrowserDriver::with_environment(&Host::default(), &[name], &device.environment))
    }

    /// In a window, with the X server's clipboard.
    pub(crate) fn on_display(name: &str, server: &XServer) -> Self {
        let environment = [("DISPLAY".into(), server.display.clone())];
        Self(BrowserDriver::with_environment(&Host::default(), &[&format!("windowed-{name}")], &environment))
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
        Tab { browser: self, id: self.ask(json!(["open", link, viewport(size, pixel_ratio)])) }
    }
}

fn viewport(size: Size, pixel_ratio: f64) -> Value {
    json!({ "width": size.width, "height": size.height, "deviceScaleFactor": pixel_ratio })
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

    /// Holds the keys down in order, and releases them.
    pub(crate) fn chord(&self, keys: &[&str]) {
        self.browser.ask(json!(["chord", self.id, keys]));
    }

    /// `point` is a script that gives `[x, y]`. Unlike [`Self::click`], this also works in Firefox.
    pub(crate) fn double_click_at(&self, point: &str) {
        self.browser.ask(json!(["doubleClick", self.id, self.evaluate(point)]));
    }

    /// `element` is a script that gives it. This also works in Firefox.
    pub(crate) fn click_on(&self, element: &str) {
        self.await_true(&format!("({element})?.offsetWidth > 0"));
        let centre = format!(
            "{{ const box = ({element}).getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        );
        self.browser.ask(json!(["clickAt", self.id, self.evaluate(&centre)]));
    }

    /// Presses Tab until the element has the focus, and then Enter, or the space bar for a checkbox. `element` is a script
    /// that gives it.
    #[track_caller]
    pub(crate) fn activate_by_keyboard(&self, element: &str) {
        self.await_true(&format!("({element})?.offsetWidth > 0"));
        framewire_rig::wait_until(&format!("the focus to reach {element}"), || {
            if self.evaluate(&format!("document.activeElement === ({element})")) == true {
                return true;
            }
            // A desktop under control takes Tab itself.
            if self.evaluate("document.activeElement.state?.control.isMine") == true {
                self.chord(&["Control", "Alt", "Home"]);
            } else {
                self.press("Tab");
            }
            false
        });
        self.press(if self.evaluate("document.activeElement.type") == "checkbox" { "Space" } else { "Enter" });
    }

    pub(crate) fn move_mouse(&self, x: u32, y: u32) {
        self.browser.ask(json!(["moveMouse", self.id, [x, y]]));
    }

    /// Unlike [`Self::evaluate`], this does not count as a user's gesture. Only for Chromium.
    pub(crate) fn evaluate_without_gesture(&self, script: &str) -> Value {
        self.browser.ask(json!(["evaluateWithoutGesture", self.id, script]))
    }

    #[track_caller]
    pub(crate) fn assert_passes_axe(&self) {
        for scheme in ["dark", "light"] {
            let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.devtools("Emulation.setEmulatedMedia", features);
            assert_eq!(self.tell("axe"), json!([]), "{scheme}");
        }
    }

    /// Returns once the page has handled the new size.
    pub(crate) fn resize(&self, size: Size, pixel_ratio: f64) {
        self.browser.ask(json!(["resize", self.id, viewport(size, pixel_ratio)]));
        self.await_true(&format!("innerWidth === {} && devicePixelRatio === {pixel_ratio}", size.width));
        self.await_layout();
    }

    /// Waits for a whole frame, in which the page's observers react to a change.
    pub(crate) fn await_layout(&self) {
        self.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))");
    }

    #[track_caller]
    pub(crate) fn await_true(&self, condition: &str) {
        framewire_rig::wait_until(condition, || self.evaluate(condition) == true);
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
