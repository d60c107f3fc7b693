//! A binary of its own, because the allocator and the resident size are the whole process's.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::hint::black_box;

const PICTURE: usize = 8 << 20;
const SMALL: usize = 100_000;

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
}

/// Frees four pictures' worth of small buffers, and returns what keeps them apart.
fn leave_holes() -> Vec<Vec<u8>> {
    let (holes, between): (Vec<_>, _) = (0..4 * PICTURE / SMALL).map(|_| (vec![1u8; SMALL], vec![1u8; 2000])).unzip();
    drop(black_box(holes));
    black_box(between)
}

#[test]
fn freed_memory_goes_back_to_the_system_once_the_allocator_is_tuned() {
    let before = resident_bytes();
    let _between = leave_holes();
    framewire_sys::trim_heaps();
    assert!(resident_bytes() > before + 3 * PICTURE);
    framewire_sys::tune_allocator();
    framewire_sys::trim_heaps();
    assert!(resident_bytes() < before + PICTURE);

    // Left to itself, glibc now takes buffers of this size from its heaps.
    drop(black_box(vec![1u8; PICTURE]));
    let before = resident_bytes();
    let (pictures, _between): (Vec<_>, Vec<_>) = (0..4).map(|_| (vec![1u8; PICTURE], vec![1u8; SMALL])).unzip();
    assert!(resident_bytes() > before + 3 * PICTURE);
    drop(black_box(pictures));
    assert!(resident_bytes() < before + PICTURE);
}
