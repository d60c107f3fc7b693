//! A terminal's output.

use bytes::Bytes;

use crate::{ChannelData, field::fields};

const MAX_PART_LENGTH: usize = 4096;

/// A piece of what the node's terminal shows, as an xterm takes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TerminalOutput {
    pub(crate) flags: u32,
    /// The size to have before writing it.
    pub columns: u32,
    /// The size to have before writing it.
    pub rows: u32,
    /// Text and escape sequences, cut anywhere.
    pub data: Bytes,
}

impl TerminalOutput {
    const FRESH: u32 = ChannelData::SNAPSHOT_START;
    const SNAPSHOT: u32 = ChannelData::SNAPSHOT;
    const LAST: u32 = ChannelData::SNAPSHOT_END;

    /// Whether to reset the terminal first: it and the next pieces draw the scrollback and the screen anew.
    pub fn is_fresh(&self) -> bool {
        self.flags & Self::FRESH != 0
    }

    /// Whether it is part of a snapshot, which redraws earlier output.
    #[doc(hidden)]
    pub fn is_snapshot(&self) -> bool {
        self.flags & Self::SNAPSHOT != 0
    }

    #[doc(hidden)]
    pub fn ends_snapshot(&self) -> bool {
        self.flags & Self::LAST != 0
    }

    /// Splits `data` into parts, of which there is always at least one.
    #[doc(hidden)]
    pub fn parts(mut data: Bytes, (columns, rows): (u32, u32), is_snapshot: bool) -> impl Iterator<Item = Self> {
        let count = data.len().div_ceil(MAX_PART_LENGTH).max(1);
        (0..count).map(move |index| {
            let ends = if index == 0 { Self::FRESH } else { 0 } | if index + 1 == count { Self::LAST } else { 0 };
            let flags = if is_snapshot { Self::SNAPSHOT | ends } else { 0 };
            Self { flags, columns, rows, data: data.split_to(data.len().min(MAX_PART_LENGTH)) }
        })
    }

    /// The bytes that it counts as in acks, with an overhead so that empty output is paced too.
    #[doc(hidden)]
    pub fn weight(&self) -> u64 {
        self.data.len() as u64 + 16
    }
}

fields!(inline TerminalOutput { flags, columns, rows, data });
