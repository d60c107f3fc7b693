//! A binary of its own, because the allocator and the resident size are the whole process's.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::hint::black_box;

const PICTURE: usize = 8 << 20;

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
}

#[test]
fn freed_pictures_go_back_to_the_system() {
    framewire_sys::tune_allocator();
    // Left to itself, glibc now takes buffers of this size from its heaps.
    drop(black_box(vec![1u8; PICTURE]));
    let before = resident_bytes();
    let (pictures, _between): (Vec<_>, Vec<_>) = (0..4).map(|_| (vec![1u8; PICTURE], vec![1u8; 100_000])).unzip();
    assert!(resident_bytes() > before + 3 * PICTURE);
    drop(black_box(pictures));
    assert!(resident_bytes() < before + PICTURE);
}
