//! Large buffers on large pages.

/// Zeroed pixels that take memory only as they are written.
///
/// A picture spans thousands of ordinary pages, and walking their tables is a good part of each pass over it, most of
/// all in a virtual machine. So where the system offers huge pages on request, this requests them.
pub fn zeroed_pixels(count: usize) -> Vec<u32> {
    #[allow(unused_mut)]
    let mut pixels = vec![0; count];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = crate::as_bytes_mut(&mut pixels);
        let skip = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
        let length = (bytes.len() - skip) / HUGE_PAGE * HUGE_PAGE;
        if length > 0 {
            // SAFETY: the range lies inside the vector, and this advice changes no contents.
            _ = unsafe {
                rustix::mm::madvise(bytes[skip..].as_mut_ptr().cast(), length, rustix::mm::Advice::LinuxHugepage)
            };
        }
    }
    pixels
}
