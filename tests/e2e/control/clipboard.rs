//! Copying and pasting between a viewer's clipboard and the desktop's.

use base64::prelude::*;
use framewire_engine::{
    Picture, Size, ViewerEvent,
    builtin::{CLIPBOARD, MAX_CLIPBOARD_LENGTH},
    code,
};
use framewire_rig::{ClipboardClient, Form, Share, Sway, XServer, wait_for, wait_until};
use serde_json::json;

use super::{FormDesktop, page::Page};
use crate::support::{Browser, NativeWindow, TestViewer, assert_same, audit_details, from_png, run, to_png};

const TEXT: &str = "UTF8_STRING";
const FLAGS: [&str; 2] = ["--allow", "control,clipboard"];
const OFFER: &str = "view.shadowRoot.getElementById('copy-offer')";

/// Noise, so that its PNG takes many messages.
fn noise(seed: u64) -> (Picture, String) {
    let mut picture = Picture::new(Size::new(400, 300));
    let mut rng = fastrand::Rng::with_seed(seed);
    for pixel in picture.rows_mut(picture.size().rect()).flatten() {
        *pixel = rng.u32(..1 << 24);
    }
    let png = BASE64_STANDARD.encode(to_png(picture.view()));
    (picture, png)
}

#[track_caller]
fn await_image(expected: &Picture, mut png: impl FnMut() -> String) {
    let found = wait_for("an image", || Some(png()).filter(|png| !png.is_empty()));
    assert_same(&from_png(&BASE64_STANDARD.decode(found).unwrap()), expected);
}

fn copies_and_pastes(name: &str) {
    let desktop = FormDesktop::start();
    let program = ClipboardClient::start(&desktop.server);
    program.copy(json!({ TEXT: "from before" }));
    let share = Share::start(&desktop.server.display, &FLAGS);
    let viewer_display = XServer::start(Size::new(1280, 720));
    let local = ClipboardClient::start(&viewer_display);
    let browser = Browser::on_display(name, &viewer_display);
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;

    tab.type_keys("one ");
    for key in ["a", "c"] {
        tab.chord(&["Control", key]);
    }
    wait_until("the copy", || local.paste(TEXT) == "one ");
    tab.press("End");
    tab.chord(&["Control", "v"]);
    desktop.form.await_value("text", "one one ");

    // What is typed next must not overtake the paste.
    let long = "two ".repeat(20_000);
    local.copy(json!({ TEXT: "twö ", "text/html": format!("<meta charset='utf-8'><b>twö</b>{long}") }));
    tab.chord(&["Control", "v"]);
    tab.type_keys("three");
    desktop.form.await_value("text", "one one twö three");
    assert!(program.paste("text/html").contains("<b>twö</b>two two"));

    let (picture, png) = noise(1);
    local.copy(json!({ "image/png": png }));
    tab.chord(&["Control", "v"]);
    await_image(&picture, || program.paste("image/png"));

    let (picture, png) = noise(2);
    tab.press("!");
    program.copy(json!({ TEXT: "four", "text/html": "<i>four</i>", "image/png": png }));
    wait_until("the copy", || local.paste(TEXT) == "four");
    assert!(local.paste("text/html").contains("<i>four</i>"));
    await_image(&picture, || local.paste("image/png"));

    // A secret stays on the desktop, and can be pasted there, also after a visit to another window.
    program.copy(json!({ TEXT: "secret", "x-kde-passwordManagerHint": "secret" }));
    tab.await_text("toast-message", "secret");
    tab.evaluate("dispatchEvent(new Event('focus'))");
    tab.chord(&["Control", "v"]);
    desktop.form.await_value("text", "one one twö three!secret");
    assert_eq!(local.paste(TEXT), "four");

    tab.press("?");
    program.copy(json!({ "image/png": noise(3).1 }));
    wait_until("the image", || local.paste(TEXT).is_empty());
    local.copy(json!({ TEXT: "five" }));
    tab.chord(&["Control", "v"]);
    desktop.form.await_value("text", "one one twö three!secret?five");

    let audit = audit_details(&share.state, &["copy", "paste"]);
    assert!(audit.len() == 5 && audit[0].contains("4 bytes of text") && !audit.concat().contains("four"), "{audit:?}");
}

#[test]
fn chromium_copies_and_pastes_text_html_and_images() {
    copies_and_pastes("chromium");
}

#[test]
fn firefox_copies_and_pastes_text_html_and_images() {
    copies_and_pastes("firefox");
}

#[test]
fn only_the_holder_gets_a_copy_and_a_button_stands_in_where_the_browser_refuses() {
    let desktop = FormDesktop::start();
    let program = ClipboardClient::start(&desktop.server);
    let share = Share::start(&desktop.server.display, &FLAGS);
    let mut watcher = TestViewer::ready(&share.link);
    watcher.viewer.subscribe(CLIPBOARD);
    let refusal = watcher.until(|_, event| matches!(event, ViewerEvent::Refused(_)));
    assert!(matches!(refusal, ViewerEvent::Refused(problem) if problem.code() == code::NOT_ALLOWED));

    let browser = Browser::start("chromium");
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;
    page.escape_twice();
    share.event("control_ended");
    program.copy(json!({ TEXT: "between two holds" }));
    tab.await_text("holder", "Nobody");
    page.take();
    tab.type_keys("a");
    desktop.form.await_value("text", "a");
    let permission = |setting| json!({ "permission": { "name": "clipboard-write" }, "setting": setting });
    tab.devtools("Browser.setPermission", permission("denied"));
    program.copy(json!({ TEXT: "offered" }));
    tab.await_true(&format!("!{OFFER}.hidden"));
    tab.assert_passes_axe();
    tab.devtools("Browser.setPermission", permission("granted"));
    tab.chord(&["Control", "Alt", "Home"]);
    tab.press("Enter");
    tab.await_true(&format!("{OFFER}.hidden"));
    tab.devtools("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite"] }));
    assert_eq!(tab.evaluate("navigator.clipboard.readText()"), "offered");
    assert_eq!(audit_details(&share.state, &["copy"]).len(), 1);
}

