//! Keeps this process's variables out of `/proc/PID/environ`, where the programs that it starts could read them.

use std::ffi::{CStr, CString, c_char};

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

/// Moves each variable to the heap, and erases the copy that the kernel shows. Does nothing and returns `false` if the
/// process has more than one thread.
pub fn hide_environment() -> bool {
    if !std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1) {
        return false;
    }
    // SAFETY: no other thread can read the environment meanwhile. `environ` is null or a null-terminated array of
    // writable C strings, and each is replaced by an equal one that is never freed.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            let original = *entry;
            let copy = CString::from(CStr::from_ptr(original));
            let length = copy.as_bytes().len();
            *entry = copy.into_raw();
            original.write_bytes(0, length);
            entry = entry.add(1);
        }
    }
    true
}
