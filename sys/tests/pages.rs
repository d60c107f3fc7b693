//! A binary of its own, in which the allocator is never tuned.

#![cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]

mod support;

use std::hint::black_box;

use support::resident_bytes;

const PICTURE_BYTES: usize = 8 << 20;

fn picture() -> Vec<u32> {
    let mut pixels = framewire_sys::zeroed_pixels(PICTURE_BYTES / 4);
    pixels.fill(1);
    pixels
}

#[test]
fn freed_pictures_go_back_to_the_system_with_the_default_allocator() {
    // From now on, glibc takes buffers of this size from its heaps.
    drop(black_box(vec![1u8; 2 * PICTURE_BYTES]));
    let before = resident_bytes();
    let (pictures, _between): (Vec<_>, Vec<_>) = (0..4).map(|_| (picture(), vec![1u8; 100_000])).unzip();
    assert!(resident_bytes() > before + 3 * PICTURE_BYTES);
    drop(black_box(pictures));
    assert!(resident_bytes() < before + PICTURE_BYTES);
}
