//! One suite that every backend must pass.

mod desks;
mod eyes;

use framewire_engine::{Picture, Rect, Size, ViewerEvent, code};
use framewire_rig::Share;
use framewire_scenes::{Scene, art::Theme, differing_pixels};

use self::{
    desks::{Chromium, Wayland, X11},
    eyes::Wine,
};
use crate::support::{Watcher, snapshot};

/// A real desktop. Its monitors are counted from the left.
trait Desk {
    fn monitors(&self) -> Vec<(String, Rect)>;

    fn paint(&mut self, monitor: usize, screen: &Picture, damage: Rect);

    /// Returns `false` if it has no pointer.
    fn move_pointer(&mut self, monitor: usize, x: u32, y: u32) -> bool;

    fn share(&mut self) -> Share;

    /// Stops what the frames come from, calls `meanwhile`, and starts it again.
    fn interrupt(&mut self, meanwhile: &mut dyn FnMut());
}

/// Where a desktop is seen.
trait Eye {
    fn monitors(&mut self) -> Vec<(String, Rect)>;

    fn look_at(&mut self, monitor: &str);

    /// Asks for nothing: the pixels must come by themselves.
    fn await_picture(&mut self, truth: &Picture);

    /// With a shape.
    fn await_pointer(&mut self, x: u32, y: u32);
}

/// Returns each monitor's last picture.
fn shows_every_monitor_exactly(desk: &mut dyn Desk, eye: &mut dyn Eye) -> Vec<Picture> {
    let monitors = desk.monitors();
    assert_eq!(eye.monitors(), monitors);
    let show = |(index, (name, area)): (usize, &(String, Rect))| {
        let (size, mut screen) = (area.size(), Picture::default());
        eye.look_at(name);
        let film = Scene::film(size, Size::new(321, 241), 12);
        for scene in [
            film,
            Scene::scroll(size, Theme::LIGHT, &[(0, 31); 6]),
            Scene::drag(size, 4),
            Scene::typing(size, Theme::DARK, 5),
        ] {
            screen = scene.pictures[0].clone();
            desk.paint(index, &screen, size.rect());
            eye.await_picture(&screen);
            for step in &scene.steps {
                let damage = scene.paint(step, &mut screen);
                desk.paint(index, &screen, damage);
            }
            eye.await_picture(&screen);
        }
        for corner in [size.rect(), Rect::new(size.width - 1, size.height - 1, 1, 1)].map(|rect| Rect {
            width: 1,
            height: 1,
            ..rect
        }) {
            screen.fill(corner, 0x01_FE80);
            desk.paint(index, &screen, corner);
            eye.await_picture(&screen);
        }
        for (x, y) in [(123, 45), (size.width - 9, size.height - 7)] {
            if desk.move_pointer(index, x, y) {
                eye.await_pointer(x, y);
            }
        }
        screen
    };
    monitors.iter().enumerate().map(show).collect()
}

fn conforms(mut desk: impl Desk) {
    let share = desk.share();
    let mut watcher = Watcher::connect(&share.link);
    let (screens, monitors) = (shows_every_monitor_exactly(&mut desk, &mut watcher), desk.monitors());
    let mut whole = Picture::new(monitors.iter().fold(Rect::default(), |whole, (_, area)| whole.union(*area)).size());
    screens.iter().zip(&monitors).for_each(|(screen, (_, area))| whole.paste(screen.view(), area.x, area.y));
    assert_eq!(differing_pixels(snapshot(&format!("{}&monitor=all", share.link)).view(), whole.view()), 0);

    watcher.look_at(&monitors[0].0);
    desk.interrupt(&mut || {
        let event = watcher.until(
            |_, event| matches!(event, ViewerEvent::Interrupted(problem) if problem.code() == code::SOURCE_LOST),
        );
        assert!(matches!(event, ViewerEvent::Interrupted(problem) if !problem.hint().is_empty()));
    });
    let after = Scene::switch(monitors[0].1.size(), 0).pictures.swap_remove(0);
    desk.paint(0, &after, after.size().rect());
    watcher.await_picture(&after);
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
fn chromium() {
    conforms(Chromium::start());
}

#[test]
#[ignore = "`scripts/test --full` builds the probe for Windows, and runs this"]
fn gdi_under_wine() {
    let mut desk = X11::xvfb();
    let mut wine = Wine::start(desk.server());
    desk.rename(|number| format!("DISPLAY{}", number + 1));
    shows_every_monitor_exactly(&mut desk, &mut wine);
}
