//! Which pixels of two rows differ.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::{RGB, Simd, simd::Level};

impl Simd {
    /// Sets bit `i % 64` of `changed[i / 64]` where pixel `i` differs in colour, and clears the others.
    /// Returns whether any differs.
    ///
    /// # Panics
    /// If the rows' lengths differ, or `changed` does not have a word for each 64 pixels.
    #[inline]
    pub fn diff(self, a: &[u32], b: &[u32], changed: &mut [u64]) -> bool {
        self.diff_prefetching(a, b, changed, [0; 2])
    }

    /// Like [`diff`](Self::diff), for a pass over pictures that are not in the processor's cache. It also starts loading
    /// the rows that lie `ahead` pixels after `a` and after `b`, which need not exist. A processor's own prefetcher
    /// stops at the end of each page, and a row of a screen spans several.
    #[inline]
    pub fn diff_prefetching(self, a: &[u32], b: &[u32], changed: &mut [u64], ahead: [usize; 2]) -> bool {
        // Only x86-64 prefetches, since the gain has been measured there.
        _ = ahead;
        assert!(a.len() == b.len() && changed.len() == a.len().div_ceil(64));
        match self.0 {
            Level::Scalar => by_words(a, b, changed, |a, b| scalar(a, b), |a, b| scalar(a, b)),
            // SAFETY: every x86-64 processor has SSE2.
            #[cfg(target_arch = "x86_64")]
            Level::Sse2 => unsafe { x86::sse2(a, b, changed, ahead) },
            // SAFETY: this level is made only where AVX2 was detected.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { x86::avx2(a, b, changed, ahead) },
            // SAFETY: this level is made only where NEON was detected.
            #[cfg(target_arch = "aarch64")]
            Level::Neon => unsafe { neon::diff(a, b, changed) },
        }
    }
}

fn scalar(a: &[u32], b: &[u32]) -> u64 {
    a.iter().zip(b).enumerate().fold(0, |bits, (i, (a, b))| bits | u64::from((a ^ b) & RGB != 0) << i)
}

/// Walks two rows with a kernel for 64 pixels and, at their ends, one for 8.
#[inline(always)]
fn by_words(
    a: &[u32],
    b: &[u32],
    changed: &mut [u64],
    word: impl Fn(&[u32; 64], &[u32; 64]) -> u64,
    byte: impl Fn(&[u32; 8], &[u32; 8]) -> u64,
) -> bool {
    let (a_words, a_rest) = a.as_chunks::<64>();
    let (b_words, b_rest) = b.as_chunks::<64>();
    let mut any = 0;
    for ((a, b), bits) in a_words.iter().zip(b_words).zip(changed.iter_mut()) {
        *bits = word(a, b);
        any |= *bits;
    }
    if let Some(bits) = changed.get_mut(a_words.len()) {
        let (a_bytes, a_rest) = a_rest.as_chunks::<8>();
        let (b_bytes, b_rest) = b_rest.as_chunks::<8>();
        *bits = scalar(a_rest, b_rest) << (8 * a_bytes.len());
        for (i, (a, b)) in a_bytes.iter().zip(b_bytes).enumerate() {
            *bits |= byte(a, b) << (8 * i);
        }
        any |= *bits;
    }
    any != 0
}
