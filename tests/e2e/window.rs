//! `framewire watch`, seen on a second X server.

use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{SceneWindow, Share, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels};

use crate::support::{SIZE, play};

/// Leaves out the corner where the remote pointer is parked.
const COMPARED: Rect = Rect::new(0, 0, SIZE.width, SIZE.height - 40);

#[test]
fn a_bare_window_is_exact_at_the_origin_after_every_kind_of_work() {
    let server = XServer::start(SIZE);
    let viewer_display = XServer::start(Size::new(1100, 800));
    server.move_pointer(990, 695);
    let share = Share::start(&server.display, &[]);
    let mut watch = viewer_display.launch(binary("framewire"), &["watch", &format!("{}&ui=none", share.link)]);
    for name in Scene::NAMES {
        let mut scene = Scene::named(name, SIZE).unwrap();
        scene.steps.truncate(20);
        let scene_window = SceneWindow::open(&server, &scene);
        play(&scene_window, &scene);
        wait_until(name, || {
            differing_pixels(viewer_display.pixels().view().crop(COMPARED), server.pixels().view().crop(COMPARED)) == 0
        });
    }
    assert!(watch.interrupt().success());
    while share.event("viewers")["count"] != 0 {}
}

#[test]
fn the_window_scales_goes_full_screen_and_says_when_sharing_ends() {
    const COLOUR: u32 = 0x20_C060;
    let server = XServer::start(Size::new(800, 400));
    let viewer_display = XServer::start(Size::new(1200, 900));
    let mut flat = Picture::new(Size::new(800, 400));
    flat.fill(flat.size().rect(), COLOUR);
    let _scene_window = SceneWindow::open(&server, &Scene { pictures: vec![flat], steps: Vec::new(), rate: 1 });
    let _manager = viewer_display.manage_windows();
    let mut share = Share::start(&server.display, &["--keep-links"]);
    let mut watch = viewer_display.launch(binary("framewire"), &["watch", &share.link]);
    let shows = |what: &str, size: Size| {
        wait_until(what, || {
            let area = viewer_display.pixels().view().rows().flatten().filter(|&&pixel| pixel == COLOUR).count();
            // Less the remote pointer, which grows with the picture.
            let pointer = 400.max(size.area() / 800);
            (size.area().saturating_sub(pointer)..=size.area()).contains(&area)
        });
    };
    let xdotool = |action: &[&str]| {
        viewer_display.run("xdotool", &[&["search", "--sync", "--onlyvisible", "--name", "framewire"], action].concat())
    };
    shows("the picture at its own size", Size::new(800, 400));
    xdotool(&["windowsize", "400", "600"]);
    shows("the picture fitted to a narrow window", Size::new(400, 200));
    xdotool(&["windowactivate", "--sync"]);
    viewer_display.run("xdotool", &["key", "F11"]);
    shows("full screen", Size::new(1200, 600));
    viewer_display.run("xdotool", &["key", "Escape"]);
    shows("the window again", Size::new(400, 200));

    share.process.interrupt();
    shows("a dimmed picture", Size::default());
    assert!(xdotool(&["getwindowname"]).contains("not live"));
    let _next_run = share.restart(&server.display, &[]);
    assert!(!watch.wait().success() && watch.stderr().contains("This link no longer works"));
}
