//! The page on a phone, and the cursor's size.

use framewire_engine::Size;
use framewire_rig::{Form, Share, wait_until};
use serde_json::{Value, json};

use super::{
    FormDesktop,
    page::{FRAME, Page},
    terminal::share,
};
use crate::support::Browser;

const OVERLAY: &str = "view.shadowRoot.getElementById('pointer')";

fn point((x, y): (u32, u32)) -> Value {
    json!({ "x": x, "y": y })
}

impl Page<'_> {
    /// A touch screen adds the row of keys, which moves the picture a frame later.
    fn use_touch_screen(&self) {
        self.tab.devtools("Emulation.setTouchEmulationEnabled", json!({ "enabled": true, "maxTouchPoints": 2 }));
        self.tab.await_true("document.getElementById('key-row').offsetHeight > 0");
        self.tab.await_layout();
    }

    fn touch(&self, kind: &str, points: &[Value]) {
        self.tab.devtools("Input.dispatchTouchEvent", json!({ "type": kind, "touchPoints": points }));
    }

    /// Sends the steps together, so that a busy machine does not make a long press of them.
    fn swipe(&self, from: &[Value], to: &[Value]) {
        let steps = [("touchStart", from), ("touchMove", to), ("touchEnd", &[])];
        self.tab.devtools_at_once(
            "Input.dispatchTouchEvent",
            steps.map(|(kind, points)| json!({ "type": kind, "touchPoints": points })),
        );
    }

    fn touch_briefly(&self, points: &[Value]) {
        self.swipe(points, points);
    }

    fn press_on_row(&self, name: &str) {
        let button = format!(
            "[...document.querySelectorAll('#key-row button')].find((each) => (each.ariaLabel ?? each.textContent) === '{name}')"
        );
        self.tab.evaluate(&format!("{button}.id ||= 'key-{name}'"));
        self.tab.click(self.tab.evaluate(&format!("{button}.id")).as_str().unwrap(), 1);
    }
}

