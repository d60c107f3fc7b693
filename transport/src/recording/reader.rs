//! Finds a file's blocks, also when it is cut off, damaged or still growing. Nothing in it is trusted.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use bytes::Bytes;

use super::{Block, Entries, Head, MAGIC, MARK, Title, VERSION, flag};
use crate::{Message, Problem, code, field::Field};

/// A piece ends with the block that takes it to this length.
const PIECE: usize = 256 << 10;

/// The entries of some blocks in a row.
#[derive(Debug)]
pub struct Piece {
    /// Empty at the end.
    pub entries: Bytes,
    /// The offset of the next piece.
    pub next: u64,
}

impl Piece {
    /// Removes the terminal. If no entry is left, a Heartbeat stands in, since an empty piece marks the end.
    pub fn remove_terminal(&mut self) {
        let mut kept = Block::default();
        let mut last_at = None;
        for (at, mut message) in Entries(std::mem::take(&mut self.entries)) {
            last_at = Some(at);
            if let Message::Control { state } = &mut message {
                state.allowed.terminal = false;
            }
            if !matches!(message, Message::Terminal { .. }) {
                kept.push(at, &message);
            }
        }
        if let Some(at) = last_at.filter(|_| kept.is_empty()) {
            kept.push(at, &Message::Heartbeat { round_trip: 0 });
        }
        self.entries = kept.entries.freeze();
    }
}

#[derive(Debug)]
pub struct Reader<R = File> {
    file: BufReader<R>,
    position: u64,
    /// As it was when it was opened.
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
    pub(super) const FIRST_BLOCK: u64 = MAGIC.len() as u64 + 1;

    pub fn new(mut file: R, name: &str) -> Result<Self, Problem> {
        let mut start = Vec::new();
        let length =
            (&mut file).take(Self::FIRST_BLOCK).read_to_end(&mut start).and_then(|_| file.seek(SeekFrom::End(0)));
        let length = length.map_err(|error| unreadable(name, &error))?;
        match start.strip_prefix(MAGIC) {
            Some([VERSION]) => Ok(Self { file: BufReader::new(file), position: length, length, name: name.into() }),
            Some([version]) => {
                let message = format!("{name} is in format {version}, and this framewire reads format {VERSION}.");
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
        let step = offset as i64 - std::mem::replace(&mut self.position, offset + bytes.len() as u64) as i64;
        self.file.seek_relative(step).and_then(|()| self.file.read_exact(bytes)).map_err(|error| {
            self.position = self.file.stream_position().unwrap_or(0);
            unreadable(&self.name, &error)
        })
    }

    /// The first whole block at or after `offset`, and where it starts.
    pub(super) fn find(&mut self, mut offset: u64) -> Result<Option<(u64, Head)>, Problem> {
        let mut bytes = [0; Head::LENGTH];
        while let Some(left) = self.length.saturating_sub(offset).checked_sub(Head::LENGTH as u64) {
            self.read_at(offset, &mut bytes)?;
            if let Some(head) = Head::parse(&bytes) {
                return Ok((u64::from(head.length) <= left).then_some((offset, head)));
            }
            let ahead = self.file.fill_buf().map_err(|error| unreadable(&self.name, &error))?;
            offset += 1 + bytes[1..].iter().chain(ahead).take_while(|&&byte| byte != MARK[0]).count() as u64;
        }
        Ok(None)
    }

    /// Appends a block's contents, and returns whether they are sound. If not, it appends nothing.
    pub(super) fn append(&mut self, offset: u64, head: Head, out: &mut Vec<u8>) -> Result<bool, Problem> {
        let start = out.len();
        out.resize(start + head.length as usize, 0);
        self.read_at(offset + Head::LENGTH as u64, &mut out[start..])?;
        let is_sound = crc32fast::hash(&out[start..]) == head.checksum;
        out.truncate(if is_sound { out.len() } else { start });
        Ok(is_sound)
    }

    /// Empty if it is damaged.
    pub fn title(&mut self) -> Result<Title, Problem> {
        let mut bytes = Vec::new();
        if let Some((offset, head)) = self.find(Self::FIRST_BLOCK)?.filter(|(_, head)| head.has(flag::TITLE)) {
            self.append(offset, head, &mut bytes)?;
        }
        Ok(Title::get(&mut bytes.into()).unwrap_or_default())
    }

    /// How long it plays, and whether it was finished. Only an unfinished one is read through for that.
    pub fn ending(&mut self) -> Result<(u32, bool), Problem> {
        if let Some((_, last)) = self.find(self.length.saturating_sub(Head::LENGTH as u64))?
            && last.is_ending()
        {
            return Ok((last.until, true));
        }
        let (mut offset, mut duration) = (Self::FIRST_BLOCK, 0);
        while let Some((start, head)) = self.find(offset)? {
            (offset, duration) = (after(start, head), duration.max(head.until));
        }
        Ok((duration, false))
    }

    /// In place of damage, it has a Problem, and goes on from the next restart.
    pub fn piece(&mut self, offset: u64) -> Result<Piece, Problem> {
        let (mut entries, mut next, mut is_lost) = (Vec::new(), offset.max(Self::FIRST_BLOCK), false);
        let mut sound_until = None;
        while let Some((start, head)) = self.find(next)? {
            let is_in_step = start == next;
            // Only this piece knows when damage that follows it begins.
            if !is_lost && entries.len() >= if is_in_step { PIECE } else { 2 * PIECE } {
                break;
            }
            next = after(start, head);
            // A block spans about a second at most.
            let since = sound_until.unwrap_or(head.until.saturating_sub(1000));
            if !is_in_step && !std::mem::replace(&mut is_lost, true) {
                entries.extend(damage_note(since));
            }
            if head.has(flag::TITLE) || is_lost && !head.has(flag::RESTART) {
                continue;
            }
            if self.append(start, head, &mut entries)? {
                (is_lost, sound_until) = (false, Some(head.until));
            } else if !std::mem::replace(&mut is_lost, true) {
                entries.extend(damage_note(since));
            }
        }
        Ok(Piece { entries: entries.into(), next })
    }
}

fn damage_note(at: u32) -> impl IntoIterator<Item = u8> {
    let (message, hint) = ("This part of the recording is damaged.", "It goes on at the next seek point.");
    let (problem, mut note) = (Problem::new(code::RECORDING_DAMAGED, message, hint), Block::default());
    note.push(at, &Message::Problem { problem, fatal: false });
    note.entries
}

/// Where the next block starts.
pub(super) fn after(offset: u64, head: Head) -> u64 {
    offset + Head::LENGTH as u64 + u64::from(head.length)
}
