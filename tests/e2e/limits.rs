//! The largest desktops that people bring are within the limits.

use framewire_engine::{Rect, Size};
use framewire_rig::{Share, XServer};
use framewire_scenes::art::{Theme, page};

use crate::support::{Browser, Watcher, assert_exact};

#[test]
fn an_8k_monitor_is_exact_in_the_engine_and_the_page() {
    let (size, browser) = (Size::new(7680, 4320), Browser::start("chromium"));
    let (server, sheet) = (XServer::start(size), page(Size::new(900, 700), Theme::LIGHT, 1));
    [(0, 0), (size.width - 900, size.height - 700)].into_iter().for_each(|(x, y)| server.paint(sheet.view(), x, y));
    let share = Share::start(&server.display, &[]);
    let truth = server.pixels();
    Watcher::connect(&share.link).until_showing(&truth);
    let tab = browser.open(&share.link);
    tab.in_phase("live");
    assert_eq!(framewire_scenes::differing_pixels(tab.exact().view(), truth.view()), 0);
}

#[test]
fn sixteen_monitors_are_exact_as_one_picture() {
    let areas: Vec<_> = (0..16).map(|at| Rect::new(at % 4 * 400, at / 4 * 300, 400, 300)).collect();
    let (server, browser) = (XServer::split(None, &areas), Browser::start("chromium"));
    server.paint(page(Size::new(1600, 1200), Theme::DARK, 2).view(), 0, 0);
    let share = Share::start(&server.display, &[]);
    let link = format!("{}&monitor=all", share.link);
    let (mut watcher, tab) = (Watcher::connect(&link), browser.open(&link));
    assert_exact(&server, || watcher.exact());
    assert_eq!(watcher.listed().len(), 16);
    tab.in_phase("live");
    assert_exact(&server, || tab.exact());
}

#[test]
fn a_monitor_over_the_limit_is_left_out_and_the_others_are_shared() {
    let server = XServer::split(None, &[Rect::new(0, 0, 100, 50), Rect::new(100, 0, 17000, 50)]);
    let share = Share::start(&server.display, &[]);
    let mut watcher = Watcher::connect(&format!("{}&monitor=all", share.link));
    assert_eq!(watcher.exact().size(), Size::new(100, 50));
    assert_eq!(watcher.listed().len(), 1);
}
