//! The channels that framewire's own nodes declare, and their payloads. A relay knows nothing of these.

mod computer;
mod desktop;
mod supervision;
mod teach;

use std::{collections::VecDeque, time::Duration};

use bytes::{Bytes, BytesMut};

pub use self::{computer::*, desktop::*, supervision::*, teach::*};
use crate::{
    Channel, Delivery, Direction, Priority, Problem, Scope, TerminalOutput,
    field::{Field, fields, numbered, tagged},
};

/// Of every name here. An embedder's channels may not have it.
pub const PREFIX: &str = "framewire.";
pub const SOUND: &str = "framewire.sound";
pub const CLIPBOARD: &str = "framewire.clipboard";
pub const FILES: &str = "framewire.files";
pub const RESIZE: &str = "framewire.resize";
/// From the node, a name for each further terminal, which is empty while it is closed. To it, a [`TerminalRequest`].
pub const TERMINALS: &str = "framewire.terminals";

/// Besides the main one, which is no declared channel.
pub const FURTHER_TERMINALS: usize = 7;
pub const MAIN_TERMINAL: &str = "main";

/// The most bytes of a file or a clipboard entry in one message.
pub const MAX_PART_LENGTH: usize = 32_000;
/// Of a clipboard entry, in all its formats together.
pub const MAX_CLIPBOARD_LENGTH: usize = 8 << 20;

pub fn sound_channel() -> Channel {
    Channel { priority: Priority::High, is_recorded: true, ..Channel::new(SOUND, Delivery::Unreliable, Scope::Sound) }
}

pub fn clipboard_channel() -> Channel {
    bulk_channel(CLIPBOARD, Scope::Clipboard)
}

pub fn files_channel() -> Channel {
    bulk_channel(FILES, Scope::Files)
}

pub fn resize_channel() -> Channel {
    Channel { direction: Direction::Both, ..Channel::new(RESIZE, Delivery::Unicast, Scope::Resize) }
}

pub fn terminals_channel() -> Channel {
    Channel {
        direction: Direction::Both,
        is_recorded: true,
        ..Channel::new(TERMINALS, Delivery::Latest, Scope::Terminal)
    }
}

/// From the node, one [`TerminalOutput`] after another. To it, a list of [`Input`](crate::Input).
pub fn terminal_channel(index: usize) -> Channel {
    let channel = Channel::new(format!("{PREFIX}terminal.{index}"), Delivery::SnapshotThenTail, Scope::Terminal);
    Channel { direction: Direction::Both, is_recorded: true, ..channel }
}

fn bulk_channel(name: &str, scope: Scope) -> Channel {
    Channel { direction: Direction::Both, priority: Priority::Bulk, ..Channel::new(name, Delivery::Unicast, scope) }
}

pub fn encode(payload: &impl Field) -> Bytes {
    let mut bytes = BytesMut::new();
    payload.put(&mut bytes);
    bytes.freeze()
}

/// `None` if it is malformed.
pub fn decode<T: Field>(mut bytes: Bytes) -> Option<T> {
    T::get(&mut bytes).ok()
}

pub fn decode_terminal_output(mut bytes: Bytes) -> impl Iterator<Item = TerminalOutput> {
    std::iter::from_fn(move || if bytes.is_empty() { None } else { TerminalOutput::get(&mut bytes).ok() })
}

tagged! {
    pub enum TerminalRequest {
        /// Does nothing if one of that name is open.
        1 Open { name: String }
        /// Ends its shell.
        2 Close { name: String }
    }
}

/// Ten milliseconds of stereo at 48 kHz.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SoundPacket {
    /// One more than the packet before. After silence, it jumps.
    pub sequence: u32,
    pub opus: Bytes,
}

impl SoundPacket {
    pub const DURATION: Duration = Duration::from_millis(10);
    /// A longer gap in the sequence is silence, and not concealed as a loss.
    pub const MAX_LOSS: u32 = 8;
    /// An Opus packet without a frame, for which a decoder conceals a loss.
    pub const LOST: &[u8] = &[0xF4];
    /// An Opus packet of silence.
    pub const SILENT: &[u8] = &[0xF4, 0xFF, 0xFE];

    /// `None` if it is malformed, or lasts other than [`Self::DURATION`], which would shift all the sound after it.
    pub fn parse(payload: Bytes) -> Option<Self> {
        decode(payload).filter(|packet: &Self| opus_duration(&packet.opus) == Some(Self::DURATION))
    }
}

