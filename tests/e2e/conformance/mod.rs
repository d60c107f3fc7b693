//! One suite that every backend must pass.

mod backends;
mod observers;

use framewire_engine::{Picture, Rect, Size, ViewerEvent, code};

use framewire_scenes::{Scene, art::Theme, differing_pixels};

use self::{
    backends::{Backend, Chromium, ImageCopy, Vnc, Wayland, Wlroots, X11},
    observers::{Observer, Wine},
};
use crate::support::{TestViewer, snapshot};

/// Returns each monitor's last picture.
fn shows_every_monitor_exactly(backend: &mut dyn Backend, observer: &mut dyn Observer) -> Vec<Picture> {
    let monitors = backend.monitors();
    assert_eq!(observer.monitors(), monitors);
    let mut screens = Vec::new();
    for (index, (name, area)) in monitors.iter().enumerate() {
        let size = area.size();
        let mut screen = Picture::default();
        observer.look_at(name);
        let film = Scene::film(size, Size::new(321, 241), 12);
        for scene in [
            film,
            Scene::scroll(size, Theme::LIGHT, &[(0, 31); 6]),
            Scene::drag(size, 4),
            Scene::typing(size, Theme::DARK, 5),
        ] {
            screen = scene.pictures[0].clone();
            backend.paint(index, &screen, size.rect());
            observer.await_picture(&screen);
            for step in &scene.steps {
                let damage = scene.paint(step, &mut screen);
                backend.paint(index, &screen, damage);
            }
            observer.await_picture(&screen);
        }
        for corner in [Rect::new(0, 0, 1, 1), Rect::new(size.width - 1, size.height - 1, 1, 1)] {
            screen.fill(corner, 0x01_FE80);
            backend.paint(index, &screen, corner);
            observer.await_picture(&screen);
        }
        for (x, y) in [(123, 45), (size.width - 9, size.height - 7)] {
            if backend.move_pointer(index, x, y) {
                observer.await_pointer(x, y);
            }
        }
        screens.push(screen);
    }
    screens
}

fn conforms(mut backend: impl Backend) {
    let share = backend.share();
    let mut client = TestViewer::connect(&share.link);
    let screens = shows_every_monitor_exactly(&mut backend, &mut client);
    let monitors = backend.monitors();
    let mut whole = Picture::new(monitors.iter().fold(Rect::default(), |whole, (_, area)| whole.union(*area)).size());
    for (screen, (_, area)) in screens.iter().zip(&monitors) {
        whole.paste(screen.view(), area.x, area.y);
    }
    assert_eq!(differing_pixels(snapshot(&format!("{}&monitor=all", share.link)).view(), whole.view()), 0);

    client.look_at(&monitors[0].0);
    backend.interrupt(&mut || {
        let event = client.until(
            |_, event| matches!(event, ViewerEvent::Interrupted(problem) if problem.code() == code::SOURCE_LOST),
        );
        assert!(matches!(event, ViewerEvent::Interrupted(problem) if !problem.hint().is_empty()));
    });
    let after = Scene::switch(monitors[0].1.size(), 0).pictures.swap_remove(0);
    backend.paint(0, &after, after.size().rect());
    client.await_picture(&after);
    share.event("resumed");
}

#[test]
fn xvfb() {
    conforms(X11::xvfb());
}

#[test]
fn xorg_with_the_dummy_driver() {
    conforms(X11::dummy());
}

#[test]
fn mutter_through_the_portal() {
    conforms(Wayland::start());
}

#[test]
fn sway() {
    conforms(Wlroots::start());
}

#[test]
fn a_stand_in_with_ext_image_copy_capture() {
    conforms(ImageCopy::start());
}

#[test]
fn tigervnc() {
    conforms(Vnc::tigervnc());
}

#[test]
fn x11vnc() {
    conforms(Vnc::x11vnc());
}

#[test]
fn chromium() {
    conforms(Chromium::start());
}

#[test]
#[ignore = "`scripts/test --full` builds the probe for Windows, and runs this"]
fn gdi_under_wine() {
    let mut backend = X11::xvfb();
    let mut wine = Wine::start(backend.server());
    backend.rename(|number| format!("DISPLAY{}", number + 1));
    shows_every_monitor_exactly(&mut backend, &mut wine);
}
