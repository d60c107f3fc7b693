//! Input arrives once, whatever the network does, and what was pasted does not stay.

use std::time::Duration;

use framewire_engine::{ControlRequest, Input};
use framewire_rig::{Relay, Share};

use super::{FormDesktop, key, page::Page, text};
use crate::support::{Browser, TestViewer};

pub(super) fn chord(modifier: &str, name: &str) -> [Input; 4] {
    [key(modifier, true), key(name, true), key(name, false), key(modifier, false)]
}

#[test]
fn a_tap_across_a_stall_is_one_character_and_a_held_key_repeats() {
    let desktop = FormDesktop::start();
    let relay = Relay::start(&[]);
    let share = Share::start(&desktop.server.display, &["--allow", "control", "--relay", &relay.node_link("desk")]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    holder.viewer.send_input(&[key("a", true)]);
    desktop.form.await_value("text", "a");
    relay.process.freeze(true);
    holder.viewer.send_input(&[key("a", false)]);
    // Longer than X11's delay before it repeats.
    holder.idle_for(Duration::from_millis(1500));
    relay.process.freeze(false);

    holder.apply(&[text("|")]);
    holder.viewer.send_input(&[key("b", true)]);
    let state = desktop.form.until(|state| state["text"].as_str().unwrap().ends_with("bbbb"));
    assert!(state["text"].as_str().unwrap().starts_with("a|b"), "{state}");
}

#[test]
fn input_that_is_sent_just_before_closing_or_giving_back_arrives() {
    let desktop = FormDesktop::start();
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let mut expected = String::new();
    for (transport, gives_back) in [("", false), ("&transport=websocket", false), ("", true)] {
        let mut holder = TestViewer::holding(&format!("{}{transport}", share.link_for("control")));
        for word in ["one ", "two ", "three "] {
            holder.viewer.send_input(&[text(word)]);
            expected += word;
        }
        if gives_back {
            holder.viewer.request_control(ControlRequest::GiveBack);
        }
        holder.close();
        desktop.form.await_value("text", expected.as_str());
        share.event("control_ended");
    }
}

#[test]
fn pasted_text_leaves_the_clipboard_with_its_holder() {
    let desktop = FormDesktop::start();
    let share = Share::start(&desktop.server.display, &["--allow", "control,paste"]);
    let mut person = TestViewer::holding(share.link_for("control"));
    person.apply(&[Input::Paste { text: "hunter2".into() }]);
    desktop.form.await_value("text", "hunter2");
    person.apply(&chord("Control", "v"));
    desktop.form.await_value("text", "hunter2hunter2");
    person.close();
    share.event("control_ended");

    let script = "import gi; gi.require_version('Gtk', '3.0'); from gi.repository import Gdk, Gtk
print([Gtk.Clipboard.get(each).wait_for_text() or '' for each in (Gdk.SELECTION_CLIPBOARD, Gdk.SELECTION_PRIMARY)])";
    TestViewer::holding(share.link_for("agent")).apply(&[text("|")]);
    assert_eq!(desktop.server.run(framewire_rig::Form::PYTHON, &["-c", script]), "['', '']\n");
}

#[test]
fn after_ctrl_c_the_page_pastes_the_desktops_clipboard_only_if_that_copied() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control,paste"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    // Nothing is selected, so this copies nothing, as in a terminal.
    page.tap("c", "KeyC", 2);
    page.paste("here");
    desktop.form.await_value("text", "here");

    page.tab.type_keys("!");
    page.tap("a", "KeyA", 2);
    page.tap("c", "KeyC", 2);
    page.tap_with_code("End", 35, 0);
    page.paste("here");
    desktop.form.await_value("text", "here!here!");
    page.paste("new");
    desktop.form.await_value("text", "here!here!new");
}
