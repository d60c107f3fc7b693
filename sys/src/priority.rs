//! Thread priority.

/// Lowers the calling thread's priority. Does nothing except on Linux, where priority is set per thread.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        // On Linux, `nice` acts on the calling thread alone.
        _ = rustix::process::nice(15);
    }
}
