//! The `.fwr` file: what a viewer was sent, with times, in checksummed blocks. `docs/recording.md` specifies it.
//!
//! Times are milliseconds since the recording began.

use bytes::{Buf, Bytes, BytesMut};
use framewire_protocol::{
    Message, append_frame,
    field::{Field, fields, take_bytes},
};

pub(crate) const MAGIC: &[u8; 8] = b"\x89FWR\r\n\x1a\n";
/// Format 2 is format 1 whose updates may hold the Columns operation and half-size video.
pub(crate) const VERSION: u8 = 2;
pub(crate) const BLOCK_MAGIC: &[u8; 4] = b"FWRb";
/// Enough for the longest update after a full block of other entries.
pub(crate) const MAX_BLOCK_LENGTH: u32 = 272 << 20;

/// The flags in a block's header.
pub mod flag {
    /// The block holds the title, and no entries.
    pub const TITLE: u8 = 1;
    /// Playback can start here: the block restates the state, and each monitor's next update is a keyframe.
    pub const RESTART: u8 = 2;
    /// All the keyframes since the last restart have come.
    pub const READY: u8 = 4;
    /// The picture, the pointer or the terminal changed.
    pub const ACTIVE: u8 = 8;
    /// The block holds Monitors, Channels, Control, Problem or a listed channel's data, and no update.
    pub const NOTES: u8 = 16;
    /// The block is empty, and is the file's last.
    pub const END: u8 = 32;
    /// The block is empty. Sharing has ended cleanly, and more follows only if the node reconnects.
    pub const REST: u8 = 64;
}

/// A recording's metadata, which is in its first block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Title {
    pub node: String,
    pub label: String,
    /// Milliseconds since 1970.
    pub started: u64,
    pub preset: String,
}

fields!(inline Title { node, label, started, preset });

impl Title {
    /// The first bytes of a file.
    pub fn opening(&self) -> Vec<u8> {
        let mut block = Block::new(flag::TITLE, 0);
        self.put(&mut block.entries);
        [&MAGIC[..], &[VERSION], &block.to_bytes()].concat()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockHeader {
    flags: u8,
    pub(crate) until: u32,
    pub(crate) length: u32,
    pub(crate) checksum: u32,
}

impl BlockHeader {
    pub(crate) const LENGTH: usize = 21;

    pub(crate) fn parse(bytes: &[u8; Self::LENGTH]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(BLOCK_MAGIC)?;
        let header = Self {
            flags: rest.get_u8(),
            until: rest.get_u32_le(),
            length: rest.get_u32_le(),
            checksum: rest.get_u32_le(),
        };
        let is_intact = rest.get_u32_le() == crc32fast::hash(&bytes[..Self::LENGTH - 4]);
        (is_intact && header.length <= MAX_BLOCK_LENGTH).then_some(header)
    }

    pub(crate) fn is_ending(self) -> bool {
        self.has(flag::END | flag::REST)
    }

    pub(crate) fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// A block that is being filled.
#[derive(Debug, Default)]
pub struct Block {
    pub flags: u8,
    /// The time up to which nothing else happened.
    pub until: u32,
    pub(crate) entries: BytesMut,
}

impl Block {
    pub fn new(flags: u8, until: u32) -> Self {
        Self { flags, until, entries: BytesMut::new() }
    }

    /// Appends an entry.
    pub fn push(&mut self, at: u32, message: &Message) {
        at.put(&mut self.entries);
        append_frame(message, &mut self.entries);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The encoded length, including the header.
    pub fn length(&self) -> u64 {
        (BlockHeader::LENGTH + self.entries.len()) as u64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&BLOCK_MAGIC[..], &[self.flags]].concat();
        bytes.extend(
            [self.until, self.entries.len() as u32, crc32fast::hash(&self.entries)].map(u32::to_le_bytes).concat(),
        );
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend_from_slice(&self.entries);
        bytes
    }
}

/// The entries of a block or a [`Piece`](crate::Piece), each with its time. Unreadable entries are skipped.
#[derive(Debug, Default)]
pub struct Entries(pub Bytes);

impl Iterator for Entries {
    type Item = (u32, Message);

    fn next(&mut self) -> Option<Self::Item> {
        while !self.0.is_empty() {
            let Ok((at, mut body)) = u32::get(&mut self.0).and_then(|at| Ok((at, take_bytes(&mut self.0)?))) else {
                self.0.clear();
                break;
            };
            if let Ok(Ok(Some(message))) = body.try_get_u8().map(|kind| Message::get(kind, &mut body)) {
                return Some((at, message));
            }
        }
        None
    }
}
