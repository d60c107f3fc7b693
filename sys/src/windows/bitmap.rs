//! Pixels in memory that GDI can draw on.

use std::{io, ptr};

use windows_sys::Win32::{
    Graphics::Gdi::{
        BI_RGB, BITMAPINFO, BITMAPINFOHEADER, BitBlt, CreateCompatibleDC, CreateDIBSection, DIB_RGB_COLORS, DeleteDC,
        DeleteObject, GdiFlush, GetDC, HBITMAP, HDC, ReleaseDC, SRCCOPY, SelectObject,
    },
    UI::WindowsAndMessaging::{DI_NORMAL, DrawIconEx, HCURSOR},
};

use super::PhysicalPixels;

/// Rows from the top, without padding.
pub struct Bitmap {
    context: HDC,
    bitmap: HBITMAP,
    start: *mut u32,
    width: u16,
    height: u16,
}

impl Bitmap {
    pub fn new(width: u16, height: u16) -> io::Result<Self> {
        let header = BITMAPINFOHEADER {
            biSize: size_of::<BITMAPINFOHEADER>() as u32,
            biWidth: width.into(),
            biHeight: -i32::from(height),
            biPlanes: 1,
            biBitCount: 32,
            biCompression: BI_RGB,
            ..Default::default()
        };
        let info = BITMAPINFO { bmiHeader: header, ..Default::default() };
        let mut start = ptr::null_mut();
        // SAFETY: `info` and `start` outlive the calls, and `Drop` frees whichever handles there are.
        unsafe {
            let context = CreateCompatibleDC(ptr::null_mut());
            let bitmap = CreateDIBSection(context, &info, DIB_RGB_COLORS, &mut start, ptr::null_mut(), 0);
            let this = Self { context, bitmap, start: start.cast(), width, height };
            if start.is_null() || SelectObject(context, bitmap).is_null() {
                Err(io::Error::last_os_error())
            } else {
                Ok(this)
            }
        }
    }

    fn count(&self) -> usize {
        usize::from(self.width) * usize::from(self.height)
    }

    pub fn pixels(&self) -> &[u32] {
        // SAFETY: the section holds this many aligned pixels until it is dropped. GDI writes to it only in methods that
        // borrow it exclusively, and that flush.
        unsafe { std::slice::from_raw_parts(self.start, self.count()) }
    }

    /// Fills the bitmap from the screen, starting at `(x, y)`. The cursor is not included.
    pub fn copy_screen(&mut self, x: i32, y: i32) -> io::Result<()> {
        let _physical = PhysicalPixels::enter();
        // SAFETY: the screen's context is released on the thread that got it, and a null one only fails the copy.
        unsafe {
            let screen = GetDC(ptr::null_mut());
            let is_copied =
                BitBlt(self.context, 0, 0, self.width.into(), self.height.into(), screen, x, y, SRCCOPY) != 0;
            let outcome = if is_copied { Ok(()) } else { Err(io::Error::last_os_error()) };
            GdiFlush();
            ReleaseDC(ptr::null_mut(), screen);
            outcome
        }
    }

    pub(super) fn draw_cursor(&mut self, cursor: HCURSOR, background: u32) -> bool {
        // SAFETY: the pixels are as in `pixels`, and borrowed exclusively. The system checks the cursor's handle.
        unsafe {
            std::slice::from_raw_parts_mut(self.start, self.count()).fill(background);
            let is_drawn = DrawIconEx(
                self.context,
                0,
                0,
                cursor,
                self.width.into(),
                self.height.into(),
                0,
                ptr::null_mut(),
                DI_NORMAL,
            );
            GdiFlush();
            is_drawn != 0
        }
    }
}

impl Drop for Bitmap {
    fn drop(&mut self) {
        // SAFETY: both handles are ours or null. The context goes first, since a bitmap in use cannot be deleted.
        unsafe {
            DeleteDC(self.context);
            DeleteObject(self.bitmap);
        }
    }
}