#[test]
fn the_window_copies_and_pastes() {
    let desktop = FormDesktop::start();
    let remote = ClipboardClient::start(&desktop.server);
    let share = Share::start(&desktop.server.display, &FLAGS);
    let window = NativeWindow::open(share.link_for("control"), &[]);
    let local = ClipboardClient::start(&window.server);
    window.take_control();
    local.copy(json!({ TEXT: "öne ", "text/html": "<b>öne</b>" }));
    window.xdotool("key ctrl+v t w o");
    desktop.form.await_value("text", "öne two");
    assert_eq!(remote.paste("text/html"), "<b>öne</b>");
    window.xdotool("key ctrl+a ctrl+c");
    wait_until("the copy", || local.paste(TEXT) == "öne two");
    window.xdotool("key End ctrl+v");
    desktop.form.await_value("text", "öne twoöne two");

    let (picture, png) = noise(1);
    remote.copy(json!({ "image/png": png }));
    await_image(&picture, || local.paste("image/png"));
    remote.copy(json!({ TEXT: "text again" }));
    wait_until("the copy", || local.paste(TEXT) == "text again");
    let (picture, png) = noise(2);
    local.copy(json!({ "image/png": png }));
    window.xdotool("key ctrl+v");
    await_image(&picture, || remote.paste("image/png"));
}

/// 50 MB of zeros at one bit a pixel, which are 1.6 GB of RGBA.
fn huge_blank_png() -> String {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 20_000, 20_000);
    encoder.set_depth(png::BitDepth::One);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header().unwrap().write_image_data(&vec![0; 20_000 * 20_000 / 8]).unwrap();
    BASE64_STANDARD.encode(bytes)
}

#[test]
fn an_entry_at_the_limit_arrives_and_a_larger_one_is_refused_by_name() {
    let desktop = FormDesktop::start();
    let remote = ClipboardClient::start(&desktop.server);
    let share = Share::start(&desktop.server.display, &FLAGS);
    let window = NativeWindow::open(share.link_for("control"), &[]);
    let local = ClipboardClient::start(&window.server);
    window.take_control();
    window.xdotool("key a");
    // A release that waited behind the large entries would let the key repeat.
    desktop.form.until(|form| form["text"] == "a" && form["down"] == json!([]));
    let await_refusal = |words| wait_until(words, || window.process.stderr().contains(words));

    let longest = "x".repeat(MAX_CLIPBOARD_LENGTH);
    remote.copy(json!({ TEXT: longest }));
    wait_until("the copy", || local.paste(TEXT) == longest);
    remote.copy(json!({ TEXT: longest.repeat(10) }));
    await_refusal("What was copied has more than 8 MiB.");
    remote.copy(json!({ "image/png": huge_blank_png() }));
    await_refusal("20000x20000 has more than 67 million pixels");
    assert!(local.paste(TEXT) == longest);

    local.copy(json!({ TEXT: longest + "y" }));
    window.xdotool("key ctrl+v");
    await_refusal("At most 8 MiB are pasted at once.");
    window.xdotool("key b");
    desktop.form.await_value("text", "ab");
    let peaks = [&share.process, &window.process].map(|process| process.peak_memory() >> 20);
    assert!(peaks.iter().all(|&megabytes| megabytes < 300), "{peaks:?}");
}

#[test]
fn sway_copies_and_pastes_and_takes_relative_motion() {
    let sway = Sway::start(&[(Size::new(800, 600), "")]);
    let share = sway.share(&FLAGS);
    let form = Form::open(sway.home.command(Form::PYTHON), Size::new(800, 600).rect());
    let window = NativeWindow::open(share.link_for("control"), &[]);
    let local = ClipboardClient::start(&window.server);
    window.take_control();
    window.on_window("mousemove --window %1 200 100 click 1");
    local.copy(json!({ TEXT: "öne ", "text/html": "<b>öne</b>" }));
    window.xdotool("key ctrl+v t w o");
    form.await_value("text", "öne two");
    assert_eq!(run(sway.home.command("wl-paste").args(["--no-newline", "--type", "text/html"])), "<b>öne</b>");
    window.xdotool("key ctrl+a ctrl+c");
    wait_until("the copy", || local.paste(TEXT) == "öne two");

    window.xdotool("key ctrl+alt+Home l End period");
    form.await_value("text", "öne two.");
    window.xdotool("mousemove_relative -- -150 200 click 1");
    form.await_value("pad", json!(["down 1 50,40", "up 1 50,40"]));
}
