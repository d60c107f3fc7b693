//! Budgets, and the presets that shrink the picture.

use std::time::Duration;

use framewire_codec::{Downscaler, Picture, Quality, Rect, Size};
use framewire_scenes::{
    Replay, Scene,
    art::{Theme, page, photograph},
    differing_pixels, psnr,
};
use proptest::prelude::*;

const SIZE: Size = Size::new(1501, 901);

#[test]
fn an_update_keeps_near_its_budget_and_text_is_refined_before_photographs_are_exact() {
    let scene = Scene::switch(SIZE, 2);
    let mut replay = Replay::new(scene.pictures[0].clone(), None).without_optional_ops();
    replay.quality.budget = 20_000;
    replay.send(SIZE.rect());
    for step in &scene.steps {
        replay.now += Duration::from_secs(1);
        let damage = scene.paint(step, &mut replay.screen);
        replay.send(damage);
    }
    let sizes: Vec<_> = replay.updates.iter().map(|(summary, update)| (summary.mosaic > 0, update.len())).collect();
    assert!(sizes.iter().all(|&(has_mosaic, bytes)| has_mosaic && bytes < 30_000), "{sizes:?}");

    replay.now += Duration::from_secs(1);
    while psnr(replay.screen.view(), replay.decoder.picture()) < 38.0 {
        replay.refine(4096).unwrap();
    }
    let legible_after = replay.bytes();
    replay.rest();
    assert!(replay.wrong_pixels() == 0 && legible_after * 2 < replay.bytes(), "{legible_after} of {}", replay.bytes());
}

#[test]
fn taking_over_a_rough_lane_spoils_nothing_that_was_exact() {
    let [mut main, mut joined] = [(); 2].map(|()| Replay::new(photograph(SIZE, 1, 0.0), None));
    main.send(SIZE.rect());
    main.rest();
    joined.quality.budget = 20_000;
    assert!(joined.send(SIZE.rect()).unwrap().mosaic > 0);
    main.encoder.absorb(&joined.encoder).unwrap();
    assert!(main.encoder.refine_at().is_some());
    while main.refine(1 << 18).is_some() {
        assert_eq!(main.wrong_pixels(), 0);
    }
}

#[test]
fn text_is_not_joined_across_a_photograph() {
    let mut replay = Replay::new(photograph(SIZE, 1, 0.0), None);
    replay.send(SIZE.rect());
    let text = page(SIZE, Theme::LIGHT, 2);
    let before = replay.bytes();
    for rect in [Rect::new(0, 0, 640, 64), Rect::new(640, 61, 640, 3)] {
        replay.screen.paste(text.view().crop(rect.shifted(100, 100)), rect.x, rect.y);
    }
    replay.send(SIZE.rect());
    assert!(replay.bytes() - before < 15_000, "{}", replay.bytes() - before);
}

/// Plays the scene at a preset's width. Returns the replay, and the last picture's PSNR against the downscaled screen.
fn shrunk(scene: &Scene, max_width: u32) -> (Replay, f64) {
    let mut screen = scene.pictures[0].clone();
    let mut downscaler = Downscaler::new(SIZE, max_width).unwrap().unwrap();
    let mut replay = Replay::new(Picture::new(downscaler.picture().size()), None);
    replay.quality = Quality { jpeg: 70, at_rest: 70, ..Quality::EXACT };
    for step in [Vec::new()].iter().chain(&scene.steps).chain(&[Vec::new()]) {
        downscaler.damage(scene.paint(step, &mut screen));
        downscaler.shrink(screen.view(), |rect| replay.encoder.damage(rect));
        replay.screen.paste(downscaler.picture(), 0, 0);
        replay.now += Duration::from_millis(125);
        replay.send(Rect::default());
    }
    replay.rest();
    let psnr_db = psnr(downscaler.picture(), replay.decoder.picture());
    (replay, psnr_db)
}

#[test]
fn a_scroll_by_any_amount_is_still_a_move_in_a_shrunken_picture() {
    let scene = Scene::scroll(SIZE, Theme::LIGHT, &[(0, 20), (0, 47), (0, 31), (0, 7)].repeat(6));
    let [(page, _), (bytes, psnr_db)] = [Scene::switch(SIZE, 1), scene]
        .map(|scene| shrunk(&scene, 1000))
        .map(|(replay, psnr_db)| (replay.bytes() - replay.updates[0].1.len(), psnr_db));
    // The scroll uncovers four fifths of a page.
    assert!(bytes < 2 * page && psnr_db > 28.0, "{bytes} against {page}, at {psnr_db} dB");
}

