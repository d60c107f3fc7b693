//! The cursor's position and image.

use windows_sys::Win32::{
    Graphics::Gdi::{BITMAP, DeleteObject, GetObjectW},
    UI::WindowsAndMessaging::{
        CURSOR_SHOWING, CURSORINFO, GetCursorInfo, GetIconInfo, HCURSOR, ICONINFO, IDC_ARROW, LoadCursorW,
    },
};

use super::{Bitmap, PhysicalPixels};

pub struct Cursor {
    pub x: i32,
    pub y: i32,
    pub visible: bool,
    /// Differs for each shape.
    pub handle: usize,
}

pub struct CursorImage {
    pub width: u16,
    pub height: u16,
    pub hot_x: u32,
    pub hot_y: u32,
    pub on_black: Vec<u32>,
    pub on_white: Vec<u32>,
}

/// `None` while the secure desktop is in front.
pub fn cursor() -> Option<Cursor> {
    let _physical = PhysicalPixels::enter();
    let mut info = CURSORINFO { cbSize: size_of::<CURSORINFO>() as u32, ..Default::default() };
    // SAFETY: `info` states its own size.
    let is_known = unsafe { GetCursorInfo(&mut info) } != 0;
    let position = info.ptScreenPos;
    let visible = info.flags & CURSOR_SHOWING != 0;
    is_known.then_some(Cursor { x: position.x, y: position.y, visible, handle: info.hCursor as usize })
}

impl Cursor {
    /// Falls back to the system's arrow if the cursor cannot be read, because its program has freed it.
    pub fn image(&self) -> Option<CursorImage> {
        let _physical = PhysicalPixels::enter();
        // SAFETY: the name is one of the system's constants, whose cursors are shared and never freed.
        Self::read(self.handle as HCURSOR)
            .or_else(|| Self::read(unsafe { LoadCursorW(std::ptr::null_mut(), IDC_ARROW) }))
    }

    fn read(handle: HCURSOR) -> Option<CursorImage> {
        let mut info = ICONINFO::default();
        let mut mask = BITMAP::default();
        // SAFETY: the system checks the handle, `mask` is as large as stated, and the bitmaps are copies for us to
        // delete.
        unsafe {
            if GetIconInfo(handle, &mut info) == 0 {
                return None;
            }
            GetObjectW(info.hbmMask, size_of::<BITMAP>() as i32, (&raw mut mask).cast());
            DeleteObject(info.hbmMask);
            DeleteObject(info.hbmColor);
        }
        // Without colours, the mask holds two images, one above the other.
        let height = if info.hbmColor.is_null() { mask.bmHeight / 2 } else { mask.bmHeight };
        let width = mask.bmWidth.try_into().ok()?;
        let height = height.try_into().ok()?;
        let mut bitmap = Bitmap::new(width, height).ok()?;
        if !bitmap.draw_cursor(handle, 0) {
            return None;
        }
        let on_black = bitmap.pixels().to_vec();
        if !bitmap.draw_cursor(handle, 0xFF_FFFF) {
            return None;
        }
        let on_white = bitmap.pixels().to_vec();
        Some(CursorImage { width, height, hot_x: info.xHotspot, hot_y: info.yHotspot, on_black, on_white })
    }
}
