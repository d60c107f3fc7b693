//! Each kind of screen activity gets the coding meant for it.

use std::time::Duration;

use framewire_codec::{Encoder, OptionalOps, Picture, Quality, Rect, Size, UpdateStats};
use framewire_scenes::{
    Replay, Scene,
    art::{Theme, page, photograph},
    differing_pixels, psnr,
};

use crate::fake_video;

const SIZE: Size = Size::new(1001, 701);

fn played(scene: &Scene) -> Replay {
    let mut replay = Replay::opening(scene, fake_video::pair(1000));
    replay.play(scene);
    assert_eq!(replay.wrong_pixels(), 0);
    replay
}

fn bytes(updates: &[(UpdateStats, Vec<u8>)]) -> usize {
    updates.iter().map(|(_, update)| update.len()).sum()
}

fn total(replay: &Replay, field: impl Fn(&UpdateStats) -> usize) -> usize {
    replay.updates.iter().map(|(summary, _)| field(summary)).sum()
}

#[test]
fn damage_without_change_sends_nothing() {
    let mut replay = Replay::opening(&Scene::switch(SIZE, 0), None);
    for pixel in replay.screen.rows_mut(SIZE.rect()).flatten() {
        *pixel |= 0xFF00_0000;
    }
    assert!(replay.send(SIZE.rect()).is_none());
}

#[test]
fn scrolls_are_moves_in_any_direction_and_at_any_speed() {
    for theme in [Theme::LIGHT, Theme::DARK, Theme::BITMAP] {
        let shifts = [(0, 1), (0, 300), (0, -7), (3, 0), (250, 0), (-41, 0), (17, 29), (-100, -150), (0, 2)];
        let scene = Scene::scroll(SIZE, theme, &shifts);
        let replay = played(&scene);
        let pane = scene.steps[0][0].to;
        assert_eq!(replay.updates.len(), shifts.len());
        for ((summary, _), (dx, dy)) in replay.updates.iter().zip(shifts) {
            let uncovered = pane.area() - pane.intersection(pane.shifted(dx, dy)).area();
            assert!(summary.exact <= uncovered + pane.area() / 10, "{theme:?} by ({dx}, {dy}): {summary:?}");
        }
    }
}

#[test]
fn two_panes_scroll_apart_in_one_update() {
    let document = page(Size::new(1000, 900), Theme::LIGHT, 1);
    let show = |screen: &mut Picture, left: u32, right: u32| {
        screen.paste(document.view().crop(Rect::new(0, left, 500, 701)), 0, 0);
        screen.paste(document.view().crop(Rect::new(500, right, 500, 701)), 500, 0);
    };
    let mut replay = Replay::new(Picture::new(SIZE), None);
    show(&mut replay.screen, 100, 100);
    replay.send(SIZE.rect());
    show(&mut replay.screen, 120, 67);
    let summary = replay.send(SIZE.rect()).unwrap();
    assert!(summary.exact < SIZE.area() / 8, "{summary:?}");
    assert_eq!(replay.wrong_pixels(), 0);
}

#[test]
fn no_scroll_pan_or_drag_is_taken_for_a_film() {
    for scene in [Scene::pan(SIZE, 40), Scene::drag(SIZE, 60), Scene::scroll(SIZE, Theme::DARK, &[(0, 700); 8])] {
        assert_eq!(total(&played(&scene), |summary| summary.video), 0);
    }
}

#[test]
fn a_window_brought_back_costs_next_to_nothing() {
    let replay = played(&Scene::switch(SIZE, 9));
    let unseen = replay.updates[0].1.len();
    for (summary, update) in &replay.updates[2..] {
        assert!(update.len() * 20 < unseen, "{} of {unseen} bytes: {summary:?}", update.len());
    }
}

#[test]
fn a_window_brought_back_elsewhere_comes_from_the_cache() {
    let window = page(Size::new(600, 400), Theme::LIGHT, 1);
    let mut replay = Replay::new(Picture::new(SIZE), None);
    for position in [Some((30, 20)), None, Some((371, 283))] {
        replay.screen.fill(SIZE.rect(), 0x33_4455);
        if let Some((x, y)) = position {
            replay.screen.paste(window.view(), x, y);
        }
        replay.now += Duration::from_secs(1);
        replay.send(SIZE.rect());
    }
    let summary = replay.updates[2].0;
    assert!(summary.restored > window.size().area() * 3 / 4, "{summary:?}");
    assert_eq!(replay.wrong_pixels(), 0);
}

#[test]
fn a_page_scrolled_back_comes_from_the_cache() {
    let replay = played(&Scene::scroll(SIZE, Theme::LIGHT, &[[(0, 53); 25], [(0, -53); 25]].concat()));
    let sent = |updates: &[(UpdateStats, _)]| updates.iter().map(|(summary, _)| summary.exact).sum::<usize>();
    let down = sent(&replay.updates[..25]);
    let back = sent(&replay.updates[25..]);
    assert!(back * 6 < down, "{back} pixels back, {down} down");
    assert!(bytes(&replay.updates[25..]) < 25 * 100);
}

#[test]
fn wallpaper_is_sent_only_the_first_time_that_it_is_uncovered() {
    // The window goes round in 120 steps.
    let replay = played(&Scene::drag(SIZE, 240));
    let first = bytes(&replay.updates[..120]);
    let second = bytes(&replay.updates[120..]);
    assert!(second * 8 < first, "{second} bytes the second time round, {first} the first");
}

