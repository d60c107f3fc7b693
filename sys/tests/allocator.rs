//! A binary of its own, because the allocator and the resident size are the whole process's.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod support;

use std::hint::black_box;

use support::resident_bytes;

const PICTURE_BYTES: usize = 8 << 20;
const SMALL_BYTES: usize = 100_000;

/// Frees four pictures' worth of small buffers, and returns the allocations that lie between them.
fn leave_holes() -> Vec<Vec<u8>> {
    let (holes, between): (Vec<_>, _) =
        (0..4 * PICTURE_BYTES / SMALL_BYTES).map(|_| (vec![1u8; SMALL_BYTES], vec![1u8; 2000])).unzip();
    drop(black_box(holes));
    black_box(between)
}

#[test]
fn freed_memory_goes_back_to_the_system() {
    let before = resident_bytes();
    let _between = leave_holes();
    assert!(resident_bytes() > before + 3 * PICTURE_BYTES);
    framewire_sys::trim_heaps();
    assert!(resident_bytes() < before + PICTURE_BYTES);

    framewire_sys::tune_allocator();
    // Untuned, glibc would from now on take buffers of this size from its heaps.
    drop(black_box(vec![1u8; PICTURE_BYTES]));
    let before = resident_bytes();
    let (pictures, _between): (Vec<_>, Vec<_>) =
        (0..4).map(|_| (vec![1u8; PICTURE_BYTES], vec![1u8; SMALL_BYTES])).unzip();
    assert!(resident_bytes() > before + 3 * PICTURE_BYTES);
    drop(black_box(pictures));
    assert!(resident_bytes() < before + PICTURE_BYTES);
}
