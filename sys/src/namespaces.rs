//! What a process needs to leave its host's namespaces, keyring and open files behind.

use std::io;

use rustix::thread::UnshareFlags;

/// Moves the process into a new mount namespace, and with `as_new_user` a new user namespace too. It must have one thread.
pub fn unshare_mounts(as_new_user: bool) -> io::Result<()> {
    let user = if as_new_user { UnshareFlags::NEWUSER } else { UnshareFlags::empty() };
    // SAFETY: only unsharing the table of file descriptors can invalidate what Rust owns.
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS | user) }?)
}

/// Moves the calling thread alone into a new network namespace.
pub fn unshare_network() -> io::Result<()> {
    // SAFETY: as above.
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }?)
}

/// Gives the process an empty session keyring, since no namespace hides the one that it inherited.
pub fn leave_session_keyring() {
    // SAFETY: a null name asks for a new keyring. The call fails only where keyrings cannot be used at all.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, std::ptr::null::<libc::c_char>()) };
}

/// Keeps every open file but the standard three from the programs that this process starts.
pub fn close_descriptors_on_exec() -> io::Result<()> {
    for entry in std::fs::read_dir("/proc/self/fd")? {
        if let Some(descriptor @ 3..) = entry?.file_name().to_str().and_then(|name| name.parse::<libc::c_int>().ok()) {
            // SAFETY: this sets a flag, and fails without harm if the descriptor has been closed since.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}
