//! Monitors, screen capture, the cursor and input on Windows. Every position and size is in physical pixels.

mod bitmap;
mod cursor;
pub mod input;
mod monitors;
mod readback;

use std::{marker::PhantomData, ptr, sync::Once};

use windows_sys::Win32::{
    System::{
        Com::CoIncrementMTAUsage,
        DataExchange::GetClipboardSequenceNumber,
        Power::{ES_CONTINUOUS, ES_DISPLAY_REQUIRED, ES_SYSTEM_REQUIRED, SetThreadExecutionState},
        StationsAndDesktops::{CloseDesktop, DESKTOP_READOBJECTS, OpenInputDesktop},
    },
    UI::HiDpi::{DPI_AWARENESS_CONTEXT, DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE, SetThreadDpiAwarenessContext},
};

pub use self::{
    bitmap::Bitmap,
    cursor::{Cursor, CursorImage, cursor},
    monitors::{Display, displays, hdr_white},
    readback::Readback,
};

/// Makes the calling thread DPI-aware until dropped. The process-wide awareness is left to the host program.
pub struct PhysicalPixels(DPI_AWARENESS_CONTEXT);

impl PhysicalPixels {
    pub fn enter() -> Self {
        // SAFETY: the argument is one of the system's constants.
        Self(unsafe { SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE) })
    }
}

impl Drop for PhysicalPixels {
    fn drop(&mut self) {
        // SAFETY: this thread's earlier context, or null, which the call refuses.
        unsafe { SetThreadDpiAwarenessContext(self.0) };
    }
}

/// Keeps COM's multithreaded apartment alive until the process ends. When its last user leaves, COM unloads the
/// libraries whose factories the `windows` crate has cached, and the next call through one crashes.
pub fn keep_com_loaded() {
    static ONCE: Once = Once::new();
    // SAFETY: the call only writes the cookie, which is never given back.
    ONCE.call_once(|| _ = unsafe { CoIncrementMTAUsage(&mut ptr::null_mut()) });
}

/// Keeps the monitors on until dropped. The request belongs to the thread that made it.
pub struct KeepAwake(PhantomData<*const ()>);

impl KeepAwake {
    /// Also switches the monitors on.
    pub fn start() -> Self {
        // SAFETY: the call takes only flags. Without `ES_CONTINUOUS` it resets the idle timer.
        unsafe {
            SetThreadExecutionState(ES_DISPLAY_REQUIRED);
            SetThreadExecutionState(ES_CONTINUOUS | ES_DISPLAY_REQUIRED | ES_SYSTEM_REQUIRED);
        }
        Self(PhantomData)
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        // SAFETY: the call takes only flags.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS) };
    }
}

/// Whether the secure desktop is active, as for the lock screen or a UAC prompt. No user program may open that desktop.
pub fn is_secure_desktop() -> bool {
    // SAFETY: the handle is closed once, and only if there is one.
    unsafe {
        let desktop = OpenInputDesktop(0, 0, DESKTOP_READOBJECTS);
        if !desktop.is_null() {
            CloseDesktop(desktop);
        }
        desktop.is_null()
    }
}

/// A number that changes whenever the clipboard does.
pub fn clipboard_serial() -> u64 {
    // SAFETY: the call takes no arguments, and has no preconditions.
    unsafe { GetClipboardSequenceNumber() }.into()
}
