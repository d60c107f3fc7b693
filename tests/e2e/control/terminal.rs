//! The shell beside the desktop.

use framewire_engine::{Input, Picture, Size, ViewerEvent, code};
use framewire_rig::{LinkConditions, Shaper, Share, XServer, binary, is_running, wait_for, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{SIZE, page::Page, text};
use crate::support::{Browser, TestViewer};

/// Starts a share whose terminal runs a plain shell in an empty home folder.
pub(super) fn share(display: &str, arguments: &[&str]) -> Share {
    let mut command = std::process::Command::new(binary("framewire"));
    let state = TempDir::new().unwrap();
    command.env("SHELL", "/bin/bash").env("HOME", state.path()).current_dir(&state);
    Share::with(command, state, display, &[&["--allow", "terminal"], arguments].concat())
}

fn keys(text: &str) -> [Input; 1] {
    [Input::TerminalKeys { bytes: text.to_owned().into() }]
}

/// Reads the terminal until its latest output holds `words`.
#[track_caller]
fn read_until(client: &mut TestViewer, words: &str) {
    let mut tail = Vec::new();
    client.until(|_, event| {
        let ViewerEvent::Terminal(output) = event else { return false };
        tail.drain(..tail.len().saturating_sub(100));
        tail.extend_from_slice(&output.data);
        String::from_utf8_lossy(&tail).contains(words)
    });
}

#[test]
fn the_terminal_outlives_the_page_resizes_and_restores_vim_on_attach() {
    let mut share = share("", &["--source", "none"]);
    let browser = Browser::start("chromium");
    let page = Page::open(&browser, share.link_for("control"));
    page.tab.await_text("terminal", "# ");
    page.tab.await_text("status", "The terminal of");
    page.tab.assert_passes_axe();
    page.take();
    let wrote = |name: &str| {
        wait_for(name, || {
            std::fs::read_to_string(share.state.path().join(name)).ok().filter(|text| text.ends_with('\n'))
        })
    };
    page.tab.type_keys("stty size >wide; seq -f 'line %g.' 200; vim.tiny -N notes\n");
    page.tab.await_text("terminal", "[New");
    page.tab.type_keys("iWörld 東京");
    page.tab.press("Escape");
    page.tab.type_keys("onext");
    page.tab.await_text("terminal", "next");
    page.tab.tell("close");

    let page = Page::open(&browser, share.link_for("control"));
    page.tab.await_text("terminal", "Wörld 東京");
    page.tab.evaluate("terminal.querySelector('textarea').focus()");
    page.tab.type_keys("zzz");
    page.tab.press("Escape");
    page.take();
    assert_eq!(share.event("control_ended")["reason"], "handed-over");
    page.tab.devtools(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 700, "height": 500, "deviceScaleFactor": 1, "mobile": false }),
    );
    let rows = || page.tab.evaluate("terminal.querySelector('.xterm-rows').children.length").as_u64().unwrap();
    wait_until("fewer rows", || rows() < 30);
    page.tab.press("Escape");
    page.tab.type_keys(":wq\n");
    assert_eq!(wrote("notes"), "Wörld 東京\nnext\n");
    page.tab.await_text("terminal", "line 200.");
    page.tab.type_keys("stty size >narrow\n");
    assert!(wrote("narrow").starts_with(&format!("{} ", rows())) && wrote("wide") != wrote("narrow"));
    for _ in 0..15 {
        page.tap_with_code("PageUp", 33, 8);
    }
    page.tab.await_text("terminal", "line 1.");

    page.tab.type_keys("exit\n");
    page.tab.await_text("terminal", "The shell has ended");
    page.tab.type_keys(" echo again >again\ntouch half-typed");
    assert_eq!(wrote("again"), "again\n");
    page.tab.await_text("terminal", "half-typed");
    page.escape_twice();
    assert_eq!(share.event("control_ended")["reason"], "given-back");
    let shells = share.process.descendants();
    assert!(share.process.interrupt().success());
    wait_until("the shell to end", || !shells.iter().any(|&pid| is_running(pid)));
    assert!(!share.state.path().join("half-typed").exists());
}

#[test]
fn the_terminal_copies_and_pastes_and_keeps_long_lines_through_narrowing_and_a_reload() {
    for name in ["chromium", "firefox"] {
        let share = share("", &["--source", "none"]);
        let browser = Browser::start(name);
        let page = Page::open(&browser, share.link_for("control"));
        let tab = &page.tab;
        tab.await_text("terminal", "# ");
        page.take();
        tab.type_keys("clear; echo w$((6 * 7))rd; seq -s - 100 130; sleep 999\n");
        tab.await_text("terminal", "129-130");
        tab.double_click_at(
            "{ const { x, y } = terminal.querySelector('.xterm-rows').getBoundingClientRect(); [x + 9, y + 6] }",
        );
        // The first copies, and the second interrupts.
        for _ in 0..2 {
            tab.chord(&["Control", "c"]);
        }
        tab.await_text("terminal", "^C");
        assert_eq!(tab.text("terminal").matches("^C").count(), 1, "{name}");
        tab.type_keys("touch ");
        tab.chord(&["Control", "v"]);
        tab.await_text("terminal", "touch w42rd");

        tab.resize(Size::new(500, 800), 1.0);
        tab.await_true("terminal.querySelector('.xterm-screen').offsetWidth < 500");
        tab.reload();
        let numbers: Vec<_> = (100..=130).map(|number| number.to_string()).collect();
        tab.await_text("terminal", &numbers.join("-"));
    }
}

#[test]
fn a_flood_starves_neither_the_picture_nor_the_keys_and_a_slow_reader_catches_up() {
    let server = XServer::start(SIZE);
    let share = share(&server.display, &["--watch-scope", "terminal"]);
    let (_shaper, slow_link) = Shaper::before(&share.link, LinkConditions::at(400_000));
    let mut holder = TestViewer::holding(share.link_for("control"));
    let mut slow = TestViewer::ready(&slow_link);
    assert_eq!([slow.apply(&keys("id\n")), holder.apply(&[text("a")])], [code::NOT_ALLOWED; 2]);
    for client in [&mut holder, &mut slow] {
        client.viewer.read_terminal(true);
    }
    assert_eq!(holder.apply(&keys("seq -f 'flood %.0f' 1 1e12\n")), "");
    read_until(&mut slow, "flood 1");
    for colour in 1..5 {
        let mut patch = Picture::new(SIZE);
        patch.fill(SIZE.rect(), colour * 0x20_1008);
        server.paint(patch.view(), 0, 0);
        slow.until_matches_server(&server);
    }
    assert_eq!(holder.apply(&keys("\x03")), "");
    read_until(&mut holder, "# ");
    assert_eq!(holder.apply(&keys("echo the $((6 * 7))nd\n")), "");
    for client in [&mut holder, &mut slow] {
        read_until(client, "the 42nd");
    }
}
