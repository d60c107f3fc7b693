//! Writes the test vectors that every decoder must match: `cargo run --example write_vectors DIR`.
//! The files in `vectors/` pin the format, so add new files beside them and never replace any.

use std::{path::PathBuf, time::Duration};

use framewire_codec::{Decoder, Encoder, OptionalOps, Quality, Rect, Size};
use framewire_scenes::{
    Blit, Font, Replay, Scene,
    art::{Theme, photograph},
};

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut length = bytes.len();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend_from_slice(bytes);
}

fn record(scene: &Scene, quality: Quality, ops: OptionalOps) -> Vec<u8> {
    let mut replay = Replay::new(scene.pictures[0].clone(), None);
    replay.encoder = Encoder::new(scene.size(), ops).unwrap();
    replay.quality = quality;
    replay.send(scene.size().rect());
    let (last, steps) = scene.steps.split_last().unwrap();
    for step in steps {
        replay.now += Duration::from_secs(1) / scene.rate;
        let damage = scene.paint(step, &mut replay.screen);
        replay.send(damage);
    }
    // A merge makes the next update start a new zstd frame.
    replay.encoder.absorb(&Encoder::new(scene.size(), ops).unwrap()).unwrap();
    let damage = scene.paint(last, &mut replay.screen);
    replay.send(damage);
    replay.rest();

    let mut decoder = Decoder::new(None).unwrap();
    let mut out = Vec::new();
    let is_lossy = replay.updates.iter().any(|(summary, _)| summary.jpeg > 0);
    for (index, (_, update)) in replay.updates.iter().enumerate() {
        decoder.decode(update).unwrap();
        let rgb = decoder.picture().to_rgb();
        let mut packed = Vec::with_capacity(zstd_safe::compress_bound(rgb.len()));
        zstd_safe::compress(&mut packed, &rgb, 19).unwrap();
        put_bytes(&mut out, update);
        out.push(if is_lossy && index + 1 < replay.updates.len() { 2 } else { 0 });
        put_bytes(&mut out, &packed);
    }
    out
}

fn main() {
    let folder = PathBuf::from(std::env::args().nth(1).expect("a folder to write to"));
    let size = Size::new(201, 139);
    let scenes = [
        ("typing", Scene::typing(Size::new(97, 71), Theme::BITMAP, 4), Quality::EXACT),
        ("scroll", Scene::scroll(size, Theme::LIGHT, &[(0, 30), (5, 40), (-5, -40), (0, -30), (0, 9)]), Quality::EXACT),
        ("switch", Scene::switch(size, 5), Quality::EXACT),
        ("photo", Scene::pan(Size::new(171, 121), 3), Quality { exact_pixels: 0, ..Replay::QUALITY }),
    ];
    let write = |name: &str, bytes| std::fs::write(folder.join(format!("{name}.bin")), bytes).unwrap();
    for (name, scene, quality) in scenes {
        write(name, record(&scene, quality, OptionalOps::NONE));
    }
    let shifts = [(0, 7), (0, 31), (3, 9), (0, 12)];
    let with_columns = [
        ("columns-scroll", Scene::scroll(size, Theme::LIGHT, &shifts)),
        ("columns-predicted", Scene::scroll(size, Theme { inks: [0xFB_4934; 3], ..Theme::DARK }, &shifts)),
        ("columns-subpixel", Scene::log(Size::new(271, 99), Font::SUBPIXEL, 3)),
    ];
    for (name, scene) in with_columns {
        write(name, record(&scene, Quality::EXACT, OptionalOps { strip: false, ..OptionalOps::ALL }));
    }
    // Noise has residuals of every size, and the steps are a column, a row, and two strips at once.
    let size = Size::new(91, 71);
    let mut photo = photograph(size, 6, 0.0);
    let mut state = 1u32;
    for pixel in photo.rows_mut(Rect::new(20, 10, 30, 9)).flatten() {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        *pixel = state >> 8;
    }
    let blit = |rect| Blit { picture: 1, from: rect, to: rect };
    let [column, row, tall, wide] =
        [Rect::new(5, 3, 1, 60), Rect::new(9, 0, 50, 1), Rect::new(70, 2, 4, 40), Rect::new(0, 66, 60, 3)].map(blit);
    let steps = vec![vec![column], vec![row], vec![tall, wide]];
    let strips = Scene { pictures: vec![photo, photograph(size, 7, 0.0)], steps, rate: 30 };
    write("strips", record(&strips, Quality::EXACT, OptionalOps::ALL));
}
