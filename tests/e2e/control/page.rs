//! The page, driven by keyboard, mouse and touch events as the browser itself reports them.

use framewire_engine::{ControlRequest, Size};
use framewire_rig::{Form, Share, wait_until};
use serde_json::{Value, json};

use super::FormDesktop;
use crate::support::{Browser, Tab, TestViewer};

/// What `Page::type_greeting` types.
pub(super) const GREETING: &str = "Hello, Wörld! 東京 éê日本語";
pub(super) const FRAME: &str = "view.shadowRoot.getElementById('frame')";

pub(super) struct Page<'a> {
    pub(super) tab: Tab<'a>,
}

impl<'a> Page<'a> {
    pub(super) fn open(browser: &'a Browser, link: &str) -> Self {
        let tab = browser.open_sized(link, Size::new(1600, 800), 1.0);
        tab.await_text("holder", "control");
        Self { tab }
    }

    pub(super) fn take_over(browser: &'a Browser, link: &str) -> Self {
        let page = Self::open(browser, link);
        page.tab.await_phase("live");
        page.take();
        page
    }

    pub(super) fn take(&self) {
        self.tab.press("t");
        self.tab.await_text("holder", "You have control");
    }

    /// Sends both presses together, so that they count as a double press however busy the machine is.
    pub(super) fn escape_twice(&self) {
        let event = |kind| json!({ "type": kind, "key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27 });
        self.tab.devtools_at_once("Input.dispatchKeyEvent", ["rawKeyDown", "keyUp", "rawKeyDown", "keyUp"].map(event));
    }

    pub(super) fn key(&self, key: &str, code: &str, modifiers: u32, is_down: bool) {
        let text =
            Some(key).filter(|key| is_down && key.chars().count() == 1 && modifiers & 2 == 0).unwrap_or_default();
        let kind = if is_down { "keyDown" } else { "keyUp" };
        self.tab.devtools(
            "Input.dispatchKeyEvent",
            json!({ "type": kind, "key": key, "code": code, "text": text, "modifiers": modifiers }),
        );
    }

    pub(super) fn tap(&self, key: &str, code: &str, modifiers: u32) {
        for is_down in [true, false] {
            self.key(key, code, modifiers, is_down);
        }
    }

    pub(super) fn tap_with_code(&self, key: &str, virtual_key: u32, modifiers: u32) {
        let event = |kind| json!({ "type": kind, "key": key, "code": key, "windowsVirtualKeyCode": virtual_key, "modifiers": modifiers });
        self.tab.devtools_at_once("Input.dispatchKeyEvent", ["rawKeyDown", "keyUp"].map(event));
    }

    fn compose(&self, steps: &[&str], commit: &str) {
        for step in steps {
            self.tab.devtools(
                "Input.dispatchKeyEvent",
                json!({ "type": "rawKeyDown", "key": "Process", "code": "KeyN", "windowsVirtualKeyCode": 229 }),
            );
            self.tab
                .devtools("Input.imeSetComposition", json!({ "text": step, "selectionStart": 1, "selectionEnd": 1 }));
            self.key("n", "KeyN", 0, false);
        }
        self.tab.devtools("Input.insertText", json!({ "text": commit }));
    }

    /// Types on a German keyboard, with a dead key as Linux and as Windows report one, and an input method.
    pub(super) fn type_greeting(&self) {
        self.key("Shift", "ShiftLeft", 8, true);
        self.key("H", "KeyH", 8, true);
        self.key("Shift", "ShiftLeft", 0, false);
        self.key("h", "KeyH", 0, false);
        self.tab.type_keys("ello, W");
        self.tap("ö", "Semicolon", 0);
        self.tab.type_keys("rld! 東京 ");
        self.tap("Dead", "Equal", 0);
        self.compose(&["´"], "é");
        self.tap("Dead", "Backquote", 0);
        self.tap("ê", "KeyE", 0);
        self.compose(&["n", "に", "にほんご"], "日本語");
    }

    pub(super) fn paste(&self, text: &str) {
        self.tab.devtools("Browser.grantPermissions", json!({ "permissions": ["clipboardSanitizedWrite"] }));
        self.tab.evaluate(&format!("navigator.clipboard.writeText({})", json!(text)));
        let chord =
            json!({ "type": "rawKeyDown", "key": "v", "code": "KeyV", "windowsVirtualKeyCode": 86, "modifiers": 2 });
        self.tab.devtools("Input.dispatchKeyEvent", chord);
        self.key("Control", "ControlLeft", 0, false);
    }

    /// The page coordinates of a pixel of the last monitor.
    pub(super) fn place(&self, (x, y): (u32, u32)) -> Value {
        self.tab.evaluate(&format!(
            "{{ const box = {FRAME}.getBoundingClientRect(), whole = view.state.monitor, own = view.state.panes.at(-1).monitor;
               ({{ x: box.left + (own.x - whole.x + {x}.5) * box.width / whole.width,
                  y: box.top + (own.y - whole.y + {y}.5) * box.height / whole.height }}) }}"
        ))
    }

