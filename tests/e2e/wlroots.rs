//! What the conformance suite leaves out on sway: changing monitors, and when the portal is used instead.

use framewire_engine::{Rect, Size, ViewerEvent};
use framewire_rig::{ImageCopyCompositor, Process, SessionDir, Share, Sway, WaylandWindow, binary};
use framewire_scenes::Scene;

use crate::support::TestViewer;

const SIZE: Size = Size::new(800, 600);

#[test]
fn monitors_are_followed_as_they_are_turned_and_plugged_in() {
    let sway = Sway::start(&[(SIZE, "position 0 0")]);
    let share = sway.share(&[]);
    let mut client = TestViewer::connect(&format!("{}&monitor=HEADLESS-1", share.link));
    let screen = Scene::switch(SIZE, 0).pictures.swap_remove(0);
    let mut window = WaylandWindow::open(&sway.home, 0, SIZE);
    window.paint(screen.view(), SIZE.rect());
    client.until_showing(&screen);

    // These keep the monitor's size, so only the capture can notice them.
    for (transform, colour) in [("180", 1), ("flipped", 2), ("flipped-180", 3)] {
        sway.run(&format!("output HEADLESS-1 transform {transform}"));
        let mut screen = screen.clone();
        screen.fill(Rect::new(5, 6, 70, 80), colour);
        window.paint(screen.view(), Rect::new(5, 6, 70, 80));
        client.until_showing(&screen);
    }

    sway.run("create_output");
    sway.run("output HEADLESS-2 mode 640x480 position 800 0 transform 270");
    let listed = |viewer: &framewire_engine::Viewer| -> Vec<_> {
        viewer.monitors().iter().map(|monitor| (monitor.x, monitor.width, monitor.height)).collect()
    };
    client.until(|viewer, _| listed(viewer) == [(0, 800, 600), (800, 480, 640)]);
    client.viewer.set_monitor(Some("HEADLESS-2"));
    client.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().size() == Size::new(480, 640));
}

/// Debian 12's sway cannot remove a headless output.
#[test]
fn a_viewer_of_all_monitors_goes_on_when_one_is_unplugged() {
    let (home, _bus) = SessionDir::start();
    let compositor = ImageCopyCompositor::start(&home, &[SIZE.rect(), Rect::new(800, 0, 300, 600)]);
    let share = Share::with(home.command(binary("framewire")), tempfile::tempdir().unwrap(), "", &[]);
    let mut client = TestViewer::connect(&format!("{}&monitor=all", share.link));
    client.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().size().width == 1100);
    compositor.unplug_last();
    let screen = Scene::switch(SIZE, 0).pictures.swap_remove(0);
    compositor.paint(0, screen.view(), SIZE.rect());
    client.until_showing(&screen);
}

#[test]
fn a_user_who_once_chose_monitors_in_the_portal_does_not_share_them_all_unasked() {
    let sway = Sway::start(&[(SIZE, "")]);
    let state = tempfile::tempdir().unwrap();
    std::fs::write(state.path().join("wayland-consent"), "3f2504e0-4f89-41d3-9a0c-0305e82c3301").unwrap();
    let first_line = |flags: &[&str]| {
        let mut command = sway.home.command(binary("framewire"));
        command.args(["share", "--json", "--listen", "127.0.0.1:0"]).args(flags);
        Process::start(command.env("FRAMEWIRE_STATE_DIR", state.path())).line()
    };
    assert!(first_line(&[]).contains("portal cannot be used"));
    assert!(first_line(&["--allow", "control"]).contains("portal cannot be used"));
    assert!(first_line(&["--source", "wlroots"]).contains("watch_url"));
}

#[test]
fn niri_is_captured_only_on_request_and_its_unreported_damage_is_found() {
    let (home, _bus) = SessionDir::start();
    let compositor = ImageCopyCompositor::start(&home, &[SIZE.rect()]);
    let command = || {
        let mut command = home.command(binary("framewire"));
        command.env("XDG_CURRENT_DESKTOP", "niri");
        command
    };
    let automatic = Process::start(command().args(["share", "--json", "--listen", "127.0.0.1:0"]));
    assert!(automatic.line().contains("portal cannot be used"));

    let share = Share::with(command(), tempfile::tempdir().unwrap(), "", &["--source", "wlroots"]);
    let mut client = TestViewer::connect(&share.link);
    client.until(|_, event| *event == ViewerEvent::Picture);
    let screen = Scene::switch(SIZE, 0).pictures.swap_remove(0);
    compositor.paint(0, screen.view(), Rect::new(0, 0, 9, 9));
    client.until_showing(&screen);
}