#[test]
fn a_drag_in_a_shrunken_picture_finds_the_wallpaper_in_the_cache() {
    let mut scene = Scene::drag(SIZE, 240);
    scene.steps = scene.steps.chunks(3).map(<[_]>::concat).collect();
    let (replay, psnr_db) = shrunk(&scene, 1000);
    let second_round = || replay.updates[41..81].iter().map(|(summary, _)| summary);
    let restored: usize = second_round().map(|summary| summary.restored).sum();
    let sent: usize = second_round().map(|summary| summary.jpeg + summary.exact).sum();
    assert!(restored > 50 * sent && psnr_db > 28.0, "{restored} against {sent}, at {psnr_db} dB");
}

#[test]
fn the_edge_of_a_dragged_window_is_drawn_once_the_drag_pauses() {
    let size = Size::new(800, 600);
    let wallpaper = photograph(size, 1, 0.0);
    let window = page(Size::new(400, 300), Theme::DARK, 2);
    let new = || Downscaler::new(size, size.width / 2).unwrap().unwrap();
    let (mut stepwise, mut whole) = (new(), new());
    let mut screen = wallpaper.clone();
    // At odd positions the edge blends with the wallpaper, and even shifts leave the sampling grid where it is.
    for step in 0..5 {
        screen = wallpaper.clone();
        screen.paste(window.view(), 101 + 14 * step, 51 + 6 * step);
        stepwise.damage(size.rect());
        stepwise.shrink(screen.view(), |_| {});
    }
    whole.shrink(screen.view(), |_| {});
    let stale = differing_pixels(stepwise.picture(), whole.picture());
    assert!(stepwise.has_stale_edge() && (1..=2 * (201 + 151)).contains(&stale), "{stale}");
    stepwise.shrink(screen.view(), |_| {});
    assert!(!stepwise.has_stale_edge());
    assert_eq!(differing_pixels(stepwise.picture(), whole.picture()), 0);
}

#[test]
fn a_scroll_that_uncovers_nothing_leaves_no_line_below_its_pane() {
    let size = Size::new(800, 600);
    let mut sheet = Picture::new(Size::new(800, 900));
    sheet.paste(photograph(Size::new(800, 500), 1, 0.0).view(), 0, 200);
    let mut downscaler = Downscaler::new(size, 400).unwrap().unwrap();
    let mut screen = Picture::new(size);
    // The odd shift moves the sampling grid over the pane's edge, and the shift back uncovers only blank rows.
    for top in [0, 21, 0] {
        screen.paste(sheet.view().crop(Rect::new(0, top, 800, 400)), 0, 0);
        downscaler.damage(Rect::new(0, 0, 800, 400));
        downscaler.shrink(screen.view(), |_| {});
    }
    downscaler.draw_edge(screen.view(), |_| {});
    assert!(downscaler.picture().rows().skip(200).flatten().all(|&pixel| pixel == 0));
}

#[test]
fn the_strips_that_a_drag_uncovers_cost_neither_exactness_nor_a_jpegs_tables() {
    let (replay, psnr_db) = shrunk(&Scene::drag(SIZE, 40), 1000);
    let drag = || replay.updates[2..41].iter();
    let exact: usize = drag().map(|(summary, _)| summary.exact).sum();
    let jpeg: usize = drag().map(|(summary, _)| summary.jpeg).sum();
    let bytes: usize = drag().map(|(_, update)| update.len()).sum();
    assert!(jpeg > 10 * exact && bytes < 70_000 && psnr_db > 28.0, "{jpeg} and {exact} in {bytes} bytes");
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn shrinking_what_changed_gives_what_shrinking_everything_does(
        width in 2..300u32,
        height in 1..200u32,
        max_width in 1..300u32,
        fills in prop::collection::vec((0..300u32, 0..200u32, 1..40u32, 1..40u32, 0..1u32 << 24), 1..9),
    ) {
        let mut screen = Picture::new(Size::new(width, height));
        screen.fill(screen.size().rect(), 0xFF_8001);
        let new = || Downscaler::new(Size::new(width, height), max_width).unwrap();
        let Some((mut stepwise, mut whole)) = new().zip(new()) else {
            prop_assert!(max_width >= width);
            return Ok(());
        };
        stepwise.shrink(screen.view(), |_| {});
        prop_assert!(stepwise.picture().rows().flatten().all(|&pixel| pixel == 0xFF_8001));
        for (x, y, width, height, colour) in fills {
            let rect = Rect::new(x, y, width, height).intersection(screen.size().rect());
            screen.fill(rect, colour);
            stepwise.damage(rect);
            stepwise.shrink(screen.view(), |_| {});
        }
        whole.shrink(screen.view(), |_| {});
        prop_assert_eq!(differing_pixels(stepwise.picture(), whole.picture()), 0);
    }
}
