//! Every kernel, on every instruction set of this processor, against a naive twin.

use framewire_sys::{HASH_WINDOW, RGB, Range, Simd};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

fn channels(pixel: u32) -> [f32; 3] {
    [16, 8, 0].map(|shift| (pixel >> shift & 255) as f32)
}

#[test]
fn this_processor_has_a_vector_kernel() {
    assert_ne!(Simd::best(), Simd::SCALAR);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn diff_marks_exactly_the_pixels_whose_colour_differs(
        row in vec(any::<u32>(), 0..400),
        flips in vec((any::<usize>(), 0..32u32), 0..12),
        skip in 0..8usize,
    ) {
        let a = &row[skip.min(row.len())..];
        let mut b = a.to_vec();
        for (at, bit) in flips {
            if let Some(pixel) = b.get_mut(at % a.len().max(1)) {
                *pixel ^= 1 << bit;
            }
        }
        let mut expected = vec![0u64; a.len().div_ceil(64)];
        for i in (0..a.len()).filter(|&i| a[i] & RGB != b[i] & RGB) {
            expected[i / 64] |= 1 << (i % 64);
        }
        for simd in Simd::available() {
            let mut changed = vec![!0; expected.len()];
            prop_assert_eq!(simd.diff(a, &b, &mut changed), expected.iter().any(|&word| word != 0));
            let mut prefetching = vec![!0; changed.len()];
            simd.diff_prefetching(a, &b, &mut prefetching, [1920, usize::MAX]);
            prop_assert_eq!(&prefetching, &changed);
            prop_assert_eq!(&changed, &expected, "{}", simd.name());
        }
    }

    #[test]
    fn packing_and_copying_keep_the_colours(row in vec(any::<u32>(), 0..200)) {
        let colours: Vec<_> = row.iter().map(|pixel| pixel & RGB).collect();
        for simd in Simd::available() {
            let mut rgb = vec![0; row.len() * 3];
            let mut back = vec![0; row.len()];
            simd.pack_rgb(&row, &mut rgb);
            prop_assert!(rgb.chunks(3).zip(&row).all(|(rgb, pixel)| rgb == &pixel.to_be_bytes()[1..]));
            simd.unpack_rgb(&rgb, &mut back);
            prop_assert_eq!(&back, &colours);
            simd.copy_tagged(&row, &mut back, 0x8100_0000);
            prop_assert!(back.iter().zip(&colours).all(|(tagged, colour)| *tagged == colour | 0x8100_0000));
        }
    }

    #[test]
    fn a_window_has_one_hash_wherever_it_lies(row in vec(any::<u32>(), 0..200), limit in any::<u32>()) {
        for simd in Simd::available() {
            let mut hashes = [0; 200];
            let mut scratch = [0; 200];
            let count = simd.window_hashes(&row, &mut hashes, &mut scratch);
            prop_assert_eq!(count, row.windows(HASH_WINDOW).len());
            for (window, hash) in row.windows(HASH_WINDOW).zip(hashes) {
                let window = window.iter().map(|pixel| pixel & RGB).collect::<Vec<_>>();
                let mut alone = [0; 32];
                Simd::SCALAR.window_hashes(&window, &mut alone, &mut scratch);
                prop_assert_eq!(hash, alone[0]);
            }
            let rare = (0..count.saturating_sub(1).min(64)).filter(|&i| hashes[i] < limit && hashes[i] != hashes[i + 1]);
            prop_assert_eq!(simd.rare_hashes(&hashes[..count], limit), rare.map(|i| 1 << i).sum::<u64>());
        }
    }

    #[test]
    fn colour_conversion_is_bt601(pixel in prop_oneof![any::<u32>(), Just(0xFF), Just(0xFF_0000)], full in any::<bool>()) {
        let [r, g, b] = channels(pixel);
        let y = 0.299 * r + 0.587 * g + 0.114 * b;
        let (range, black, luma, chroma) = if full { (Range::Full, 0.0, 1.0, 1.0) } else { (Range::Limited, 16.0, 219.0 / 255.0, 224.0 / 255.0) };
        let expected = [black + luma * y, 128.0 + chroma * (b - y) / 1.772, 128.0 + chroma * (r - y) / 1.402];
        for simd in Simd::available() {
            let row = [pixel; 70];
            let mut luma = [0; 70];
            let mut cb = [0; 35];
            let mut cr = [0; 35];
            simd.luma(&row, &mut luma, range);
            simd.chroma(&row, &row, &mut cb, &mut cr, range);
            let [mut full_cb, mut full_cr] = [[0; 70]; 2];
            simd.full_chroma(&row, &mut full_cb, &mut full_cr, range);
            let expected = expected.into_iter().chain([expected[1], expected[2]]);
            for (plane, expected) in [&luma[..], &cb, &cr, &full_cb, &full_cr].into_iter().zip(expected) {
                prop_assert!(plane.iter().all(|&value| (f32::from(value) - expected).abs() <= 0.53));
            }
            let mut wide_cb = [0; 70];
            let mut wide_cr = [0; 70];
            let mut back = [0; 70];
            simd.widen_chroma(&cb, &cb, &mut wide_cb);
            simd.widen_chroma(&cr, &cr, &mut wide_cr);
            simd.from_ycbcr(&luma, &wide_cb, &wide_cr, &mut back, range);
            let tolerance = if full { 1.0 } else { 2.0 };
            for back in back {
                prop_assert!(channels(back).into_iter().zip([r, g, b]).all(|(a, b)| (a - b).abs() <= tolerance));
            }
        }
    }

    #[test]
    fn the_other_kernels_agree_with_their_scalar_twins(pairs in vec((any::<u32>(), any::<u32>()), 1..200), keep in any::<u32>()) {
        let (row, above): (Vec<_>, Vec<_>) = pairs.iter().map(|(a, b)| (a & keep & 0xFF1F_0F1F, b & keep)).unzip();
        let run = |simd: Simd| {
            let [mut green, mut red, mut blue, mut wide] = [[0; 400]; 4];
            simd.photo_residuals(&row, &above, &mut green, &mut red, &mut blue);
            simd.widen_chroma(&green[..row.len()], &red, &mut wide);
            (green, red, blue, wide, simd.count_texture(&row, &above), simd.is_flat(&row, row[0]))
        };
        for simd in Simd::available() {
            prop_assert_eq!(run(simd), run(Simd::SCALAR));
        }
    }
}
