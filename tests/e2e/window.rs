//! `framewire watch`, seen on a second X server.

use framewire_engine::{Picture, Rect, Size};
use framewire_rig::{Share, Stage, XServer, binary, wait_until};
use framewire_scenes::{Scene, differing_pixels};

use crate::support::{SIZE, play};

/// Leaves out the corner where the remote pointer is parked.
const COMPARED: Rect = Rect::new(0, 0, SIZE.width, SIZE.height - 40);

#[test]
fn a_bare_window_is_exact_at_the_origin_after_every_kind_of_work() {
    let (desk, glass) = (XServer::start(SIZE), XServer::start(Size::new(1100, 800)));
    desk.move_pointer(990, 695);
    let share = Share::start(&desk.display, &[]);
    let mut watch = glass.launch(binary("framewire"), &["watch", &format!("{}&ui=none", share.link)]);
    for name in Scene::NAMES {
        let mut scene = Scene::named(name, SIZE).unwrap();
        scene.steps.truncate(20);
        let stage = Stage::open(&desk, &scene);
        play(&stage, &scene);
        wait_until(name, || {
            differing_pixels(glass.pixels().view().crop(COMPARED), desk.pixels().view().crop(COMPARED)) == 0
        });
    }
    assert!(watch.interrupt().success());
    while share.event("viewers")["count"] != 0 {}
}

#[test]
fn the_window_scales_goes_full_screen_and_says_when_sharing_ends() {
    const COLOUR: u32 = 0x20_C060;
    let (desk, glass) = (XServer::start(Size::new(800, 400)), XServer::start(Size::new(1200, 900)));
    let mut flat = Picture::new(Size::new(800, 400));
    flat.fill(flat.size().rect(), COLOUR);
    let _stage = Stage::open(&desk, &Scene { pictures: vec![flat], steps: Vec::new(), rate: 1 });
    let (_manager, mut share) = (glass.manage_windows(), Share::start(&desk.display, &["--keep-links"]));
    let mut watch = glass.launch(binary("framewire"), &["watch", &share.link]);
    let shows = |what: &str, size: Size| {
        wait_until(what, || {
            let area = glass.pixels().view().rows().flatten().filter(|&&pixel| pixel == COLOUR).count();
            // Less the remote pointer.
            (size.area().saturating_sub(400)..=size.area()).contains(&area)
        });
    };
    let xdotool = |action: &[&str]| {
        glass.run("xdotool", &[&["search", "--sync", "--onlyvisible", "--name", "framewire"], action].concat())
    };
    shows("the picture at its own size", Size::new(800, 400));
    xdotool(&["windowsize", "400", "600"]);
    shows("the picture fitted to a narrow window", Size::new(400, 200));
    xdotool(&["windowactivate", "--sync"]);
    glass.run("xdotool", &["key", "F11"]);
    shows("full screen", Size::new(1200, 600));
    glass.run("xdotool", &["key", "Escape"]);
    shows("the window again", Size::new(400, 200));

    share.process.interrupt();
    shows("a dimmed picture", Size::default());
    assert!(xdotool(&["getwindowname"]).contains("not live"));
    let _next_run = share.restart(&desk.display, &[]);
    assert!(!watch.wait().success() && watch.stderr().contains("This link no longer works"));
}
