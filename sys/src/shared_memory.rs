//! Pixels in memory that a display server can write to.

use std::{io, os::fd::OwnedFd, ptr::NonNull};

use rustix::{
    fs::{MemfdFlags, SealFlags},
    mm::{MapFlags, ProtFlags},
};

/// Anonymous shared memory, read as pixels.
#[derive(Debug)]
pub struct SharedPixels {
    start: NonNull<u32>,
    count: usize,
}

// SAFETY: the mapping belongs to the process, not to a thread, and this side only reads it.
unsafe impl Send for SharedPixels {}

impl SharedPixels {
    /// Maps `count` black pixels, and returns the descriptor for the server to map.
    pub fn new(count: usize) -> io::Result<(Self, OwnedFd)> {
        let bytes = count.checked_mul(4).ok_or(io::ErrorKind::OutOfMemory)?;
        let file = rustix::fs::memfd_create("framewire", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&file, bytes as u64)?;
        // If the server could shrink the file, reading the mapping could fault.
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::SEAL)?;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        let start =
            unsafe { rustix::mm::mmap(std::ptr::null_mut(), bytes, ProtFlags::READ, MapFlags::SHARED, &file, 0)? };
        let start = NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        Ok((Self { start, count }, file))
    }

    /// The pixels. Ask the server to write only while no such borrow is held.
    pub fn pixels(&self) -> &[u32] {
        // SAFETY: the mapping is page-aligned, cannot shrink and lives as long as `self`; any bits are a valid `u32`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.count) }
    }
}

impl Drop for SharedPixels {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `new`, and no borrow of it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.start.as_ptr().cast(), self.count * 4) };
    }
}
