//! Each hot stage at 1080p and 4K. Every benchmark first checks the answer of what it times.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use criterion::{Criterion, criterion_group, criterion_main};
use framewire_codec::{Decoder, EncodeContext, Encoder, OneThread, OptionalOps, Picture, Range, Size};
use framewire_scenes::{HalfSizeFrame, Replay, Scene, art::photograph, differing_pixels, psnr};
use framewire_sys::Simd;

const SIZES: [(&str, Size); 2] = [("1080p", Size::new(1920, 1080)), ("4K", Size::new(3840, 2160))];

fn diff(criterion: &mut Criterion) {
    for (label, size) in SIZES {
        let mut group = criterion.benchmark_group(format!("diff/{label}"));
        let a = photograph(size, 1, 0.0);
        let b = a.clone();
        let mut other = a.clone();
        other.rows_mut(size.rect()).last().unwrap()[7] ^= 1;
        let mut bits = vec![0; size.width.div_ceil(64) as usize];
        let mut differs = |simd: Simd, b: &Picture| {
            a.view().rows().zip(b.view().rows()).fold(false, |any, (a, b)| any | simd.diff(a, b, &mut bits))
        };

        // Comparing slices of integers is a call of memcmp.
        group.bench_function("memcmp", |bencher| {
            bencher.iter(|| assert!(black_box(a.view().raw().0) == b.view().raw().0))
        });
        for simd in Simd::available() {
            assert!(differs(simd, &other));
            group.bench_function(simd.name(), |bencher| bencher.iter(|| assert!(!differs(simd, black_box(&b)))));
        }
        let mut replay = Replay::new(a.clone(), None);
        replay.send(size.rect());
        group.bench_function("encoder", |bencher| bencher.iter(|| assert!(replay.send(size.rect()).is_none())));
    }
}

/// The time that the encoder and the decoder take over a scene's steps, and over refining what they left.
fn time_scene(scene: &Scene, has_video: bool) -> [Duration; 2] {
    let video = has_video.then(|| HalfSizeFrame::new(scene.size()).pair());
    let Replay { mut screen, mut encoder, mut decoder, mut video, mut now, quality, .. } =
        Replay::opening(scene, video);
    let mut times = [Duration::ZERO; 2];
    let mut update = Vec::new();
    for step in scene.steps.iter().map(Some).chain([None]) {
        now += Duration::from_secs(1) / scene.rate;
        if let Some(step) = step {
            encoder.damage(scene.paint(step, &mut screen));
        }
        update.clear();
        let video = video.as_mut().map(|video| &mut **video as _);
        let start = Instant::now();
        let summary = match step {
            Some(_) => encoder.encode(
                screen.view(),
                EncodeContext { now, waited: Duration::ZERO, quality, workers: &OneThread, video },
                &mut update,
            ),
            None => encoder.refine(Duration::MAX, usize::MAX, 100, &OneThread, &mut update),
        };
        let encoded = Instant::now();
        if summary.unwrap().is_some() {
            decoder.decode(&update).unwrap();
        }
        times[0] += encoded - start;
        times[1] += encoded.elapsed();
    }
    assert_eq!(differing_pixels(screen.view(), decoder.picture()), 0);
    times.map(|time| time / scene.steps.len() as u32)
}

/// Times are for one step.
fn scenes(criterion: &mut Criterion) {
    for (label, size) in SIZES {
        let as_video = ["film", "zoom", "fade", "glass"].map(|name| (name, true));
        for (name, has_video) in Scene::NAMES.map(|name| (name, false)).into_iter().chain(as_video) {
            let suffix = if has_video { " as video" } else { "" };
            let scene = std::cell::LazyCell::new(|| Scene::named(name, size).unwrap());
            for (side, stage) in ["encode", "decode"].into_iter().enumerate() {
                // A pass is a whole scene, and already the mean of many steps, so each sample is one pass.
                criterion.bench_function(&format!("{stage}/{label}/{name}{suffix}"), |bencher| {
                    bencher.iter_custom(|steps| time_scene(&scene, has_video)[side].mul_f64(steps as f64));
                });
            }
        }
    }
}

