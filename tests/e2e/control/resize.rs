//! A desktop that takes the size of its holder's window.

use std::process::Command;

use framewire_engine::{Rect, Size, ViewerEvent, builtin};
use framewire_rig::{Form, Share, XServer};
use serde_json::json;

use super::page::{FRAME, Page};
use crate::support::{Browser, NativeWindow, Tab, TestViewer, framewire};

fn share(arguments: &[&str]) -> Share {
    Share::start(
        "",
        &[&["--allow", "control,resize", "--monitors", "800x500", "--listen", "127.0.0.1:0"], arguments].concat(),
    )
}

/// Waits until the picture fills the view, pixel for pixel, and returns its size.
#[track_caller]
fn await_fit(tab: &Tab<'_>) -> Size {
    tab.await_true(&format!(
        "{{ const {{ width, height }} = view.getBoundingClientRect(), {{ picture }} = view.state;
            picture?.width === Math.round(width * devicePixelRatio) && picture.height === Math.round(height * devicePixelRatio)
            && {FRAME}.offsetWidth === view.offsetWidth }}"
    ));
    let side = |name: &str| tab.evaluate(&format!("view.state.picture.{name}")).as_u64().unwrap() as u32;
    Size::new(side("width"), side("height"))
}

#[test]
fn a_virtual_desktop_follows_the_holders_window_and_pixel_ratio_and_no_watchers() {
    let share = share(&["--source", "virtual"]);
    let mut python = Command::new(Form::PYTHON);
    python.envs(
        share.ready["environment"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())),
    );
    let form = Form::open(python, Rect::new(0, 0, 700, 450));
    let browser = Browser::start("chromium");
    let page = Page::open(&browser, share.link_for("control"));
    let tab = &page.tab;
    assert_eq!(tab.await_phase("live")["picture"], json!({ "width": 800, "height": 500 }));
    let mut watcher = TestViewer::ready(share.link_for("control"));
    let request = builtin::ResizeRequest { width: 640, height: 480, scale: 100 };
    watcher.viewer.send_message(builtin::RESIZE, builtin::encode(&request)).unwrap();
    watcher.until(|_, event| matches!(event, ViewerEvent::Refused(_)));

    page.take();
    assert_eq!(await_fit(tab).width, 1600);
    for (size, ratio) in [(Size::new(1001, 603), 1.0), (Size::new(1400, 900), 2.0)] {
        tab.resize(size, ratio);
        let fitted = await_fit(tab);
        assert_eq!(watcher.exact().size(), fitted);
    }
    assert_eq!(tab.evaluate("view.state.monitor.scale"), 200);
    // The same program goes on, at twice the size.
    page.click((2 * Form::CHECKBOX.0, 2 * Form::CHECKBOX.1));
    form.await_value("checked", true);

    tab.click("actual", 1);
    tab.resize(Size::new(900, 700), 1.0);
    assert_eq!(watcher.exact().size().width, 2800);
    page.escape_twice();

    let window = NativeWindow::open(share.link_for("control"), &[]);
    window.take_control();
    window.on_window("windowsize 777 555");
    watcher.until(|viewer, _| viewer.picture().size() == Size::new(777, 555));
    window.on_window("windowsize 650 555");
    form.until(|state| state["size"][0] == 650);
}

#[test]
fn a_browser_source_follows_too_and_clicks_land_where_they_are_meant() {
    let html = "data:text/html,<body style='margin:0' onclick=\"document.body.style.background='%23f00'\">\
                <div style='margin:100px;width:50px;height:50px;background:%2300f' \
                onclick=\"this.style.background='%230f0';event.stopPropagation()\">";
    let share = share(&["--source", "browser", "--", html]);
    let browser = Browser::start("chromium");
    let page = Page::take_over(&browser, share.link_for("control"));
    assert_eq!(await_fit(&page.tab).width, 1600);
    page.tab.resize(Size::new(1101, 703), 2.0);
    assert_eq!(await_fit(&page.tab).width, 2202);
    let mut watcher = TestViewer::ready(&share.link);
    let colours = |watcher: &mut TestViewer| {
        let picture = watcher.exact();
        [199, 200, 299, 300].map(|x| picture.view().row(250)[x] & 0xFF_FFFF)
    };
    framewire_rig::wait_until("the page at twice the size", || {
        colours(&mut watcher) == [0xFF_FFFF, 0xFF, 0xFF, 0xFF_FFFF]
    });
    page.click((290, 290));
    framewire_rig::wait_until("the click", || colours(&mut watcher) == [0xFF_FFFF, 0xFF00, 0xFF00, 0xFF_FFFF]);
}

#[test]
fn a_desktop_that_cannot_be_resized_is_refused_with_the_reason() {
    let server = XServer::start(super::SIZE);
    for source in [&["x11"][..], &["virtual", "--monitors", "2"]] {
        let flags = ["share", "--allow", "control,resize", "--listen", "127.0.0.1:0", "--source"];
        let output = framewire(&flags, |command| command.args(source).env("DISPLAY", &server.display));
        let printed = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && printed.contains("resized"), "{printed}");
    }
}
