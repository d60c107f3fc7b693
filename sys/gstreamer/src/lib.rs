//! Hands a DMA-BUF to GStreamer. It is a crate of its own so that the relay, which uses `framewire-sys`, links no GStreamer.

#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::{
    fs::File,
    io::{self, Seek, SeekFrom},
    os::fd::{FromRawFd, RawFd},
};

use gstreamer_allocators::{DmaBufAllocator, prelude::DmaBufAllocatorExtManual};

/// Wraps a duplicate of `descriptor`. GStreamer must have been initialised.
pub fn dma_buf_memory(descriptor: RawFd) -> io::Result<gstreamer::Memory> {
    // SAFETY: the call takes no pointer, and fails for a descriptor that is not open.
    let duplicate = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) };
    if duplicate < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the duplicate is open, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(duplicate) };
    let length = file.seek(SeekFrom::End(0))?;
    // SAFETY: the memory takes over the descriptor, and is as long as the buffer behind it.
    unsafe { DmaBufAllocator::new().alloc_dmabuf(file, length as usize) }.map_err(io::Error::other)
}