fn keyframes(criterion: &mut Criterion) {
    for (label, size) in SIZES {
        let screen = Scene::drag(size, 0).pictures.swap_remove(0);
        let encode = || {
            let mut encoder = Encoder::new(size, OptionalOps::ALL).unwrap();
            let mut lossy = Vec::new();
            let tools = EncodeContext {
                now: Duration::ZERO,
                waited: Duration::ZERO,
                quality: Replay::QUALITY,
                workers: &OneThread,
                video: None,
            };
            encoder.encode(screen.view(), tools, &mut lossy).unwrap();
            (encoder, lossy)
        };
        let refine = |(mut encoder, _): (Encoder, _)| {
            let mut exact = Vec::new();
            encoder.refine(Duration::MAX, usize::MAX, 100, &OneThread, &mut exact).unwrap();
            exact
        };
        let lossy = encode().1;
        let exact = refine(encode());
        let mut decoder = Decoder::new(None).unwrap();
        decoder.decode(&lossy).unwrap();
        assert!(psnr(screen.view(), decoder.picture()) > 38.0);
        decoder.decode(&exact).unwrap();
        assert_eq!(differing_pixels(screen.view(), decoder.picture()), 0);

        criterion.bench_function(&format!("encode/{label}/keyframe"), |bencher| bencher.iter(encode));
        criterion.bench_function(&format!("encode/{label}/refinement"), |bencher| {
            bencher.iter_batched(encode, refine, criterion::BatchSize::PerIteration);
        });
        criterion.bench_function(&format!("decode/{label}/keyframe and refinement"), |bencher| {
            bencher.iter(|| decoder.decode(&lossy).and_then(|()| decoder.decode(&exact)).unwrap());
        });
    }
}

fn colour(criterion: &mut Criterion) {
    for (label, size) in SIZES {
        let simd = Simd::best();
        let width = size.width as usize;
        let picture = photograph(size, 1, 0.0);
        let to_planes = |[luma, cb, cr]: &mut [Vec<u8>; 3]| {
            for (row, luma) in picture.view().rows().zip(luma.chunks_mut(width)) {
                simd.luma(row, luma, Range::Full);
            }
            for ((cb, cr), y) in cb.chunks_mut(width / 2).zip(cr.chunks_mut(width / 2)).zip((0..).step_by(2)) {
                simd.chroma(picture.view().row(y), picture.view().row(y + 1), cb, cr, Range::Full);
            }
        };
        let from_planes = |[luma, cb, cr]: &[Vec<u8>; 3], back: &mut Picture| {
            let mut wide = [vec![0; width], vec![0; width]];
            for (y, row) in back.rows_mut(size.rect()).enumerate() {
                for (plane, wide) in [cb, cr].into_iter().zip(&mut wide) {
                    let near = &plane[y / 2 * width / 2..][..width / 2];
                    simd.widen_chroma(near, near, wide);
                }
                simd.from_ycbcr(&luma[y * width..], &wide[0], &wide[1], row, Range::Full);
            }
        };
        let mut planes = [1, 4, 4].map(|part| vec![0; size.area() / part]);
        let mut back = Picture::new(size);
        to_planes(&mut planes);
        from_planes(&planes, &mut back);
        assert!(psnr(picture.view(), back.view()) > 45.0);
        criterion
            .bench_function(&format!("colour/{label}/to 4:2:0"), |bencher| bencher.iter(|| to_planes(&mut planes)));
        let to_full_planes = |[luma, cb, cr]: &mut [Vec<u8>; 3]| {
            for (row, at) in picture.view().rows().zip((0..).step_by(width)) {
                simd.luma(row, &mut luma[at..], Range::Full);
                simd.full_chroma(row, &mut cb[at..], &mut cr[at..], Range::Full);
            }
        };
        let mut full_planes = [(); 3].map(|()| vec![0; size.area()]);
        to_full_planes(&mut full_planes);
        assert!(full_planes[0] == planes[0] && full_planes[1][0].abs_diff(planes[1][0]) < 4);
        criterion.bench_function(&format!("colour/{label}/to 4:4:4"), |bencher| {
            bencher.iter(|| to_full_planes(&mut full_planes))
        });
        criterion.bench_function(&format!("colour/{label}/from 4:2:0"), |bencher| {
            bencher.iter(|| from_planes(&planes, &mut back))
        });
    }
}

fn upscale(criterion: &mut Criterion) {
    for (label, size) in SIZES {
        let frame = HalfSizeFrame::new(size);
        let mut replay = Replay::new(Picture::new(size), Some(frame.pair()));
        for seed in 1..4 {
            replay.screen = photograph(size, seed, 0.0);
            replay.send(size.rect());
        }
        assert_eq!(replay.decoder.picture().row(202)[202], frame.0.view().row(101)[101] & framewire_sys::RGB);
        criterion.bench_function(&format!("decode/{label}/half size"), |bencher| {
            bencher.iter_custom(|frames| {
                let mut time = Duration::ZERO;
                for _ in 0..frames {
                    let (last, earlier) = replay.updates.split_last().unwrap();
                    for (_, update) in earlier {
                        replay.decoder.decode(update).unwrap();
                    }
                    let start = Instant::now();
                    replay.decoder.decode(&last.1).unwrap();
                    time += start.elapsed();
                }
                time
            });
        });
    }
}

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    targets = diff, scenes, keyframes, colour, upscale
}
criterion_main!(stages);
