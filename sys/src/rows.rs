//! Kernels that work along one row. Each stops at the end of its shortest argument.

use crate::{RGB, simd::vectorised};

/// How many pixels one of [`Simd::window_hashes`](crate::Simd::window_hashes) covers.
pub const HASH_WINDOW: usize = 32;

vectorised! {
    /// Copies colours, and gives each pixel the top byte of `tag`.
    pub fn copy_tagged(from: &[u32], to: &mut [u32], tag: u32) {
        for (to, from) in to.iter_mut().zip(from) {
            *to = from & RGB | tag;
        }
    }

    /// Whether every pixel has the colour of `pixel`.
    pub fn is_flat(row: &[u32], pixel: u32) -> bool {
        row.iter().fold(0, |any, other| any | (other ^ pixel)) & RGB == 0
    }

    /// Writes R, G, B for each pixel.
    pub fn pack_rgb(row: &[u32], rgb: &mut [u8]) {
        for (rgb, pixel) in rgb.as_chunks_mut::<3>().0.iter_mut().zip(row) {
            *rgb = [(pixel >> 16) as u8, (pixel >> 8) as u8, *pixel as u8];
        }
    }

    /// The reverse of [`pack_rgb`](Self::pack_rgb).
    pub fn unpack_rgb(rgb: &[u8], row: &mut [u32]) {
        for (pixel, &[r, g, b]) in row.iter_mut().zip(rgb.as_chunks::<3>().0) {
            *pixel = u32::from_be_bytes([0, r, g, b]);
        }
    }

    /// Counts the pixels after the first that differ from both the one to their left and the one above; and, of
    /// those, the ones within 15 levels of the left one in every channel.
    pub fn count_texture(row: &[u32], above: &[u32]) -> (u32, u32) {
        let mut busy = 0;
        let mut soft = 0;
        // Slices, since a loop over `skip` is not vectorised in a build with one codegen unit.
        let (Some(here), Some(up)) = (row.get(1..), above.get(1..)) else { return (0, 0) };
        for ((&left, &pixel), &above) in row.iter().zip(here).zip(up) {
            let differs = ((pixel ^ left) & RGB != 0) & ((pixel ^ above) & RGB != 0);
            let near = |shift: u32| (pixel >> shift & 255).wrapping_sub(left >> shift & 255).wrapping_add(15) <= 30;
            busy += u32::from(differs);
            soft += u32::from(differs & near(0) & near(8) & near(16));
        }
        (busy, soft)
    }

    /// Writes G, R - G and B - G, each less its prediction left + above - above left, for the pixels after the first.
    pub fn photo_residuals(row: &[u32], above: &[u32], green: &mut [u8], red: &mut [u8], blue: &mut [u8]) {
        let count = row.len().min(above.len()).saturating_sub(1).min(green.len()).min(red.len()).min(blue.len());
        if count == 0 {
            return;
        }
        let left = &row[..count];
        let here = &row[1..=count];
        let corner = &above[..count];
        let up = &above[1..=count];
        let green = &mut green[..count];
        let red = &mut red[..count];
        let blue = &mut blue[..count];
        for i in 0..count {
            let residual = |shift: u32| {
                let sum = (here[i] >> shift).wrapping_add(corner[i] >> shift);
                sum.wrapping_sub(left[i] >> shift).wrapping_sub(up[i] >> shift)
            };
            green[i] = residual(8) as u8;
            red[i] = residual(16).wrapping_sub(residual(8)) as u8;
            blue[i] = residual(0).wrapping_sub(residual(8)) as u8;
        }
    }

    /// Hashes each run of [`HASH_WINDOW`] pixels into `hashes`, and returns how many runs there are. `hashes` and
    /// `scratch` are at least as long as the row.
    pub fn window_hashes(row: &[u32], hashes: &mut [u32], scratch: &mut [u32]) -> usize {
        // Each pass joins two windows into one of twice the length: five passes, not 32 steps a pixel.
        #[inline(always)]
        fn join(from: &[u32], to: &mut [u32], half: usize, keep: u32, factor: u32) -> usize {
            for ((to, first), second) in to.iter_mut().zip(from).zip(&from[half..]) {
                *to = ((first & keep).rotate_left(13) ^ (second & keep)).wrapping_add(1).wrapping_mul(factor);
            }
            from.len() - half
        }
        if row.len() < HASH_WINDOW {
            return 0;
        }
        let count = join(row, hashes, 1, RGB, 0x9E37_79B1);
        let count = join(&hashes[..count], scratch, 2, !0, 0x85EB_CA6B);
        let count = join(&scratch[..count], hashes, 4, !0, 0xC2B2_AE35);
        let count = join(&hashes[..count], scratch, 8, !0, 0x27D4_EB2F);
        join(&scratch[..count], hashes, 16, !0, 0x1656_67B1)
    }

    /// Of the first 64 hashes, marks those below `limit` that differ from the next. A flat run marks none.
    pub fn rare_hashes(hashes: &[u32], limit: u32) -> u64 {
        #[inline(always)]
        fn half(hashes: &[u32], limit: u32) -> u32 {
            let rare = |i: usize, hash: u32, next: u32| u32::from((hash < limit) & (hash != next)) << i;
            let mut bits = 0;
            match hashes.first_chunk::<33>() {
                Some(hashes) => for i in 0..32 {
                    bits |= rare(i, hashes[i], hashes[i + 1]);
                },
                None => for (i, pair) in hashes.windows(2).enumerate() {
                    bits |= rare(i, pair[0], pair[1]);
                },
            }
            bits
        }
        u64::from(half(hashes, limit)) | u64::from(half(hashes.get(32..).unwrap_or(&[]), limit)) << 32
    }
}
