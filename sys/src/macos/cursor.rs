//! The cursor's image.

use objc2::rc::autoreleasepool;
use objc2_app_kit::NSCursor;
use objc2_core_foundation::{CGPoint, CGRect, CGSize};
use objc2_core_graphics::{CGBitmapContextCreate, CGColorSpace, CGContext, CGImageAlphaInfo};

const MAX_SIDE: f64 = 1024.0;

pub struct CursorImage {
    pub width: usize,
    pub height: usize,
    pub hot_x: u32,
    pub hot_y: u32,
    /// Premultiplied.
    pub rgba: Vec<u8>,
}

/// Renders the cursor at `density` pixels per point.
pub fn cursor_image(density: f64) -> Option<CursorImage> {
    autoreleasepool(|_| {
        // Apple offers no replacement, other than drawing the cursor into the frames.
        #[allow(deprecated)]
        let cursor = NSCursor::currentSystemCursor()?;
        let image = cursor.image();
        let hot = cursor.hotSpot();
        let [width, height] = [image.size().width, image.size().height]
            .map(|side| (side * density).round().clamp(1.0, MAX_SIDE) as usize);
        let mut rgba = vec![0u8; 4 * width * height];
        let area = CGRect::new(CGPoint::ZERO, CGSize::new(width as f64, height as f64));
        let colours = CGColorSpace::new_device_rgb()?;
        let mut proposed = area;
        // SAFETY: `rgba` holds the stated rows, and outlives the context. No hints are passed, so none has a wrong
        // type.
        unsafe {
            let pixels = image.CGImageForProposedRect_context_hints(&mut proposed, None, None)?;
            let context = CGBitmapContextCreate(
                rgba.as_mut_ptr().cast(),
                width,
                height,
                8,
                4 * width,
                Some(&colours),
                CGImageAlphaInfo::PremultipliedLast.0,
            )?;
            CGContext::draw_image(Some(&context), area, Some(&pixels));
        }
        Some(CursorImage { width, height, hot_x: (hot.x * density) as u32, hot_y: (hot.y * density) as u32, rgba })
    })
}
