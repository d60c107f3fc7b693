//! Reads a file's blocks, even if the file is truncated, damaged or still growing. Its contents are untrusted.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use bytes::Bytes;
use framewire_protocol::{Message, Problem, code, field::Field};

use crate::format::{BLOCK_MAGIC, Block, BlockHeader, MAGIC, Title, VERSION, flag};

/// A piece ends with the block that takes it to this length.
const PIECE_BYTES: usize = 256 << 10;

/// The entries of several consecutive blocks.
#[derive(Debug)]
pub struct Piece {
    /// Empty at the end.
    pub entries: Bytes,
    /// The offset of the next piece.
    pub next: u64,
}

#[derive(Debug)]
pub struct Reader<R = File> {
    file: BufReader<R>,
    position: u64,
    /// The file's length when it was opened.
    length: u64,
    /// For errors.
    name: String,
}

fn unreadable(name: &str, error: &io::Error) -> Problem {
    let hint = "Check the file's name, and that you may read it.";
    Problem::new(code::FILE_ERROR, format!("{name} cannot be read: {error}."), hint)
}

impl Reader {
    /// `name` is what errors call it.
    pub fn open(path: &Path, name: &str) -> Result<Self, Problem> {
        Self::new(File::open(path).map_err(|error| unreadable(name, &error))?, name)
    }
}

impl<R: Read + Seek> Reader<R> {
    pub(crate) const FIRST_BLOCK: u64 = MAGIC.len() as u64 + 1;

    pub fn new(mut file: R, name: &str) -> Result<Self, Problem> {
        let mut start = Vec::new();
        let length =
            (&mut file).take(Self::FIRST_BLOCK).read_to_end(&mut start).and_then(|_| file.seek(SeekFrom::End(0)));
        let length = length.map_err(|error| unreadable(name, &error))?;
        match start.strip_prefix(MAGIC) {
            Some([1..=VERSION]) => Ok(Self { file: BufReader::new(file), position: length, length, name: name.into() }),
            Some([version]) => {
                let message =
                    format!("{name} is in format {version}, and this framewire reads formats 1 to {VERSION}.");
                Err(Problem::new(code::VERSION_UNSUPPORTED, message, "Update framewire."))
            }
            _ => {
                let what = if length == 0 { "is empty" } else { "is not a framewire recording" };
                let hint = "Give a .fwr file. If it was copied, copy it again as binary.";
                Err(Problem::new(code::RECORDING_DAMAGED, format!("{name} {what}."), hint))
            }
        }
    }

    /// In bytes.
    pub fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> Result<(), Problem> {
        let step = offset as i64 - self.position as i64;
        self.position = offset + bytes.len() as u64;
        self.file.seek_relative(step).and_then(|()| self.file.read_exact(bytes)).map_err(|error| {
            self.position = self.file.stream_position().unwrap_or(0);
            unreadable(&self.name, &error)
        })
    }

    /// The first whole block at or after `offset`, and where it starts.
    pub(crate) fn find_block(&mut self, mut offset: u64) -> Result<Option<(u64, BlockHeader)>, Problem> {
        let mut bytes = [0; BlockHeader::LENGTH];
        while let Some(left) = self.length.saturating_sub(offset).checked_sub(BlockHeader::LENGTH as u64) {
            self.read_at(offset, &mut bytes)?;
            if let Some(header) = BlockHeader::parse(&bytes) {
                return Ok((u64::from(header.length) <= left).then_some((offset, header)));
            }
            let ahead = self.file.fill_buf().map_err(|error| unreadable(&self.name, &error))?;
            offset += 1 + bytes[1..].iter().chain(ahead).take_while(|&&byte| byte != BLOCK_MAGIC[0]).count() as u64;
        }
        Ok(None)
    }

    /// Appends a block's contents if their checksum matches, and returns whether it does.
    pub(crate) fn read_block(&mut self, offset: u64, header: BlockHeader, out: &mut Vec<u8>) -> Result<bool, Problem> {
        let start = out.len();
        out.resize(start + header.length as usize, 0);
        self.read_at(offset + BlockHeader::LENGTH as u64, &mut out[start..])?;
        let is_intact = crc32fast::hash(&out[start..]) == header.checksum;
        if !is_intact {
            out.truncate(start);
        }
        Ok(is_intact)
    }

    /// An empty title if its block is damaged.
    pub fn title(&mut self) -> Result<Title, Problem> {
        let mut bytes = Vec::new();
        if let Some((offset, header)) =
            self.find_block(Self::FIRST_BLOCK)?.filter(|(_, header)| header.has(flag::TITLE))
        {
            self.read_block(offset, header, &mut bytes)?;
        }
        Ok(Title::get(&mut bytes.into()).unwrap_or_default())
    }

    /// The duration, and whether the recording was finished. Only an unfinished file has to be scanned.
    pub fn ending(&mut self) -> Result<(u32, bool), Problem> {
        if let Some((_, last)) = self.find_block(self.length.saturating_sub(BlockHeader::LENGTH as u64))?
            && last.is_ending()
        {
            return Ok((last.until, true));
        }
        let mut offset = Self::FIRST_BLOCK;
        let mut duration = 0;
        while let Some((start, header)) = self.find_block(offset)? {
            offset = block_end(start, header);
            duration = duration.max(header.until);
        }
        Ok((duration, false))
    }

    /// Reads from `offset`. Damage is replaced by a Problem entry, and reading resumes at the next restart.
    pub fn piece(&mut self, offset: u64) -> Result<Piece, Problem> {
        let mut entries = Vec::new();
        let mut next = offset.max(Self::FIRST_BLOCK);
        let mut is_in_damage = false;
        let mut intact_until = None;
        while let Some((start, header)) = self.find_block(next)? {
            let is_contiguous = start == next;
            // A piece is extended over damage that follows it, since only this piece knows when the damage starts.
            if !is_in_damage && entries.len() >= if is_contiguous { PIECE_BYTES } else { 2 * PIECE_BYTES } {
                break;
            }
            next = block_end(start, header);
            // A block spans about a second at most.
            let since = intact_until.unwrap_or(header.until.saturating_sub(1000));
            if !is_contiguous && !is_in_damage {
                is_in_damage = true;
                entries.extend(damage_note(since));
            }
            if header.has(flag::TITLE) || is_in_damage && !header.has(flag::RESTART) {
                continue;
            }
            if self.read_block(start, header, &mut entries)? {
                is_in_damage = false;
                intact_until = Some(header.until);
            } else if !is_in_damage {
                is_in_damage = true;
                entries.extend(damage_note(since));
            }
        }
        Ok(Piece { entries: entries.into(), next })
    }
}

fn damage_note(at: u32) -> impl IntoIterator<Item = u8> {
    let hint = "It goes on at the next seek point.";
    let problem = Problem::new(code::RECORDING_DAMAGED, "This part of the recording is damaged.", hint);
    let mut note = Block::default();
    note.push(at, &Message::Problem { problem, fatal: false });
    note.entries
}

/// Where the next block starts.
pub(crate) fn block_end(offset: u64, header: BlockHeader) -> u64 {
    offset + BlockHeader::LENGTH as u64 + u64::from(header.length)
}