    pub(super) fn mouse(&self, kind: &str, at: (u32, u32), mut more: Value) {
        let place = self.place(at);
        more["type"] = kind.into();
        more["x"] = place["x"].clone();
        more["y"] = place["y"].clone();
        self.tab.devtools("Input.dispatchMouseEvent", more);
    }

    pub(super) fn drag(&self, from: (u32, u32), to: (u32, u32)) {
        let held = json!({ "button": "left", "buttons": 1, "clickCount": 1 });
        self.mouse("mouseMoved", from, json!({}));
        self.mouse("mousePressed", from, held.clone());
        for at in [(from.0.midpoint(to.0), from.1), to] {
            self.mouse("mouseMoved", at, held.clone());
        }
        self.mouse("mouseReleased", to, json!({ "button": "left", "clickCount": 1 }));
    }

    pub(super) fn click(&self, at: (u32, u32)) {
        self.drag(at, at);
    }
}

#[test]
fn the_page_is_usable_by_keyboard_alone_and_passes_axe() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control,terminal"]);
    let page = Page::open(&browser, share.link_for("control"));
    let link = share.link_for("control");
    let tab = &page.tab;
    let layout = || page.tab.evaluate("panes.dataset.layout");
    tab.await_phase("live");
    assert_eq!(tab.evaluate("[panes.dataset.layout, view.offsetWidth]"), json!(["desktop", 1600]));
    tab.press("c");
    wait_until("the terminal", || tab.evaluate("view.hasAttribute('terminal')") == true);
    page.tab.assert_passes_axe();
    let stops = [(); 12].map(|()| {
        tab.press("Tab");
        tab.evaluate("document.activeElement.id || document.activeElement.tagName").as_str().unwrap().to_owned()
    });
    assert_eq!(stops.join(" "), "take switch preset fit actual refresh details help fullscreen divider TEXTAREA BODY");
    tab.evaluate("divider.focus()");
    tab.press("ArrowLeft");
    assert_eq!(tab.evaluate("view.offsetWidth"), 880);
    for next in ["terminal", "desktop", "both"] {
        tab.press("c");
        wait_until(next, || layout() == next);
    }
    tab.press("?");
    wait_until("the list", || tab.evaluate("shortcuts.open") == true);
    page.tab.assert_passes_axe();
    tab.press("Escape");

    page.take();
    let centre = tab.evaluate("{ const { x, y } = refresh.getBoundingClientRect(); [x + 9, y + 9] }");
    let click = |kind| json!({ "type": kind, "x": centre[0], "y": centre[1], "button": "left", "clickCount": 1 });
    tab.devtools_at_once("Input.dispatchMouseEvent", ["mousePressed", "mouseReleased"].map(click));
    tab.type_keys("tc?");
    tab.press("Tab");
    desktop.form.await_value("text", "tc?\t");
    tab.press("Escape");
    desktop.form.await_value("down", json!([9]));
    let mut other = TestViewer::ready(&format!("{link}&name=%3Cimg%20src%3Dx%3E"));
    other.viewer.request_control(ControlRequest::Ask);
    tab.await_text("asked-text", "<img src=x> (guest");
    page.tab.assert_passes_axe();
    tab.await_true("/^● <img src=x> .* asks for control – /.test(document.title)");
    tab.chord(&["Control", "Alt", "Home"]);
    for key in ["Tab", "Tab", "Space"] {
        tab.press(key);
    }
    other.await_answer().unwrap_err();
    tab.await_true("!document.title.includes('asks') && document.activeElement === view");
    tab.chord(&["Control", "Alt", "Home"]);
    tab.press("Tab");
    assert_eq!(tab.evaluate("document.activeElement.id"), "take");
    for key in ["Tab", "Tab", "ArrowDown", "ArrowUp"] {
        tab.press(key);
    }
    assert_eq!(tab.evaluate("[document.activeElement.id, preset.value]"), json!(["preset", "auto"]));
    tab.evaluate("fullscreen.focus()");
    for key in ["Tab", "Tab", "Tab"] {
        tab.press(key);
    }
    assert_eq!(tab.evaluate("document.activeElement.id"), "new-terminal");
    tab.chord(&["Control", "Alt", "Home"]);
    tab.type_keys("!");
    desktop.form.await_value("text", "tc?\t!");
    other.viewer.request_control(ControlRequest::Ask);
    tab.await_text("asked-text", "asks for control");
    page.escape_twice();
    other.await_answer().unwrap();
    tab.await_text("holder", "<img src=x> (guest");
    assert_eq!(
        tab.evaluate("[document.activeElement.id, holder.role, holder.children.length]"),
        json!(["holder", "status", 0])
    );
    tab.press("Tab");
    tab.press("Enter");
    other.until(|viewer, _| viewer.control().askers.len() == 1);
    other.viewer.request_control(ControlRequest::Decline(other.viewer.control().askers[0].id));
    tab.await_text("toast-message", "is keeping control");
    page.tab.assert_passes_axe();
    other.viewer.request_control(ControlRequest::GiveBack);
    tab.await_text("holder", "Nobody");
    assert_eq!(tab.evaluate("toast.hidden"), true);
}

