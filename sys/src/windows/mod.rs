//! Monitors, screen capture, the cursor and input on Windows. Every position and size is in physical pixels.

mod bitmap;
mod cursor;
pub mod input;
mod monitors;

use windows_sys::Win32::{
    System::{
        DataExchange::GetClipboardSequenceNumber,
        StationsAndDesktops::{CloseDesktop, DESKTOP_READOBJECTS, OpenInputDesktop},
    },
    UI::HiDpi::{DPI_AWARENESS_CONTEXT, DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE, SetThreadDpiAwarenessContext},
};

pub use self::{
    bitmap::Bitmap,
    cursor::{Cursor, CursorImage, cursor},
    monitors::{Display, displays, hdr_white},
};

/// Makes the calling thread DPI-aware until dropped. The process-wide awareness is left to the host program.
struct PhysicalPixels(DPI_AWARENESS_CONTEXT);

impl PhysicalPixels {
    fn new() -> Self {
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