#[test]
fn strips_of_wallpaper_take_a_fifth_fewer_bytes_than_photos() {
    let scene = Scene::drag(SIZE, 30);
    let [photos, strips] = [false, true].map(|strip| {
        let mut replay = Replay::new(scene.pictures[0].clone(), None);
        replay.encoder = Encoder::new(SIZE, OptionalOps { strip, ..OptionalOps::ALL }).unwrap();
        replay.quality = Quality::EXACT;
        replay.send(SIZE.rect());
        replay.play(&scene);
        assert_eq!(replay.wrong_pixels(), 0);
        bytes(&replay.updates[1..])
    });
    assert!(5 * strips < 4 * photos, "{strips} against {photos}");
}

#[test]
fn a_glyph_typed_before_costs_a_few_bytes() {
    let replay = played(&Scene::typing(SIZE, Theme::DARK, 200));
    let mut sizes: Vec<_> = replay.updates[100..].iter().map(|(_, update)| update.len()).collect();
    sizes.sort();
    assert!(sizes[50] <= 32, "{sizes:?}");
}

#[test]
fn a_photograph_is_lossy_first_and_then_exact_in_slices() {
    let mut replay = Replay::new(photograph(SIZE, 1, 0.0), None);
    assert!(replay.send(SIZE.rect()).unwrap().jpeg > SIZE.area() * 9 / 10);
    assert!((38.0..60.0).contains(&psnr(replay.screen.view(), replay.decoder.picture())));
    assert!(replay.refine(50_000).is_none(), "it has not rested");
    replay.now = replay.encoder.refine_at().unwrap();
    while let Some(slice) = replay.refine(50_000) {
        assert!(slice.exact < 60_000);
    }
    assert_eq!(replay.wrong_pixels(), 0);
}

#[test]
fn a_film_is_video_by_its_second_frame_and_the_text_around_it_stays_exact() {
    let scene = Scene::film(SIZE, Size::new(481, 271), 12);
    let mut replay = Replay::opening(&scene, fake_video::pair(1000));
    let position = scene.steps[0][0].to;
    for (index, step) in scene.steps.iter().enumerate() {
        replay.now += Duration::from_millis(40);
        scene.paint(step, &mut replay.screen);
        // Typing, in a tile that the video also touches.
        replay.screen.paste(framewire_scenes::art::glyph(Theme::LIGHT, index as u8, 2).view(), 20, position.y);
        let summary = replay.send(SIZE.rect()).unwrap();
        assert_eq!(summary.video, if index < 1 { 0 } else { position.area() }, "frame {index}");
        let inside = differing_pixels(replay.screen.view().crop(position), replay.decoder.picture().crop(position));
        assert_eq!(replay.wrong_pixels(), inside, "frame {index}");
    }
    replay.rest();
    assert_eq!(replay.wrong_pixels(), 0);
}

#[test]
fn a_film_that_plays_during_a_keyframe_does_not_take_the_wallpaper_into_its_video() {
    let scene = Scene::film(SIZE, Size::new(320, 192), 4);
    let film = scene.steps[0][0].to;
    let mut replay = Replay::new(photograph(SIZE, 1, 0.0), fake_video::pair(1000));
    replay.send(SIZE.rect());
    for step in &scene.steps {
        replay.now += Duration::from_millis(40);
        let damage = scene.paint(step, &mut replay.screen);
        replay.send(damage);
    }
    // The stand-in takes three bytes for each pixel of the video's area.
    let (summary, update) = replay.updates.last().unwrap();
    assert_eq!((summary.video, update.len() / film.area()), (film.area(), 3));
}

#[test]
fn a_frame_of_half_size_is_interpolated_between_its_pixels() {
    for (width, height) in [(481, 271), (482, 272)] {
        let scene = Scene::film(SIZE, Size::new(width, height), 3);
        let mut replay = Replay::opening(&scene, fake_video::pair_of_size(1000, true));
        for step in &scene.steps {
            replay.now += Duration::from_millis(40);
            let damage = scene.paint(step, &mut replay.screen);
            replay.send(damage);
        }
        let area = scene.steps[0][0].to;
        let [sent, seen] = [replay.screen.view(), replay.decoder.picture()].map(|picture| picture.crop(area));
        let around = |at: u32, length: u32| [at & !1, at.next_multiple_of(2).min((length - 1) & !1)];
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            for shift in [0, 8, 16] {
                let corners =
                    around(y, height).map(|y| around(x, width).map(|x| sent.row(y)[x as usize] >> shift & 0xF8));
                let mean = corners.as_flattened().iter().sum::<u32>() / 4;
                assert_eq!(seen.row(y)[x as usize] >> shift & 0xFF, mean, "at {x}, {y}");
            }
        }
        replay.rest();
        assert_eq!(replay.wrong_pixels(), 0);
    }
}

#[test]
fn when_the_video_encoder_fails_motion_goes_on_as_still_pictures() {
    let scene = Scene::film(SIZE, Size::new(481, 271), 10);
    let mut replay = Replay::opening(&scene, fake_video::pair(3));
    replay.play(&scene);
    let kinds: String =
        replay.updates[..10].iter().map(|(summary, _)| if summary.video > 0 { 'v' } else { 's' }).collect();
    assert_eq!(kinds, "svvvssssss");
    assert_eq!(replay.wrong_pixels(), 0);
}
