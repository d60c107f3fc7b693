//! The C library's allocator.

/// Has glibc give large buffers back to the system when they are freed. Elsewhere it does nothing.
///
/// By default glibc keeps them for the thread that made them, so a node whose viewers come and go grows to several times
/// what it uses. The setting is the whole process's: call this at the start of `main`, before there are other threads.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // Pictures are above the first size, and what is allocated for each frame is below it. Setting it also stops glibc
    // from raising the second, the free memory that a heap keeps.
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)] {
        // SAFETY: it takes no pointer, and changes only where later allocations come from.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}
