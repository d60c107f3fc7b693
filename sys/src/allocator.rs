//! The C library's allocator.

/// Makes glibc keep less freed memory. Does nothing with other C libraries.
///
/// Memory is bounded without this. The setting is process-wide: call this at the start of `main`, before there are other
/// threads.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // Pictures are above the mmap threshold, and per-frame allocations are below it. Setting that threshold also stops
    // glibc from raising the trim threshold, which is the free memory that a heap keeps.
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)] {
        // SAFETY: `mallopt` takes no pointer, and changes only where later allocations come from.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}

/// Returns the free pages inside glibc's heaps to the system, which `free` does not. Trimming locks each heap in turn,
/// including the host program's, so call this only after freeing much.
pub fn trim_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` takes no pointer, is thread-safe, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
