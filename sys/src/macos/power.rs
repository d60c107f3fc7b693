//! Displays that are asleep, and waking them.

use std::ffi::c_void;

use objc2_core_foundation::{CFRetained, CFString};

const MAX_DISPLAYS: usize = 32;
const ASSERTION_LEVEL_ON: u32 = 255;
const USER_ACTIVE_LOCAL: u32 = 0;

#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {
    fn IOPMAssertionDeclareUserActivity(name: *const c_void, user: u32, id: *mut u32) -> i32;
    fn IOPMAssertionCreateWithName(kind: *const c_void, level: u32, name: *const c_void, id: *mut u32) -> i32;
    fn IOPMAssertionRelease(id: u32) -> i32;
}

#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {
    fn CGGetOnlineDisplayList(capacity: u32, displays: *mut u32, count: *mut u32) -> i32;
}

/// The ids of the connected displays, awake or not. The error is a `CGError`.
pub fn online_displays() -> Result<Vec<u32>, i32> {
    let mut ids = [0; MAX_DISPLAYS];
    let mut count = 0;
    // SAFETY: the call writes at most `MAX_DISPLAYS` ids, and their number.
    let status = unsafe { CGGetOnlineDisplayList(MAX_DISPLAYS as u32, ids.as_mut_ptr(), &mut count) };
    if status == 0 { Ok(ids.into_iter().take(count as usize).collect()) } else { Err(status) }
}

/// Keeps the displays on until dropped.
pub struct KeepAwake([u32; 2]);

impl KeepAwake {
    /// Also wakes the displays, which takes them a moment.
    pub fn start() -> Self {
        let strings = ["framewire is sharing the screen", "PreventUserIdleDisplaySleep"].map(CFString::from_str);
        let [name, kind] = strings.each_ref().map(|string| CFRetained::as_ptr(string).as_ptr().cast_const().cast());
        let [mut activity, mut awake] = [0; 2];
        // SAFETY: the strings outlive the calls, which write only the ids.
        unsafe {
            IOPMAssertionDeclareUserActivity(name, USER_ACTIVE_LOCAL, &mut activity);
            IOPMAssertionCreateWithName(kind, ASSERTION_LEVEL_ON, name, &mut awake);
        }
        Self([activity, awake])
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        for id in self.0.into_iter().filter(|&id| id != 0) {
            // SAFETY: each assertion is released once.
            unsafe { IOPMAssertionRelease(id) };
        }
    }
}
