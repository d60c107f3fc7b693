//! Text is sent from a dictionary of columns, or as video where it has no glyph twice.

use std::time::Duration;

use framewire_codec::{Picture, Quality, Rect, Size, UpdateStats};
use framewire_scenes::{
    Font, Replay, Scene,
    art::{Theme, glyph, page},
};

use crate::fake_video;

const SIZE: Size = Size::new(1001, 701);
const FONTS: [Font; 5] = [Font::MONOSPACE, Font::BITMAP, Font::PROPORTIONAL, Font::SUBPIXEL, Font::IDEOGRAPHIC];

/// A letter for each update: `v` for video, `l` for other lossy pixels, and `.` for none.
fn kinds(replay: &Replay, count: usize) -> String {
    let kind = |video, lossy| match (video, lossy) {
        (0, 0) => '.',
        (0, _) => 'l',
        _ => 'v',
    };
    replay.updates[..count].iter().map(|(stats, _)| kind(stats.video, stats.jpeg + stats.mosaic)).collect()
}

fn played(scene: &Scene) -> Replay {
    let mut replay = Replay::opening(scene, fake_video::pair(1000));
    replay.play(scene);
    assert_eq!(replay.wrong_pixels(), 0);
    replay
}

#[test]
fn columns_take_less_than_half_the_bytes_of_rows_in_any_font() {
    for font in FONTS {
        let scene = Scene::log(SIZE, font, 12);
        let [columns, rows] = [true, false].map(|has_columns| {
            let replay = Replay::new(scene.pictures[0].clone(), None);
            let mut replay = if has_columns { replay } else { replay.without_optional_ops() };
            replay.quality = Quality::EXACT;
            replay.send(SIZE.rect());
            replay.updates.clear();
            replay.play(&scene);
            assert_eq!(replay.wrong_pixels(), 0);
            replay.bytes()
        });
        assert!(2 * columns < rows, "{font:?}: {columns} against {rows}");
    }
}

#[test]
fn text_in_one_colour_costs_about_as_much_as_grey_text() {
    let [coloured, grey] = [0xFB_4934, 0xEB_EBEB]
        .map(|ink| played(&Scene::typing(SIZE, Theme { paper: 0x20_2020, inks: [ink; 3], ..Theme::DARK }, 80)).bytes());
    assert!(2 * coloured < 3 * grey, "{coloured} against {grey}");
}

#[test]
fn a_window_that_is_raised_over_a_running_log_comes_from_the_cache() {
    let switch = Scene::switch(SIZE, 3);
    let mut replay = played(&switch);
    for (scene, count) in [(&Scene::log(SIZE, Font::MONOSPACE, 6), 6), (&switch, 1)] {
        for step in &scene.steps[..count] {
            replay.now += Duration::from_millis(33);
            let damage = scene.paint(step, &mut replay.screen);
            replay.send(damage);
        }
    }
    let (last, _) = replay.updates.last().unwrap();
    assert!(last.restored > 2 * (last.exact + last.video), "{last:?}");
}

#[test]
fn a_screenful_of_new_text_in_each_frame_stays_exact() {
    for font in FONTS {
        assert_eq!(kinds(&played(&Scene::log(SIZE, font, 12)), 12), ".".repeat(12), "{font:?}");
    }
}

#[test]
fn zooms_fades_and_see_through_windows_are_video_from_their_second_frame() {
    let zoom = Scene::zoom(SIZE, &page(SIZE, Theme::LIGHT, 1), 10);
    for scene in [zoom, Scene::fade(SIZE, 12), Scene::glass(SIZE, 10)] {
        assert_eq!(kinds(&played(&scene), 10)[1..], "v".repeat(9));
    }
}

#[test]
fn on_a_slow_link_an_effect_is_video_from_its_first_frame_and_a_new_page_is_still_exact() {
    let zoom = Scene::zoom(SIZE, &page(SIZE, Theme::LIGHT, 1), 3);
    for (scene, expected) in [(zoom, "vvv"), (Scene::glass(SIZE, 3), "vvv"), (Scene::switch(SIZE, 3), "...")] {
        let mut replay = Replay::opening(&scene, fake_video::pair(1000));
        replay.quality.budget = 100_000;
        replay.play(&scene);
        assert_eq!((kinds(&replay, 3).as_str(), replay.wrong_pixels()), (expected, 0));
    }
}

#[test]
fn a_slice_of_refinement_takes_more_pixels_of_text_than_of_a_photograph() {
    let scene = Scene::zoom(SIZE, &page(SIZE, Theme::LIGHT, 1), 4);
    let mut replay = Replay::opening(&scene, fake_video::pair(1000));
    let window = scene.steps[0][0].to;
    for picture in scene.pictures[1..].iter().chain([&page(window.size(), Theme::LIGHT, 2)]) {
        replay.now += Duration::from_millis(33);
        replay.screen.paste(picture.view(), window.x, window.y);
        replay.send(window);
    }
    replay.updates.clear();
    replay.now += Duration::from_secs(1);
    while replay.refine(8000).is_some() {}
    let largest = |size: fn(&(UpdateStats, Vec<u8>)) -> usize| replay.updates.iter().map(size).max().unwrap();
    assert!(largest(|(stats, _)| stats.exact) > 3 * 8000);
    assert!(largest(|(_, update)| update.len()) < 2 * 8000);
    assert_eq!(replay.wrong_pixels(), 0);
}

#[test]
fn typing_and_printing_are_exact_again_straight_after_a_zoom() {
    let zoom = Scene::zoom(SIZE, &page(SIZE, Theme::LIGHT, 1), 6);
    let window = zoom.steps[0][0].to;
    let typed = |index: u32| glyph(Theme::LIGHT, index as u8, 0);
    let printed = |index: u32| Font::MONOSPACE.page(window.size(), index.into());
    for (next, lossy_frames) in [(&typed as &dyn Fn(u32) -> Picture, 0), (&printed, 8)] {
        let mut replay = Replay::opening(&zoom, fake_video::pair(1000));
        for step in &zoom.steps {
            replay.now += Duration::from_millis(33);
            let damage = zoom.paint(step, &mut replay.screen);
            replay.send(damage);
        }
        replay.updates.clear();
        for index in 0..12 {
            replay.now += Duration::from_millis(33);
            replay.screen.paste(next(index).view(), window.x, window.y);
            replay.send(window);
        }
        assert_eq!(kinds(&replay, 12)[lossy_frames..], ".".repeat(12 - lossy_frames));
    }
}

#[test]
fn a_full_dictionary_starts_again() {
    let size = Size::new(2000, 1400);
    let mut replay = Replay::new(Picture::new(size), None);
    replay.quality = Quality::EXACT;
    let mut rng = fastrand::Rng::with_seed(1);
    // Short columns fill the dictionary's entries, and tall ones its pixels.
    for height in [2, 2, 39, 39, 39] {
        replay.screen.fill(size.rect(), 0);
        for (x, y) in (0..size.height - 50).step_by(45).flat_map(|y| (0..size.width).map(move |x| (x, y))) {
            for row in y..y + height {
                let is_ink = row == y || rng.u8(..8) == 0;
                replay.screen.fill(Rect::new(x, row, 1, 1), if is_ink { rng.u32(..) | 0x80 } else { 0x40 });
            }
        }
        replay.now += Duration::from_secs(1);
        replay.send(size.rect());
        assert_eq!(replay.wrong_pixels(), 0);
    }
}
