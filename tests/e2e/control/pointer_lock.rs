//! A locked pointer, whose movement goes to the desktop.

use framewire_rig::{Form, Share, wait_until};
use serde_json::json;

use super::{FormDesktop, page::Page};
use crate::support::{Browser, NativeWindow};

#[test]
fn the_page_and_the_window_send_relative_motion_and_click_where_the_desktops_pointer_is() {
    let desktop = FormDesktop::start();
    let server = &desktop.server;
    let share = Share::start(&server.display, &["--allow", "control"]);
    let browser = Browser::start("chromium");
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;
    tab.click_on("lock");
    tab.await_true("document.pointerLockElement === view");
    tab.move_mouse(500, 400);
    tab.type_keys("a");
    desktop.form.await_value("text", "a");
    // As a game does, the desktop puts the pointer back.
    let (left, top) = (Form::PAD.0 as i16, Form::PAD.1 as i16);
    server.move_pointer(left + 50, top + 50);
    tab.move_mouse(530, 390);
    wait_until("the motion", || server.pointer() == (left + 80, top + 40));
    let click = |kind, buttons| json!({ "type": kind, "x": 530, "y": 390, "button": "left", "buttons": buttons, "clickCount": 1 });
    tab.devtools_at_once("Input.dispatchMouseEvent", [click("mousePressed", 1), click("mouseReleased", 0)]);
    desktop.form.await_value("pad", json!(["down 1 80,40", "up 1 80,40"]));
    for is_locked in [false, true] {
        tab.chord(&["Control", "Alt", "End"]);
        tab.await_true(&format!("Boolean(document.pointerLockElement) === {is_locked}"));
    }
    tab.evaluate("view.requestControl('give-back')");
    tab.await_true("!document.pointerLockElement && lock.hidden");

    let window = NativeWindow::open(share.link_for("control"), &[]);
    window.take_control();
    window.xdotool("key ctrl+alt+Home l b");
    desktop.form.await_value("text", "ab");
    server.move_pointer(100, 100);
    window.xdotool("mousemove_relative -- 7 -9 mousemove_relative -- 7 -9");
    wait_until("the motion", || server.pointer() != (100, 100));
    window.xdotool("key d");
    desktop.form.await_value("text", "abd");
    assert_eq!(server.pointer(), (114, 82));
    window.xdotool("key Escape c");
    desktop.form.await_value("text", "abdc");
    window.on_window("mousemove --window %1 300 200");
    wait_until("the position", || server.pointer() == (300, 200));
}