/// From the packet's table-of-contents byte (RFC 6716, section 3.1).
fn opus_duration(packet: &[u8]) -> Option<Duration> {
    let toc = *packet.first()?;
    let frame_micros = match usize::from(toc >> 3) {
        silk @ 0..12 => [10_000, 20_000, 40_000, 60_000][silk % 4],
        hybrid @ 12..16 => [10_000, 20_000][hybrid % 2],
        celt => [2_500, 5_000, 10_000, 20_000][celt % 4],
    };
    let frames = match toc & 3 {
        0 => 1,
        1 | 2 => 2,
        _ => packet.get(1)? & 0x3F,
    };
    Some(Duration::from_micros(frame_micros * u64::from(frames)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClipboardFormat {
    Text,
    Html,
    Png,
    Unknown,
}

tagged! {
    /// An entry travels as parts of each of its formats, and then an `End`.
    pub enum ClipboardMessage {
        /// From the holder of control: send what is copied from now on, until control ends.
        1 Follow {}
        /// Discards an unfinished entry.
        2 Begin {}
        3 Part { format: ClipboardFormat, data: Bytes }
        /// To the node, this also pastes the entry. `length` is that of all parts, so that a refused one is noticed.
        4 End { length: u64 }
        /// The receiver's answer to each `Part`, which lets the sender pace itself.
        5 Received {}
        /// The node's answer to `End`.
        6 Pasted { problem: Option<Problem> }
        /// Why the node does not send what was copied.
        7 Withheld { problem: Problem }
    }
}

impl ClipboardMessage {
    /// A sender waits while this many parts have no `Received`, so that pictures and input are not held up.
    pub const WINDOW: usize = 3;

    /// The messages for an entry, given as text, HTML and PNG.
    pub fn split(formats: [Bytes; 3]) -> VecDeque<Self> {
        let length = formats.iter().map(|data| data.len() as u64).sum();
        let mut messages = VecDeque::from([Self::Begin {}]);
        for (format, mut data) in
            [ClipboardFormat::Text, ClipboardFormat::Html, ClipboardFormat::Png].into_iter().zip(formats)
        {
            while !data.is_empty() {
                messages.push_back(Self::Part { format, data: data.split_to(data.len().min(MAX_PART_LENGTH)) });
            }
        }
        messages.push_back(Self::End { length });
        messages
    }
}

/// Sends one entry at a time within [`ClipboardMessage::WINDOW`], and joins the parts of the peer's.
#[derive(Debug, Default)]
pub struct ClipboardExchange {
    outgoing: VecDeque<ClipboardMessage>,
    unanswered_parts: usize,
    /// The text, HTML and PNG so far. `None` without a `Begin`, and once they are too long.
    incoming: Option<[Vec<u8>; 3]>,
}

impl ClipboardExchange {
    /// Replaces what is left of the previous entry.
    pub fn send(&mut self, formats: [Bytes; 3]) {
        self.outgoing = ClipboardMessage::split(formats);
    }

    /// For when a message was refused, and so is never answered.
    pub fn abandon_outgoing(&mut self) {
        self.outgoing.clear();
        self.unanswered_parts = 0;
    }

    pub fn next_outgoing(&mut self) -> Option<ClipboardMessage> {
        if self.unanswered_parts >= ClipboardMessage::WINDOW {
            return None;
        }
        let message = self.outgoing.pop_front()?;
        self.unanswered_parts += usize::from(matches!(message, ClipboardMessage::Part { .. }));
        Some(message)
    }

    /// Takes a `Begin`, `Part`, `End` or `Received`. The caller answers each `Part`.
    pub fn receive(&mut self, message: &ClipboardMessage) {
        match message {
            ClipboardMessage::Begin {} => self.incoming = Some(Default::default()),
            ClipboardMessage::Received {} => self.unanswered_parts = self.unanswered_parts.saturating_sub(1),
            &ClipboardMessage::End { length } => {
                self.incoming.take_if(|formats| formats.iter().map(|bytes| bytes.len() as u64).sum::<u64>() != length);
            }
            ClipboardMessage::Part { format, data } => {
                self.incoming
                    .take_if(|formats| formats.iter().map(Vec::len).sum::<usize>() + data.len() > MAX_CLIPBOARD_LENGTH);
                if let Some(bytes) = self.incoming.as_mut().and_then(|formats| formats.get_mut(*format as usize)) {
                    bytes.extend_from_slice(data);
                }
            }
            _ => {}
        }
    }

    /// The entry that an `End` completes. `None` if it was too long, or lacks a part.
    pub fn take_incoming(&mut self) -> Option<[Vec<u8>; 3]> {
        self.incoming.take()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResizeRequest {
    pub width: u32,
    pub height: u32,
    /// Pixels per point, in percent.
    pub scale: u32,
}

tagged! {
    /// The node answers each in order, under the same `id`. One download and one upload can be open.
    pub enum FileStep {
        1 List { path: String, offset: u32 }
        2 Open { path: String }
        /// The file is closed once its end has been read.
        3 Read { offset: u64, length: u32 }
        /// Repeating it resumes the upload. If that is complete, the answer is `Done`.
        4 Create { path: String, size: u64, key: String, replaces: bool }
        5 Write { offset: u64, data: Bytes }
        6 Finish {}
        7 Cancel {}
        8 CreateFolder { path: String }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEntry {
    pub name: String,
    pub is_folder: bool,
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: u64,
}

tagged! {
    pub enum FileAnswer {
        1 Done {}
        2 Failed { problem: Problem }
        3 Entries { entries: Vec<FileEntry>, total: u32 }
        /// `version` changes when the file does.
        4 Opened { size: u64, version: String }
        5 Data { data: Bytes }
        /// The upload goes on at `offset`.
        6 Created { offset: u64 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRequest {
    pub id: u32,
    pub step: FileStep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileReply {
    pub id: u32,
    pub answer: FileAnswer,
}

numbered!(ClipboardFormat { Text, Html, Png });
fields!(inline SoundPacket { sequence, opus });
fields!(inline ResizeRequest { width, height, scale });
fields!(record FileEntry { name, is_folder, size, modified });
fields!(inline FileRequest { id, step });
fields!(inline FileReply { id, answer });
