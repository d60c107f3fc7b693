//! Guards the hot path with figures that do not depend on the clock.

use std::time::Duration;

use framewire_codec::{EncodeContext, OneThread, Size};
use framewire_scenes::{Replay, Scene};

const SIZE: Size = Size::new(1920, 1080);

/// Bytes of updates for each scene, refinement included and without video. Lower a figure when the codec improves.
const BYTES: [(&str, usize); 12] = [
    ("typing", 5553),
    ("scroll", 47_801),
    ("page", 88_113),
    ("back", 38_818),
    ("pan", 358_924),
    ("drag", 274_299),
    ("switch", 23_395),
    ("film", 3_509_443),
    ("zoom", 5_837_500),
    ("fade", 1_931_499),
    ("log", 108_328),
    ("glass", 5_301_401),
];

#[test]
fn no_scene_takes_more_bytes_than_it_did() {
    let taken = BYTES.map(|(name, _)| {
        let scene = Scene::named(name, SIZE).unwrap();
        let mut replay = Replay::opening(&scene, None);
        replay.play(&scene);
        assert_eq!(replay.wrong_pixels(), 0, "{name}");
        (name, replay.bytes())
    });
    // Versions of zstd and libjpeg differ a little.
    let holds = |((_, taken), (_, known)): (&(_, usize), (_, usize))| taken.abs_diff(known) * 20 <= known;
    assert!(taken.iter().zip(BYTES).all(holds), "more than 5% from the figures on record: {taken:?}");
}

/// Counts what Rust allocates. Buffers grow to fit on the first two passes, so the third is the steady state.
#[test]
fn a_steady_stream_allocates_nothing() {
    assert_eq!(allocation_counter::measure(|| drop(std::hint::black_box(Box::new(1)))).count_total, 1);
    for name in Scene::NAMES {
        let scene = Scene::named(name, Size::new(1280, 720)).unwrap();
        let Replay { mut screen, mut encoder, mut decoder, mut now, quality, .. } = Replay::opening(&scene, None);
        let mut update = Vec::with_capacity(framewire_codec::max_update_length(scene.size()));
        let mut pass = || {
            screen.paste(scene.pictures[0].view(), 0, 0);
            encoder.damage(scene.size().rect());
            for step in &scene.steps {
                now += Duration::from_secs(1) / scene.rate;
                encoder.damage(scene.paint(step, &mut screen));
                update.clear();
                let tools = EncodeContext { now, waited: Duration::ZERO, quality, workers: &OneThread, video: None };
                if encoder.encode(screen.view(), tools, &mut update).unwrap().is_some() {
                    decoder.decode(&update).unwrap();
                }
                update.clear();
                if encoder.refine(now, 1 << 17, 100, &OneThread, &mut update).unwrap().is_some() {
                    decoder.decode(&update).unwrap();
                }
            }
        };
        pass();
        pass();
        assert_eq!(allocation_counter::measure(pass).count_total, 0, "{name}");
    }
}
