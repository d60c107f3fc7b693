//! Between RGB and YCbCr, BT.601. Each kernel stops at the end of its shortest argument.

use crate::simd::vectorised;

/// Which values of YCbCr are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// 0 to 255, which loses the least.
    Full,
    /// 16 to 235 for luma, and to 240 for chroma.
    Limited,
}

impl Range {
    /// The black level, and the number of steps of luma and of chroma.
    #[inline(always)]
    fn levels(self) -> (i32, i32, i32) {
        match self {
            Self::Full => (0, 255, 255),
            Self::Limited => (16, 219, 224),
        }
    }
}

vectorised! {
    /// The luma of each pixel.
    pub fn luma(row: &[u32], luma: &mut [u8], range: Range) {
        let (black, steps, _) = range.levels();
        let [kr, kg, kb] = [9798, 19235, 3735].map(|weight| (weight * steps / 255) as u32);
        for (luma, pixel) in luma.iter_mut().zip(row) {
            let r = pixel >> 16 & 255;
            let g = pixel >> 8 & 255;
            let b = pixel & 255;
            *luma = ((kr * r + kg * g + kb * b + ((black as u32) << 15) + (1 << 14)) >> 15) as u8;
        }
    }

    /// The chroma of each square of four pixels.
    pub fn chroma(upper: &[u32], lower: &[u32], cb: &mut [u8], cr: &mut [u8], range: Range) {
        let [half, br, bg, rg, rb] = [16384, 5529, 10855, 13720, 2664].map(|weight| weight * range.levels().2 / 255);
        let squares = upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0);
        for ((cb, cr), (upper, lower)) in cb.iter_mut().zip(cr).zip(squares) {
            let sum = |mask: u32| (upper[0] & mask) + (upper[1] & mask) + (lower[0] & mask) + (lower[1] & mask);
            let red_blue = sum(0xFF_00FF);
            let g = (sum(0xFF00) >> 8) as i32;
            let r = (red_blue >> 16) as i32;
            let b = (red_blue & 0xFFFF) as i32;
            // Just under a half is added, so that pure blue and pure red stay at 255.
            let centre = (128 << 17) + (1 << 16) - 1;
            *cb = ((half * b - br * r - bg * g + centre) >> 17) as u8;
            *cr = ((half * r - rg * g - rb * b + centre) >> 17) as u8;
        }
    }

    /// The chroma of each pixel.
    pub fn full_chroma(row: &[u32], cb: &mut [u8], cr: &mut [u8], range: Range) {
        let [half, br, bg, rg, rb] = [16384, 5529, 10855, 13720, 2664].map(|weight| weight * range.levels().2 / 255);
        for ((cb, cr), pixel) in cb.iter_mut().zip(cr).zip(row) {
            let r = (pixel >> 16 & 255) as i32;
            let g = (pixel >> 8 & 255) as i32;
            let b = (pixel & 255) as i32;
            let centre = (128 << 15) + (1 << 14) - 1;
            *cb = ((half * b - br * r - bg * g + centre) >> 15) as u8;
            *cr = ((half * r - rg * g - rb * b + centre) >> 15) as u8;
        }
    }

    /// Pixels from luma, and chroma of the same width.
    pub fn from_ycbcr(luma: &[u8], cb: &[u8], cr: &[u8], row: &mut [u32], range: Range) {
        let (black, luma_steps, chroma_steps) = range.levels();
        let gain = (255 << 14) / luma_steps;
        let [rr, gb, gr, bb] = [22970, 5638, 11700, 29032].map(|weight| weight * 255 / chroma_steps);
        for (((pixel, &y), &cb), &cr) in row.iter_mut().zip(luma).zip(cb).zip(cr) {
            let y = (i32::from(y) - black) * gain + (1 << 13);
            let cb = i32::from(cb) - 128;
            let cr = i32::from(cr) - 128;
            let channel = |value: i32| (value >> 14).clamp(0, 255) as u32;
            *pixel = channel(y + rr * cr) << 16 | channel(y - gb * cb - gr * cr) << 8 | channel(y + bb * cb);
        }
    }

    /// Doubles a row of chroma in width, blending towards its neighbours and towards `far`, the next nearest row.
    /// `wide` holds twice as many samples as `near`.
    pub fn widen_chroma(near: &[u8], far: &[u8], wide: &mut [u8]) {
        let count = near.len().min(far.len()).min(wide.len() / 2);
        if count == 0 {
            return;
        }
        let column = |near: u8, far: u8| 3 * u16::from(near) + u16::from(far);
        wide[0] = ((column(near[0], far[0]) + 2) >> 2) as u8;
        wide[2 * count - 1] = ((column(near[count - 1], far[count - 1]) + 2) >> 2) as u8;
        let between = wide[1..2 * count - 1].as_chunks_mut::<2>().0;
        let lefts = near.iter().zip(far);
        let rights = near[1..].iter().zip(&far[1..]);
        for ((pair, left), right) in between.iter_mut().zip(lefts).zip(rights) {
            let left = column(*left.0, *left.1);
            let right = column(*right.0, *right.1);
            *pair = [((3 * left + right + 8) >> 4) as u8, ((left + 3 * right + 8) >> 4) as u8];
        }
    }
}