#[test]
fn fingers_tap_hold_drag_scroll_zoom_and_act_as_a_trackpad_and_a_phones_keys_type() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = share(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    let form = &desktop.form;
    page.use_touch_screen();
    page.tab.devtools("Input.insertText", json!({ "text": "phones" }));
    page.tab.devtools("Input.dispatchKeyEvent", json!({ "type": "rawKeyDown", "key": "Unidentified", "windowsVirtualKeyCode": 229, "commands": ["deleteBackward"] }));
    form.await_value("text", "phone");
    page.touch_briefly(&[page.place(Form::CHECKBOX)]);
    form.await_value("checked", true);
    page.touch("touchStart", &[page.place((Form::PAD.0 + 30, Form::PAD.1 + 40))]);
    form.await_value("pad", json!(["down 3 30,40", "up 3 30,40"]));
    page.touch("touchEnd", &[]);

    let swipe = |from: &[(u32, u32)], to: &[(u32, u32)]| {
        let [from, to] = [from, to].map(|fingers| fingers.iter().map(|&finger| page.place(finger)).collect::<Vec<_>>());
        page.swipe(&from, &to);
    };
    swipe(&Form::SLIDER[..1], &Form::SLIDER[1..]);
    form.await_value("slider", 100);
    swipe(&[(450, 300), (550, 300)], &[(450, 100), (550, 100)]);
    assert!(form.until(|state| state["scrolled"].as_u64() > Some(100))["selected"].as_u64() < Some(1));

    // At this width the picture has half its size. A pinch triples that, and two fingers then pan.
    let tab = &page.tab;
    tab.resize(Size::new(400, 800), 2.0);
    page.use_touch_screen();
    let frame = |side: &str| format!("Math.round({FRAME}.getBoundingClientRect().{side})");
    page.swipe(&[(160, 400), (240, 400)].map(point), &[(80, 400), (320, 400)].map(point));
    tab.await_true(&format!("{} === 1200 && {} === -400", frame("width"), frame("left")));
    page.swipe(&[(20, 400), (100, 400)].map(point), &[(300, 400), (380, 400)].map(point));
    tab.await_true(&format!("{} === 1200 && {} === -120", frame("width"), frame("left")));
    page.touch_briefly(&[page.place((Form::PAD.0 + 150, Form::PAD.1 + 10))]);
    let await_pad = |event: &str| form.until(|state| state["pad"].as_array().unwrap().last().unwrap() == event);
    await_pad("up 1 150,10");

    // The cursor moves by the finger's distance from where the tap left it, wherever the finger is.
    page.press_on_row("Trackpad mode");
    tab.await_true(&format!("!{OVERLAY}.hidden && Math.abs({OVERLAY}.getBoundingClientRect().left - 105) < 30"));
    page.swipe(&[point((20, 300))], &[point((351, 331))]);
    page.touch_briefly(&[(100, 500), (200, 500)].map(point));
    await_pad("up 3 370,30");
    tab.await_true(&format!("{} < -200", frame("left")));
    page.press_on_row("Trackpad mode");
    for id in ["more", "fit", "more"] {
        tab.click_on(id);
    }
    tab.await_true(&format!("{} === 400", frame("width")));
    page.tab.assert_passes_axe();

    page.touch_briefly(&[page.place(Form::TEXT)]);
    let type_on_phone = |text: &str| tab.devtools("Input.insertText", json!({ "text": text }));
    page.press_on_row("Left");
    page.press_on_row("Tab");
    form.await_value("text", "phon\te");
    page.press_on_row("Ctrl");
    type_on_phone("a");
    type_on_phone("all");
    form.await_value("text", "all");

    tab.click("switch", 1);
    tab.await_text("terminal", "# ");
    tab.click("terminal", 1);
    let await_log = |text: &str| {
        wait_until(text, || std::fs::read_to_string(share.state.path().join("log")).is_ok_and(|log| log == text));
    };
    tab.type_keys("echo $((6 * 7)) >>log\n");
    page.press_on_row("Up");
    tab.type_keys("\n");
    // While a command runs the terminal itself edits lines, and its Ctrl-U misses what was typed before.
    await_log("42\n42\n");
    tab.type_keys("not this");
    page.press_on_row("Ctrl");
    type_on_phone("u");
    tab.type_keys("echo done >>log\n");
    await_log("42\n42\ndone\n");
}

#[test]
fn the_cursor_is_scaled_like_the_picture_at_every_size_and_pixel_ratio() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;
    // CSS pixels per pixel of the remote cursor, from the browser's cursor or from the overlay.
    let shown = format!(
        r#"(async () => {{
            const [, src, density] = /url\("(.*)"\)(?: ([\d.]+)(?:x|dppx))?/.exec({FRAME}.style.cursor) ?? [];
            if (!src) return [{FRAME}.style.cursor, {OVERLAY}.getBoundingClientRect().height / {OVERLAY}.height];
            const image = Object.assign(new Image(), {{ src }});
            await image.decode();
            return [{OVERLAY}.hidden ? "native" : "both", image.height / (density ?? 1) / {OVERLAY}.height];
        }})()"#
    );
    for (width, ratio, scaling, scale) in
        [(1000, 1.0, "fit", 1.0), (600, 1.0, "fit", 0.75), (1000, 2.0, "actual", 0.5), (300, 3.0, "fit", 0.5)]
    {
        // A window's outer width differs from the inner one when the page is zoomed.
        for (zoom, kind) in [(1.0, "native"), (1.5, "none")] {
            tab.resize(Size::new(width, 800), ratio);
            tab.evaluate(&format!("outerWidth = innerWidth * {zoom}; {scaling}.click()"));
            page.mouse("mouseMoved", Form::TEXT, json!({}));
            wait_until(&format!("a cursor {kind:?} at {scale}, at {width} and {ratio}"), || {
                let shown = tab.evaluate(&shown);
                shown[0] == kind && (shown[1].as_f64().unwrap() - scale).abs() < 0.04
            });
        }
    }
}
