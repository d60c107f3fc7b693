//! All of framewire's `unsafe`, behind safe functions. Not for direct use: the API changes without notice.
//!
//! A pixel is a `u32` holding `0x??RRGGBB`. No kernel looks at its top byte.

#![allow(unsafe_code)]

mod allocator;
mod colour;
mod diff;
#[cfg(target_os = "linux")]
mod environment;
#[cfg(all(target_os = "macos", feature = "macos"))]
pub mod macos;
#[cfg(target_os = "linux")]
pub mod namespaces;
mod pages;
#[cfg(target_os = "linux")]
mod parent_death;
mod priority;
mod process_tree;
mod rows;
#[cfg(target_os = "linux")]
mod shared_memory;
#[cfg(unix)]
mod signal;
mod simd;
#[cfg_attr(unix, path = "watchdog/unix.rs")]
#[cfg_attr(windows, path = "watchdog/windows.rs")]
mod watchdog;
#[cfg(all(windows, feature = "windows"))]
pub mod windows;

#[cfg(target_os = "linux")]
pub use environment::hide_environment;
#[cfg(target_os = "linux")]
pub use parent_death::terminate_on_thread_exit;
#[cfg(target_os = "linux")]
pub use shared_memory::SharedPixels;
#[cfg(unix)]
pub use signal::is_hangup_ignored;
pub use {
    allocator::{trim_heaps, tune_allocator},
    colour::Range,
    pages::{sparse_pixels, zeroed_pixels},
    priority::lower_thread_priority,
    process_tree::ProcessTree,
    rows::HASH_WINDOW,
    simd::Simd,
};

/// The bits of a pixel that hold its colour.
pub const RGB: u32 = 0x00FF_FFFF;

/// The memory of `pixels`: B, G, R and the top byte of each.
pub fn as_bytes(pixels: &[u32]) -> &[u8] {
    // SAFETY: the same memory, and every byte of a `u32` is a valid `u8`.
    unsafe { std::slice::from_raw_parts(pixels.as_ptr().cast(), size_of_val(pixels)) }
}

/// See [`as_bytes`].
pub fn as_bytes_mut(pixels: &mut [u32]) -> &mut [u8] {
    // SAFETY: the same memory, borrowed exclusively, and any four bytes are a valid `u32`.
    unsafe { std::slice::from_raw_parts_mut(pixels.as_mut_ptr().cast(), size_of_val(pixels)) }
}

#[cfg(target_endian = "big")]
compile_error!("framewire's pixel layout needs a little-endian processor");
