use std::arch::aarch64::*;

use super::by_words;
use crate::RGB;

#[target_feature(enable = "neon")]
pub(super) fn diff(a: &[u32], b: &[u32], changed: &mut [u64]) -> bool {
    // SAFETY: the array is the four lanes that the load reads.
    let load = |lanes: &[u32; 4]| unsafe { vld1q_u32(lanes.as_ptr()) };
    let rgb = vdupq_n_u32(RGB);
    let weights = load(&[1, 2, 4, 8]);
    // NEON cannot gather a bit from each lane, so the lanes' weights are summed.
    let bits_of_4 = |xor| u64::from(vaddvq_u32(vandq_u32(vtstq_u32(xor, rgb), weights)));
    let bits = |a: &[u32], b: &[u32]| {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        pairs.enumerate().fold(0, |bits, (i, (a, b))| bits | bits_of_4(veorq_u32(load(a), load(b))) << (4 * i))
    };
    let word = |a: &[u32; 64], b: &[u32; 64]| {
        let pairs = a.as_chunks().0.iter().zip(b.as_chunks().0);
        let any = pairs.fold(vdupq_n_u32(0), |any, (a, b)| vorrq_u32(any, veorq_u32(load(a), load(b))));
        if bits_of_4(any) == 0 { 0 } else { bits(a, b) }
    };
    by_words(a, b, changed, word, |a, b| bits(a, b))
}
