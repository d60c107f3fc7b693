//! Large buffers on large pages.

/// Zeroed pixels that take memory only as they are written.
///
/// A picture spans thousands of ordinary pages, and walking their tables is a good part of each pass over it, most of
/// all in a virtual machine. So where the system offers huge pages on request, this requests them.
pub fn zeroed_pixels(count: usize) -> Vec<u32> {
    #[allow(unused_mut)]
    let mut pixels = sparse_pixels(count);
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

/// Like [`zeroed_pixels`] on ordinary pages, for a buffer of which little is written. A large one gets a mapping of its
/// own, which goes back to the system when the buffer is freed.
///
/// Once glibc has freed one mapping, it takes blocks of that size from its heaps and keeps them there. It does that only
/// up to 32 MiB, so a larger request stays mapped. The surplus is never touched, and costs only address space.
pub fn sparse_pixels(count: usize) -> Vec<u32> {
    const MIN_MAPPED_PIXELS: usize = (1 << 20) / 4;
    const ALWAYS_MAPPED_PIXELS: usize = (33 << 20) / 4;
    let is_glibc = cfg!(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"));
    let capacity = if is_glibc && count >= MIN_MAPPED_PIXELS { count.max(ALWAYS_MAPPED_PIXELS) } else { count };
    let mut pixels = vec![0; capacity];
    pixels.truncate(count);
    pixels
}
