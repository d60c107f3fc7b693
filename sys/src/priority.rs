//! Threads that can wait.

/// Lets the process's other threads go first when cores are short. Only Linux has a priority for each thread here.
pub fn give_way() {
    #[cfg(target_os = "linux")]
    {
        // On Linux this call, whatever its name, acts on the calling thread alone.
        _ = rustix::process::nice(15);
    }
}
