//! The `.fwr` file: what a viewer was sent, with times, in checksummed blocks. `docs/recording.md` specifies it.
//!
//! Times are milliseconds since the recording began.

mod outline;
mod reader;

use bytes::{Buf, Bytes, BytesMut};

pub use self::{
    outline::{Gap, Outline, SeekPoint, Turn},
    reader::{Piece, Reader},
};
use crate::{
    Message, append_frame,
    field::{Field, fields, take_bytes},
};

const MAGIC: &[u8; 8] = b"\x89FWR\r\n\x1a\n";
const VERSION: u8 = 1;
const MARK: &[u8; 4] = b"FWRb";
/// Room for the longest update, behind a full block of others.
const LONGEST_BLOCK: u32 = 272 << 20;

/// What a block's head says of it.
pub mod flag {
    /// It holds the title, and no entries.
    pub const TITLE: u8 = 1;
    /// Playing can begin here: it restates the state, and each monitor's next update is a keyframe.
    pub const RESTART: u8 = 2;
    /// All the keyframes since the last restart have come.
    pub const READY: u8 = 4;
    /// The picture, the pointer or the terminal changed.
    pub const ACTIVE: u8 = 8;
    /// It holds Monitors, Control or Problem, and no update.
    pub const NOTES: u8 = 16;
    /// It is empty, and nothing follows.
    pub const END: u8 = 32;
    /// It is empty: sharing has ended in good order, and more follows only if the node returns.
    pub const REST: u8 = 64;
}

/// What a recording is of.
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
        let mut block = Block { flags: flag::TITLE, ..Block::default() };
        self.put(&mut block.entries);
        [&MAGIC[..], &[VERSION], &block.to_bytes()].concat()
    }
}

#[derive(Clone, Copy, Debug)]
struct Head {
    flags: u8,
    until: u32,
    length: u32,
    checksum: u32,
}

impl Head {
    const LENGTH: usize = 21;

    fn parse(bytes: &[u8; Self::LENGTH]) -> Option<Self> {
        let mut rest = bytes.strip_prefix(MARK)?;
        let head = Self {
            flags: rest.get_u8(),
            until: rest.get_u32_le(),
            length: rest.get_u32_le(),
            checksum: rest.get_u32_le(),
        };
        (rest.get_u32_le() == crc32fast::hash(&bytes[..Self::LENGTH - 4]) && head.length <= LONGEST_BLOCK)
            .then_some(head)
    }

    fn is_ending(self) -> bool {
        self.has(flag::END | flag::REST)
    }

    fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// A block that is being filled.
#[derive(Debug, Default)]
pub struct Block {
    pub flags: u8,
    /// The time up to which nothing else happened.
    pub until: u32,
    entries: BytesMut,
}

impl Block {
    pub fn push(&mut self, at: u32, message: &Message) {
        at.put(&mut self.entries);
        append_frame(message, &mut self.entries);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// In the file.
    pub fn length(&self) -> u64 {
        (Head::LENGTH + self.entries.len()) as u64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = [&MARK[..], &[self.flags]].concat();
        bytes.extend(
            [self.until, self.entries.len() as u32, crc32fast::hash(&self.entries)].map(u32::to_le_bytes).concat(),
        );
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.extend_from_slice(&self.entries);
        bytes
    }
}

/// The entries of a block or a [`Piece`], each with its time. What cannot be read is left out.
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
