//! Guests who wait to be admitted, the list of viewers, and the watermark.

use framewire_engine::{ControlRequest, Picture, ViewerEvent, code};
use framewire_rig::{Share, XServer, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::removal::viewers;
use crate::support::{Browser, NativeWindow, SIZE, TestViewer, assert_same, refusal};

#[test]
fn a_guest_gets_nothing_until_admitted_stays_admitted_and_can_be_turned_away() {
    let server = XServer::start(SIZE);
    let recordings = TempDir::new().unwrap();
    let flags = ["--ask-to-join", "--allow", "control,terminal", "--record", recordings.path().to_str().unwrap()];
    let share = Share::start(&server.display, &flags);

    let mut stranger = TestViewer::connect(&format!("{}&name=Stranger", share.link_for("control")));
    stranger.viewer.read_terminal(true);
    stranger.viewer.request_control(ControlRequest::Take);
    let first = stranger.until(|_, _| true);
    assert!(
        matches!(&first, ViewerEvent::Interrupted(problem) if problem.code() == code::AWAITING_ADMISSION),
        "{first:?}"
    );
    assert_eq!(share.event("join_asked")["address"], "127.0.0.1");

    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("{}&name=%3Ci%3EAda", share.link_for("control")));
    tab.await_text("status", "Waiting for the host");
    tab.assert_passes_axe();
    assert_eq!(
        tab.evaluate("[view.state.picture, view.state.monitors, view.state.isRecorded]"),
        json!([null, [], false])
    );
    let id = share.event("join_asked")["id"].clone();
    assert_eq!(viewers(&share, &[])["viewers"][1]["waiting"], true);
    assert_eq!(viewers(&share, &["--admit", &format!("#{id}")])["event"], "admitted");
    tab.await_phase("live");
    tab.reload();
    tab.await_phase("live");

    let mut friend = TestViewer::connect(&format!("{}&name=Friend", share.link_for("control")));
    friend.viewer.read_terminal(true);
    friend.until_interrupted(code::AWAITING_ADMISSION);
    share.event("join_asked");
    viewers(&share, &["--admit", "friend"]);
    friend.until(|_, event| matches!(event, ViewerEvent::Terminal(_)));
    tab.click_on("details");
    tab.await_text("stat-viewer-names", "Friend (guest");
    let names = tab.text("stat-viewer-names");
    assert!(names.starts_with("<i>Ada (guest") && !names.contains("Stranger"), "{names}");

    viewers(&share, &["--remove", "stranger"]);
    assert_eq!(stranger.end_code(), code::TOKEN_REVOKED);
    assert!(stranger.viewer.monitors().is_empty() && friend.viewer.control().holder.is_none());
    friend.exact();
}

#[test]
fn a_kept_link_neither_gets_around_admission_nor_gains_sound() {
    let kept = ["--keep-links", "--source", "virtual", "--monitors", "320x240"];
    let mut share = Share::start("", &kept);
    for added in ["--ask-to-join", "--sound"] {
        let old_link = share.link.clone();
        share = share.restart("", &[&kept[..], &[added]].concat());
        assert_eq!(refusal(&old_link, framewire_engine::Role::Viewer), code::TOKEN_REVOKED);
    }
    let with_sound = share.link.clone();
    let _silent = share.restart("", &kept);
    assert!(super::is_admitted(&with_sound));
}

#[test]
fn the_watermark_names_the_viewer_and_leaves_the_stream_exact() {
    let server = XServer::start(SIZE);
    let mut white = Picture::new(SIZE);
    white.fill(SIZE.rect(), 0xFF_FFFF);
    server.paint(white.view(), 0, 0);
    let share = Share::start(&server.display, &["--watermark"]);
    let marked_pixels = |picture: Picture| {
        let middle = picture.view().crop(framewire_engine::Rect::new(250, 150, 600, 400));
        middle.rows().flatten().filter(|&&pixel| (0x60..0xF0).contains(&(pixel & 0xFF))).count()
    };
    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("{}&name=%3Ci%3EAda", share.link));
    assert_same(&tab.exact(), &white);
    let text = tab.evaluate("view.shadowRoot.getElementById('watermark').firstChild.textContent");
    assert!(text.as_str().is_some_and(|text| text.starts_with("<i>Ada (guest") && text.ends_with(" UTC")), "{text}");
    assert!(marked_pixels(tab.screenshot()) > 500);
    assert_eq!(tab.evaluate("view.stats().then((stats) => stats.viewerNames)"), json!([]));

    let window = NativeWindow::open(&share.link, &[]);
    wait_until("the window's watermark", || marked_pixels(window.server.pixels()) > 500);
}
