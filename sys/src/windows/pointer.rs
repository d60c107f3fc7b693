//! The pointer's place and image.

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
    /// Another for each shape.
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
    let (_physical, mut info) =
        (PhysicalPixels::new(), CURSORINFO { cbSize: size_of::<CURSORINFO>() as u32, ..Default::default() });
    // SAFETY: `info` states its own size.
    let is_known = unsafe { GetCursorInfo(&mut info) } != 0;
    let (at, visible) = (info.ptScreenPos, info.flags & CURSOR_SHOWING != 0);
    is_known.then_some(Cursor { x: at.x, y: at.y, visible, handle: info.hCursor as usize })
}

impl Cursor {
    /// One that cannot be read, because its program has freed it, is given as the system's arrow.
    pub fn image(&self) -> Option<CursorImage> {
        let _physical = PhysicalPixels::new();
        // SAFETY: the name is one of the system's constants, whose cursors are shared and never freed.
        Self::read(self.handle as HCURSOR)
            .or_else(|| Self::read(unsafe { LoadCursorW(std::ptr::null_mut(), IDC_ARROW) }))
    }

    fn read(handle: HCURSOR) -> Option<CursorImage> {
        let (mut info, mut mask) = (ICONINFO::default(), BITMAP::default());
        // SAFETY: the system checks the handle, `mask` is as large as stated, and the bitmaps are copies for us to delete.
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
        let (width, height) = (mask.bmWidth.try_into().ok()?, height.try_into().ok()?);
        let mut bitmap = Bitmap::new(width, height).ok()?;
        let [on_black, on_white] =
            [0, 0xFF_FFFF].map(|colour| bitmap.draw_cursor(handle, colour).then(|| bitmap.pixels().to_vec()));
        Some(CursorImage {
            width,
            height,
            hot_x: info.xHotspot,
            hot_y: info.yHotspot,
            on_black: on_black?,
            on_white: on_white?,
        })
    }
}