#[test]
fn the_countdown_keeps_control_and_a_frozen_browsers_keys_are_let_go() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control", "--control-idle", "10s"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    page.mouse("mouseMoved", Form::TEXT, json!({}));
    page.tab.await_true(&format!("{FRAME}.style.cursor !== ''"));
    page.key("Shift", "ShiftLeft", 8, true);
    page.tab.await_text("keep", "Keep control");
    assert_eq!((page.tab.evaluate("keep.click(), countdown.hidden"), desktop.server.held()), (json!(false), 1));
    wait_until("the countdown to go", || page.tab.evaluate("countdown.hidden") == true);
    page.tab.evaluate("window.dispatchEvent(new Event('blur'))");
    wait_until("Shift to be let go", || desktop.server.held() == 0);

    page.key("Shift", "ShiftLeft", 8, true);
    wait_until("Shift", || desktop.server.held() == 1);
    page.tab.evaluate("setTimeout(() => { for (const end = Date.now() + 5000; Date.now() < end; ); })");
    wait_until("Shift to be let go", || desktop.server.held() == 0);
    page.tab.await_text("toast-message", "did nothing");
    page.tab.devtools("Input.dispatchMouseEvent", json!({ "type": "mouseMoved", "x": 0, "y": 0 }));
    assert_eq!(page.tab.evaluate(&format!("{FRAME}.style.cursor")), "");
    page.take();
    assert_eq!(page.tab.evaluate("toast.hidden"), true);
}

#[test]
fn on_android_a_word_shows_while_it_is_composed_and_can_be_corrected_and_deleted() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("android-chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    for word in ["t", "te", "teh"] {
        let end = word.len();
        page.tab
            .devtools("Input.imeSetComposition", json!({ "text": word, "selectionStart": end, "selectionEnd": end }));
        desktop.form.await_value("text", word);
    }
    page.tab.devtools("Input.insertText", json!({ "text": "the " }));
    page.compose(&["w", "wo"], "word");
    desktop.form.await_value("text", "the word");
    let delete = json!({ "type": "rawKeyDown", "key": "Unidentified", "windowsVirtualKeyCode": 229, "commands": ["deleteWordBackward"] });
    page.tab.devtools("Input.dispatchKeyEvent", delete);
    desktop.form.await_value("text", "the ");

    // After a tap, a correction of the earlier word must delete nothing.
    page.tab.devtools("Input.imeSetComposition", json!({ "text": "edn", "selectionStart": 3, "selectionEnd": 3 }));
    desktop.form.await_value("text", "the edn");
    page.click(Form::TEXT);
    page.tab.devtools("Input.insertText", json!({ "text": "!" }));
    desktop.form.await_value("text", "the edn!");
}
