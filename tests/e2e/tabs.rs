//! A browser as the source.

use framewire_engine::{Picture, Size, ViewerEvent, code};
use framewire_rig::{Share, is_running, wait_until};
use framewire_scenes::Scene;

use crate::support::{Browser, SIZE, TestViewer, framewire, free_port, to_png};

fn flat(size: Size, colour: u32) -> Picture {
    let mut picture = Picture::new(size);
    picture.fill(size.rect(), colour);
    picture
}

#[test]
fn a_browser_of_its_own_needs_no_display_outlives_crashes_and_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let reference = Scene::switch(SIZE, 0).pictures.swap_remove(0);
    std::fs::write(folder.path().join("a.png"), to_png(reference.view())).unwrap();
    std::fs::write(folder.path().join("a page.html"), "<body style='margin:0;overflow:hidden'><img src=a.png>")
        .unwrap();
    let page = format!("file://{}/a page.html", folder.path().display());
    let mut share = Share::start(
        "",
        &["--listen", "127.0.0.1:0", "--source", "browser", "--monitors", &SIZE.to_string(), "--", &page],
    );
    let mut client = TestViewer::connect(&share.link);
    client.until_showing(&reference);
    let renderers = share.process.descendants_with("--type=renderer");
    share.process.kill_descendants("--type=renderer");
    wait_until("the renderers to end", || !renderers.iter().any(|&pid| is_running(pid)));
    client.until_quiet();
    client.until_showing(&reference);
    share.process.kill_descendants("--remote-debugging-pipe --kiosk");
    client.until_interrupted(code::SOURCE_LOST);
    client.until(|_, event| matches!(event, ViewerEvent::Watching(_)));
    client.until_showing(&reference);
    let processes = share.process.descendants();
    assert!(share.process.interrupt().success());
    wait_until("the browser to end", || !processes.iter().any(|&pid| is_running(pid)));
}

#[test]
fn the_active_tab_is_followed_as_an_agent_opens_switches_and_closes_tabs() {
    let port = free_port();
    let page = |colour: &str| format!("data:text/html,<body bgcolor={colour}>");
    let browser = Browser::with_devtools(port);
    let [small, large] = [Size::new(640, 480), Size::new(900, 700)];
    let red = browser.open_sized(&page("red"), small, 1.0);
    let share = Share::start("", &["--devtools", &format!("http://localhost:{port}/")]);
    let mut client = TestViewer::connect(&share.link);
    client.until_showing(&flat(small, 0xFF_0000));
    let blue = browser.open_sized(&page("blue"), large, 1.0);
    client.until_showing(&flat(large, 0x00_00FF));
    red.tell("front");
    client.until_showing(&flat(small, 0xFF_0000));
    blue.tell("front");
    client.until_showing(&flat(large, 0x00_00FF));
    blue.tell("close");
    client.until_showing(&flat(small, 0xFF_0000));
    drop((client, share));
    assert_eq!(red.evaluate("document.body.bgColor"), "red");
}

#[test]
fn invalid_source_flags_are_explained() {
    let port = free_port().to_string();
    for (arguments, words) in [
        (&["--devtools", &port][..], "No browser can be reached"),
        (&["--devtools", "my browser"], "not a DevTools address"),
        (&["--browser", "/no/such/browser"], "/no/such/browser"),
        (&["--source", "browser", "--monitors", "2"], "one monitor"),
        (&["--source", "x11", "--profile", "p"], "are for a browser"),
        (&["--source", "x11", "--", "xterm"], "--source virtual"),
        (&["--source", "virtual", "--", "no-such-program"], "no-such-program"),
        (&["--source", "virtual", "--monitors", "17x800x600"], "1 to 16"),
        (&["--source", "virtual", "--monitors", "0x600"], "0x600"),
        (&["--source", "macos"], "no source `macos`"),
    ] {
        let output = framewire(&[&["monitors"], arguments].concat(), |command| command);
        let error_text = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error_text.contains(words), "{arguments:?}: {error_text}");
    }
}
