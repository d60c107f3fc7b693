//! The bits of `codecs` in Watch and OpenLane, which say what a viewer can decode.

/// H.264, VP8 and VP9. Without video, a film takes many times the bytes.
pub const ANY_VIDEO: u32 = 7;
/// The viewer's decoder mistakes full range, and guesses the colours of a stream that does not state them.
pub const LIMITED_RANGE: u32 = 8;
/// The Columns operation.
pub const COLUMNS: u32 = 16;
/// H.264 in 4:4:4.
pub const FULL_CHROMA: u32 = 32;
/// The viewer can discard an unfinished update, so the relay forwards each part as it arrives.
pub const UNFINISHED_UPDATES: u32 = 64;
/// Video frames of half their area's size.
pub const HALF_SIZE: u32 = 128;
/// The Strip operation.
pub const STRIP: u32 = 256;

/// The bits that change what a node encodes. Others would only split lanes.
pub const OF_LANE: u32 = ANY_VIDEO | LIMITED_RANGE | COLUMNS | FULL_CHROMA | HALF_SIZE | STRIP;
/// What every player of recordings decodes.
pub const OF_RECORDING: u32 = ANY_VIDEO | COLUMNS | HALF_SIZE | STRIP;
