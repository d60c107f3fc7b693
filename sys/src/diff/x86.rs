//! Most 64-pixel words are equal, so each kernel first tests the whole word at once.

use std::{arch::x86_64::*, array};

use super::by_words;
use crate::RGB;

const PIXELS_PER_CACHE_LINE: usize = 16;

#[inline]
#[target_feature(enable = "sse")]
fn prefetch(words: [&[u32; 64]; 2], ahead: [usize; 2]) {
    if ahead != [0; 2] {
        for offset in (0..64).step_by(PIXELS_PER_CACHE_LINE) {
            for (word, ahead) in words.into_iter().zip(ahead) {
                _mm_prefetch::<_MM_HINT_T0>(word.as_ptr().wrapping_add(ahead).wrapping_add(offset).cast());
            }
        }
    }
}

#[target_feature(enable = "avx2")]
pub(super) fn avx2(a: &[u32], b: &[u32], changed: &mut [u64], ahead: [usize; 2]) -> bool {
    let rgb = _mm256_set1_epi32(RGB as i32);
    let xor = |a: &[u32; 8], b: &[u32; 8]| {
        // SAFETY: each array is the 32 bytes that an unaligned load reads.
        unsafe { _mm256_xor_si256(_mm256_loadu_si256(a.as_ptr().cast()), _mm256_loadu_si256(b.as_ptr().cast())) }
    };
    let differing = |xor| _mm256_cmpgt_epi32(_mm256_and_si256(xor, rgb), _mm256_setzero_si256());
    let bits_of_32 = |xors: &[__m256i]| {
        let low = _mm256_packs_epi32(differing(xors[0]), differing(xors[1]));
        let high = _mm256_packs_epi32(differing(xors[2]), differing(xors[3]));
        // Packing works within 128-bit halves, which leaves groups of four pixels interleaved.
        let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        u64::from(_mm256_movemask_epi8(_mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order)) as u32)
    };
    let word = |a: &[u32; 64], b: &[u32; 64]| {
        prefetch([a, b], ahead);
        let a = a.as_chunks().0;
        let b = b.as_chunks().0;
        let xors: [__m256i; 8] = array::from_fn(|i| xor(&a[i], &b[i]));
        let any = xors.iter().fold(_mm256_setzero_si256(), |any, &xor| _mm256_or_si256(any, xor));
        if _mm256_testz_si256(any, rgb) == 1 { 0 } else { bits_of_32(&xors[..4]) | bits_of_32(&xors[4..]) << 32 }
    };
    by_words(a, b, changed, word, |a, b| _mm256_movemask_ps(_mm256_castsi256_ps(differing(xor(a, b)))) as u64)
}

#[target_feature(enable = "sse2")]
pub(super) fn sse2(a: &[u32], b: &[u32], changed: &mut [u64], ahead: [usize; 2]) -> bool {
    let xor = |a: &[u32; 4], b: &[u32; 4]| {
        // SAFETY: each array is the 16 bytes that an unaligned load reads.
        unsafe { _mm_xor_si128(_mm_loadu_si128(a.as_ptr().cast()), _mm_loadu_si128(b.as_ptr().cast())) }
    };
    let bits_of_4 = |xor| {
        let differing = _mm_cmpgt_epi32(_mm_and_si128(xor, _mm_set1_epi32(RGB as i32)), _mm_setzero_si128());
        _mm_movemask_ps(_mm_castsi128_ps(differing)) as u64
    };
    let bits = |a: &[u32], b: &[u32]| {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        pairs.enumerate().fold(0, |bits, (i, (a, b))| bits | bits_of_4(xor(a, b)) << (4 * i))
    };
    let word = |a: &[u32; 64], b: &[u32; 64]| {
        prefetch([a, b], ahead);
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        let any = pairs.fold(_mm_setzero_si128(), |any, (a, b)| _mm_or_si128(any, xor(a, b)));
        if bits_of_4(any) == 0 { 0 } else { bits(a, b) }
    };
    by_words(a, b, changed, word, |a, b| bits(a, b))
}
