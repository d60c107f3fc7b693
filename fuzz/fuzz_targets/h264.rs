//! Whatever a driver's encoder gives has its colours written in, or is refused.

#![no_main]

#[path = "../../engine/src/video/gst/sps.rs"]
mod sps;

use framewire_codec::Range;

libfuzzer_sys::fuzz_target!(|unit: &[u8]| {
    _ = sps::is_idr(unit);
    let mut rewritten = Vec::new();
    _ = sps::append_with_colours(unit, Range::Full, &mut rewritten);
    assert!(rewritten.len() <= 8 * unit.len() + 64);
});
