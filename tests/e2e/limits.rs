//! The largest desktops that people bring are within the limits.

use framewire_engine::{Rect, Size};
use framewire_rig::{Share, XServer};
use framewire_scenes::art::{Theme, page};

use crate::support::{Browser, TestViewer, assert_exact};

#[test]
fn an_8k_monitor_is_exact_in_the_engine_and_the_page() {
    let size = Size::new(7680, 4320);
    let browser = Browser::start("chromium");
    let server = XServer::start(size);
    let sheet = page(Size::new(900, 700), Theme::LIGHT, 1);
    for (x, y) in [(0, 0), (size.width - 900, size.height - 700)] {
        server.paint(sheet.view(), x, y);
    }
    let share = Share::start(&server.display, &[]);
    let reference = server.pixels();
    TestViewer::connect(&share.link).until_showing(&reference);
    let tab = browser.open(&share.link);
    tab.await_phase("live");
    assert_eq!(framewire_scenes::differing_pixels(tab.exact().view(), reference.view()), 0);
}

#[test]
fn sixteen_monitors_are_exact_as_one_picture() {
    let areas: Vec<_> = (0..16).map(|at| Rect::new(at % 4 * 400, at / 4 * 300, 400, 300)).collect();
    let server = XServer::split(None, &areas);
    let browser = Browser::start("chromium");
    server.paint(page(Size::new(1600, 1200), Theme::DARK, 2).view(), 0, 0);
    let share = Share::start(&server.display, &[]);
    let link = format!("{}&monitor=all", share.link);
    let mut client = TestViewer::connect(&link);
    let tab = browser.open(&link);
    assert_exact(&server, || client.exact());
    assert_eq!(client.listed().len(), 16);
    tab.await_phase("live");
    assert_exact(&server, || tab.exact());
}

#[test]
fn a_monitor_over_the_limit_is_left_out_and_the_others_are_shared() {
    let server = XServer::split(None, &[Rect::new(0, 0, 100, 50), Rect::new(100, 0, 17000, 50)]);
    let share = Share::start(&server.display, &[]);
    let mut client = TestViewer::connect(&format!("{}&monitor=all", share.link));
    assert_eq!(client.exact().size(), Size::new(100, 50));
    assert_eq!(client.listed().len(), 1);
}
