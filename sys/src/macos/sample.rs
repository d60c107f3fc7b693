//! Reading one of ScreenCaptureKit's frames.

use objc2::{rc::Retained, runtime::AnyObject};
use objc2_core_foundation::{CFDictionary, CGRect};
use objc2_core_graphics::CGRectMakeWithDictionaryRepresentation;
use objc2_core_media::CMSampleBuffer;
use objc2_core_video::{
    CVPixelBufferGetBaseAddress, CVPixelBufferGetBytesPerRow, CVPixelBufferGetHeight, CVPixelBufferGetWidth,
    CVPixelBufferLockBaseAddress, CVPixelBufferLockFlags, CVPixelBufferUnlockBaseAddress,
};
use objc2_foundation::{NSArray, NSDictionary, NSNumber, NSValue};
use objc2_screen_capture_kit::{SCFrameStatus, SCStreamFrameInfoDirtyRects, SCStreamFrameInfoStatus};

/// A frame in BGRA.
pub struct Sample<'a> {
    pub bytes: &'a [u8],
    pub stride: usize,
    pub width: usize,
    pub height: usize,
    /// The dirty rectangles as x, y, width and height in pixels. `None` if the system reports none.
    pub dirty: Option<Vec<[f64; 4]>>,
}

/// Does nothing for a frame without a new picture.
pub(super) fn read(buffer: &CMSampleBuffer, take: impl FnOnce(Sample<'_>)) -> Option<()> {
    // SAFETY: the buffer is alive, a CFArray is an NSArray, and the keys are the framework's constants.
    let (status, dirty, pixels) = unsafe {
        let attachments = buffer.sample_attachments_array(false)?;
        let info = (*(&raw const *attachments).cast::<NSArray>()).firstObject()?.downcast::<NSDictionary>().ok()?;
        (
            info.objectForKey(SCStreamFrameInfoStatus)?,
            info.objectForKey(SCStreamFrameInfoDirtyRects),
            buffer.image_buffer()?,
        )
    };
    if ![SCFrameStatus::Complete, SCFrameStatus::Started]
        .contains(&SCFrameStatus(status.downcast_ref::<NSNumber>()?.as_isize()))
    {
        return None;
    }
    let dirty = dirty.and_then(|list| list.downcast::<NSArray>().ok()?.iter().map(rectangle).collect());
    // SAFETY: while it is locked, a buffer of one plane has its rows at its base address. The borrow ends before that
    // does.
    unsafe {
        if CVPixelBufferLockBaseAddress(&pixels, CVPixelBufferLockFlags::ReadOnly) != 0 {
            return None;
        }
        let start = CVPixelBufferGetBaseAddress(&pixels);
        let stride = CVPixelBufferGetBytesPerRow(&pixels);
        let height = CVPixelBufferGetHeight(&pixels);
        if !start.is_null() {
            let bytes = std::slice::from_raw_parts(start.cast(), stride * height);
            take(Sample { bytes, stride, width: CVPixelBufferGetWidth(&pixels), height, dirty });
        }
        CVPixelBufferUnlockBaseAddress(&pixels, CVPixelBufferLockFlags::ReadOnly);
    }
    Some(())
}

/// Apple's header promises an NSValue, and the system sends a dictionary.
fn rectangle(object: Retained<AnyObject>) -> Option<[f64; 4]> {
    let from_dictionary = || {
        let dictionary = object.downcast_ref::<NSDictionary>()?;
        let mut rect = CGRect::ZERO;
        // SAFETY: an NSDictionary is a CFDictionary, and `rect` outlives the call.
        unsafe {
            CGRectMakeWithDictionaryRepresentation(Some(&*(&raw const *dictionary).cast::<CFDictionary>()), &mut rect)
        }
        .then_some(rect)
    };
    let CGRect { origin, size } = from_dictionary().or_else(|| object.downcast_ref::<NSValue>()?.get_rect())?;
    Some([origin.x, origin.y, size.width, size.height])
}
