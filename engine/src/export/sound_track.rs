//! A recording's sound as one packet for every 10 ms, with its losses concealed and its silence filled in.

use std::{
    io::{Read, Seek},
    time::Duration,
};

use bytes::Bytes;
use framewire_protocol::{
    Message,
    builtin::{self, SoundPacket},
};
use framewire_recording::{Entries, Reader};

use crate::{Problem, channel::ChannelReader};

/// Packets that follow each other are joined, unless that moves them further than this from their recorded time.
const MAX_OFFSET: Duration = Duration::from_millis(100);

/// It reads the file at its own position, ahead of the pictures.
#[derive(Default)]
pub(super) struct SoundTrack {
    entries: Entries,
    next_piece: u64,
    channels: ChannelReader,
    /// The next recorded packet, with its time. `None` at the end.
    upcoming: Option<(Duration, SoundPacket)>,
    expected_sequence: Option<u32>,
    /// How much has been returned.
    pub(super) position: Duration,
}

impl SoundTrack {
    /// `None` if the recording is silent throughout.
    pub(super) fn open(reader: &mut Reader<impl Read + Seek>) -> Result<Option<Self>, Problem> {
        let mut track = Self::default();
        track.advance(reader)?;
        Ok(track.upcoming.is_some().then_some(track))
    }

    fn advance(&mut self, reader: &mut Reader<impl Read + Seek>) -> Result<(), Problem> {
        self.upcoming = None;
        while self.upcoming.is_none() {
            match self.entries.next() {
                Some((_, Message::Channels { channels })) => self.channels = ChannelReader::new(channels),
                Some((at, Message::ChannelData { message })) => {
                    let sound = self.channels.read(message).filter(|message| message.channel == builtin::SOUND);
                    let packet = sound.and_then(|sound| SoundPacket::parse(sound.data));
                    self.upcoming = packet.map(|packet| (Duration::from_millis(at.into()), packet));
                }
                Some(_) => {}
                None => {
                    let piece = reader.piece(self.next_piece)?;
                    if piece.entries.is_empty() {
                        break;
                    }
                    self.next_piece = piece.next;
                    self.entries = Entries(piece.entries);
                }
            }
        }
        Ok(())
    }

    pub(super) fn next_packet(&mut self, reader: &mut Reader<impl Read + Seek>) -> Result<Bytes, Problem> {
        let now = self.position;
        self.position += SoundPacket::DURATION;
        while self.upcoming.as_ref().is_some_and(|(at, packet)| {
            let is_reordered =
                |expected: u32| (1..=SoundPacket::MAX_LOSS).contains(&expected.wrapping_sub(packet.sequence));
            *at + MAX_OFFSET < now || self.expected_sequence.is_some_and(is_reordered)
        }) {
            self.advance(reader)?;
            self.expected_sequence =
                self.expected_sequence.filter(|_| self.upcoming.as_ref().is_some_and(|(at, _)| *at >= now));
        }
        let Some((at, packet)) = self.upcoming.clone() else { return Ok(Bytes::from_static(SoundPacket::SILENT)) };
        let lost = self.expected_sequence.map(|expected| packet.sequence.wrapping_sub(expected));
        let lost = lost.filter(|&lost| lost <= SoundPacket::MAX_LOSS && at <= now + MAX_OFFSET);
        match lost {
            Some(1..) => {
                self.expected_sequence = self.expected_sequence.map(|expected| expected.wrapping_add(1));
                Ok(Bytes::from_static(SoundPacket::LOST))
            }
            None if at > now => {
                self.expected_sequence = None;
                Ok(Bytes::from_static(SoundPacket::SILENT))
            }
            _ => {
                self.expected_sequence = Some(packet.sequence.wrapping_add(1));
                self.advance(reader)?;
                Ok(packet.opus)
            }
        }
    }
}
