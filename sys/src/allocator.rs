//! The C library's allocator.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_TUNED: AtomicBool = AtomicBool::new(false);

/// Has glibc give freed memory back to the system. Elsewhere it does nothing.
///
/// By default glibc keeps it for the thread that had it, so a node whose viewers come and go grows to several times
/// what it uses. The setting is the whole process's: call this at the start of `main`, before there are other threads.
pub fn tune_allocator() {
    IS_TUNED.store(true, Relaxed);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // Pictures are above the first size, and what is allocated for each frame is below it. Setting it also stops glibc
    // from raising the second, the free memory that a heap keeps.
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)] {
        // SAFETY: it takes no pointer, and changes only where later allocations come from.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

/// Gives back the free pages amid glibc's heaps, which `free` leaves. That locks each heap in turn, the host program's
/// too, so it is done only after [`tune_allocator`].
pub fn trim_heaps() {
    if IS_TUNED.load(Relaxed) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it takes no pointer, is thread-safe, and touches only memory that is free.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}
