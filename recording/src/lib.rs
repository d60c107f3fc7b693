//! The `.fwr` recording format, which `docs/recording.md` specifies. Not for direct use: it changes without notice.
//!
//! To record, a [`Muxer`] turns a viewer's messages into blocks, and a [`FileWriter`] writes them to a [`Destination`].
//! To play, a [`Reader`] gives a file's [`Outline`] and its entries.

mod filter;
mod format;
mod muxer;
mod outline;
mod reader;
mod writer;

pub use self::{
    format::{Block, Entries, Title, flag},
    muxer::{
        ABSENCE_TIMEOUT, MAX_FILE_DURATION, MAX_SEEK_INTERVAL, MIN_SEEK_INTERVAL, Muxer, MuxerAction, RecordingParams,
        SEEK_SPACING_BYTES,
    },
    outline::{Gap, Mark, Outline, SeekPoint, Turn},
    reader::{Piece, Reader},
    writer::{Destination, FileWriter},
};
