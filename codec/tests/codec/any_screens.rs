//! Any sequence of screens decodes exactly.

use std::{sync::LazyLock, time::Duration};

use framewire_codec::{Picture, Quality, Rect, Size};
use framewire_scenes::{
    Replay,
    art::{Theme, page, photograph},
    differing_pixels,
};
use proptest::{collection::vec, prelude::*};

use crate::{fake_video, seeded};

const MAX_SIZE: Size = Size::new(420, 300);
const SOURCE_SIZE: Size = Size::new(520, 400);

static SOURCES: LazyLock<Vec<Picture>> = LazyLock::new(|| {
    let mut noise = Picture::new(SOURCE_SIZE);
    let mut state = 1u32;
    for pixel in noise.rows_mut(SOURCE_SIZE.rect()).flatten() {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        *pixel = state.rotate_left(12);
    }
    let pages = [Theme::LIGHT, Theme::DARK, Theme::BITMAP].map(|theme| page(SOURCE_SIZE, theme, 1));
    (0..5).map(|frame| photograph(SOURCE_SIZE, 1, frame as f32)).chain(pages).chain([noise]).collect()
});

#[derive(Clone, Debug)]
enum Action {
    Fill(Rect, u32),
    Show(Rect, usize, u32, u32),
    Move(Rect, i32, i32),
    Video(Rect),
    /// Brings back an earlier screen.
    Recall(usize),
    Wait(u64),
    Refine(usize),
}

fn actions() -> impl Strategy<Value = Vec<(Action, bool)>> {
    let rect = || {
        let large = (0..80u32, 0..80u32, 170..420u32, 100..300u32);
        prop_oneof![(0..400u32, 0..280u32, 1..90u32, 1..90u32), large].prop_map(|(x, y, w, h)| Rect::new(x, y, w, h))
    };
    let action = prop_oneof![
        1 => (rect(), any::<u32>()).prop_map(|(rect, colour)| Action::Fill(rect, colour)),
        4 => (rect(), 0..9usize, 0..100u32, 0..100u32).prop_map(|(rect, source, x, y)| Action::Show(rect, source, x, y)),
        3 => (rect(), prop_oneof![Just(0), -70..70], prop_oneof![Just(0), -70..70]).prop_map(|(r, x, y)| Action::Move(r, x, y)),
        1 => rect().prop_map(Action::Video),
        2 => any::<usize>().prop_map(Action::Recall),
        1 => (0..600u64).prop_map(Action::Wait),
        1 => (1..50_000usize).prop_map(Action::Refine),
    ];
    vec((action, any::<bool>()), 1..30)
}

fn sizes() -> impl Strategy<Value = Size> {
    prop_oneof![1 => (1..70u32, 1..70u32), 5 => (200..=MAX_SIZE.width, 130..=MAX_SIZE.height)]
        .prop_map(|(w, h)| Size::new(w, h))
}

/// Applies the actions to the screen, and calls `send` with the damage of each change.
fn perform(replay: &mut Replay, actions: &[(Action, bool)], mut send: impl FnMut(&mut Replay, Rect)) {
    let whole = replay.screen.size().rect();
    let mut history = vec![replay.screen.clone()];
    for (action, damages_all) in actions {
        let mut show = |replay: &mut Replay, from: &Picture, source: Rect, rect: Rect| {
            if !rect.is_empty() {
                replay.screen.paste(from.view().crop(Rect { x: source.x, y: source.y, ..rect }), rect.x, rect.y);
            }
            replay.now += Duration::from_millis(30);
            send(replay, if *damages_all { whole } else { rect });
        };
        match *action {
            Action::Fill(rect, colour) => {
                let mut flat = Picture::new(whole.size());
                flat.fill(whole, colour);
                show(replay, &flat, whole, rect.intersection(whole));
            }
            Action::Show(rect, source, x, y) => {
                show(replay, &SOURCES[source], Rect::new(x, y, 0, 0), rect.intersection(whole))
            }
            Action::Move(rect, dx, dy) => {
                let target = rect.intersection(whole).shifted(dx, dy).intersection(whole);
                show(replay, &replay.screen.clone(), target.shifted(-dx, -dy), target);
            }
            Action::Video(rect) => {
                for frame in &SOURCES[..5] {
                    show(replay, frame, whole, rect.intersection(whole));
                }
            }
            Action::Recall(index) => show(replay, &history[index % history.len()], whole, whole),
            Action::Wait(milliseconds) => replay.now += Duration::from_millis(milliseconds),
            Action::Refine(pixels) => _ = replay.refine(pixels),
        }
        history.push(replay.screen.clone());
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn lossless_updates_are_exact_after_each(size in sizes(), actions in actions(), has_optional_ops in any::<bool>()) {
        let replay = Replay::new(Picture::new(size), None);
        let mut replay = if has_optional_ops { replay } else { replay.without_optional_ops() };
        replay.quality = Quality::EXACT;
        perform(&mut replay, &actions, |replay, damage| {
            replay.send(damage);
            assert_eq!(replay.wrong_pixels(), 0);
        });
    }

    #[test]
    fn lossy_updates_are_exact_whenever_the_encoder_says_so(
        size in sizes(),
        actions in actions(),
        video_frames in prop_oneof![0..4usize, Just(1000)],
        is_half_size: bool,
        exact_pixels in prop_oneof![Just(0), Just(20_000)],
        budget in prop_oneof![0..3000usize, Just(usize::MAX)],
    ) {
        let mut replay = Replay::new(Picture::new(size), fake_video::pair_of_size(video_frames, is_half_size));
        replay.quality = Quality { jpeg: 60, exact_pixels, budget, ..Quality::EXACT };
        replay.send(size.rect());
        perform(&mut replay, &actions, |replay, damage| {
            replay.send(damage);
            assert!(replay.encoder.refine_at().is_some() || replay.wrong_pixels() == 0);
        });
        replay.rest();
        prop_assert_eq!(replay.wrong_pixels(), 0);
    }

    #[test]
    fn after_a_reset_a_new_viewer_ends_exact(size in sizes(), before in actions(), after in actions()) {
        let mut replay = Replay::new(Picture::new(size), fake_video::pair(1000));
        perform(&mut replay, &before, |replay, damage| _ = replay.send(damage));
        replay.encoder.reset().unwrap();
        let mut replay = Replay { encoder: replay.encoder, ..Replay::new(replay.screen, fake_video::pair(1000)) };
        prop_assert!(replay.send(Rect::default()).unwrap().keyframe);
        perform(&mut replay, &[before, after].concat(), |replay, damage| _ = replay.send(damage));
        replay.rest();
        prop_assert_eq!(replay.wrong_pixels(), 0);
    }

    #[test]
    fn after_a_merge_the_viewers_of_both_lanes_end_exact(size in sizes(), before in actions(), after in actions()) {
        let mut main = Replay::new(Picture::new(size), fake_video::pair(1000));
        main.send(size.rect());
        perform(&mut main, &before, |main, damage| _ = main.send(damage));
        let mut joined = Replay::new(main.screen.clone(), fake_video::pair(1000));
        joined.quality.exact_pixels = 0;
        joined.send(size.rect());

        main.encoder.absorb(&joined.encoder).unwrap();
        main.updates.clear();
        perform(&mut main, &after, |main, damage| _ = main.send(damage));
        main.rest();
        for (_, update) in &main.updates {
            joined.decoder.decode(update).unwrap();
        }
        prop_assert_eq!(main.wrong_pixels(), 0);
        prop_assert_eq!(differing_pixels(joined.decoder.picture(), main.screen.view()), 0);
    }
}
