//! The desktop's own input settings do not change what a remote user meant.

use framewire_engine::{Button, Input};
use framewire_rig::{Form, Share, XServer, wait_until};
use serde_json::json;

use super::{FormDesktop, SIZE, key, text, typing::chord};
use crate::support::TestViewer;

fn tap(key: &str, code: &str) -> [Input; 2] {
    [true, false].map(|is_down| Input::Key { key: key.into(), code: code.into(), is_down })
}

#[test]
fn a_chord_with_a_cyrillic_letter_works_after_that_letter_was_typed() {
    let desktop = FormDesktop::start();
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    holder.apply(&tap("ф", "KeyA"));
    desktop.form.await_value("text", "ф");
    holder.apply(&[&[key("Control", true)][..], &tap("ф", "KeyA"), &[key("Control", false), text("all")]].concat());
    desktop.form.await_value("text", "all");
}

#[test]
fn keypad_keys_arrive_as_themselves_whatever_the_desktops_num_lock() {
    let server = XServer::start(SIZE);
    let events = server.launch("stdbuf", &["-oL", "xev", "-geometry", "800x500", "-event", "keyboard"]);
    server.run("xdotool", &["search", "--sync", "--onlyvisible", "--name", "Event Tester", "mousemove", "100", "100"]);
    let share = Share::start(&server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    let keys = [
        ("Enter", "NumpadEnter", "KP_Enter"),
        ("End", "Numpad1", "KP_End"),
        ("1", "Numpad1", "KP_1"),
        ("+", "NumpadAdd", "KP_Add"),
        ("ArrowUp", "Numpad8", "KP_Up"),
        (".", "NumpadDecimal", "KP_Decimal"),
        ("1", "Digit1", "1"),
    ];
    for (meaning, place, keysym) in keys {
        holder.apply(&tap(meaning, place));
        for _ in ["press", "release"] {
            let line = std::iter::repeat_with(|| events.line()).find(|line| line.contains("keysym")).unwrap();
            assert!(line.contains(&format!(", {keysym})")), "{keysym}: {line}");
        }
    }
    holder.close();
    wait_until("Num Lock to be as it was", || server.run("xset", &["q"]).contains("Num Lock:    off"));
}

#[test]
fn a_left_handed_desktop_with_accessibility_filters_takes_input_as_it_was_meant() {
    let desktop = FormDesktop::start();
    let server = &desktop.server;
    let share = Share::start(&server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    holder.apply(&[text("a")]);
    desktop.form.await_value("text", "a");
    server.run("xmodmap", &["-e", "pointer = 3 2 1 5 4"]);
    server.run("xkbset", &["slowkeys", "2000", "bouncekeys", "2000", "sticky", "-twokey", "mousekeys"]);
    let settings = server.run("xkbset", &["q"]);

    holder.apply(&[&tap("Shift", "ShiftLeft")[..], &[text("ll")], &tap("2", "Numpad2"), &chord("Shift", "B")].concat());
    desktop.form.await_value("text", "all2B");
    let at = |(x, y)| Input::Move { monitor: 0, x, y };
    let click = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
    holder.apply(&[&[at((Form::PAD.0 + 5, Form::PAD.1 + 5))][..], &click].concat());
    desktop.form.await_value("pad", json!(["down 1 5,5", "up 1 5,5"]));
    holder.apply(&[at((Form::LIST.0 + 5, Form::LIST.1 + 5)), Input::Scroll { right: 0, down: 120 }]);
    desktop.form.until(|state| state["scrolled"].as_u64() > Some(0));
    holder.close();
    wait_until("the settings to be as they were", || server.run("xkbset", &["q"]) == settings);
}

#[test]
fn a_held_key_repeats_where_the_desktop_has_repetition_off() {
    let desktop = FormDesktop::start();
    desktop.server.run("xset", &["r", "off"]);
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    holder.apply(&[key("a", true), key("a", true), key("a", true), key("a", false)]);
    desktop.form.await_value("text", "aaa");
}
