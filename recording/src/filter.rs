//! Removes from a recording what a token may not see: the terminal, and the channels whose scope it lacks.

use std::io::{Read, Seek};

use framewire_protocol::{Channel, Message, Problem, Rights};

use crate::{
    format::{Block, Entries, flag},
    reader::{Piece, Reader, block_end},
};

fn may_read(rights: Rights, channel: &Channel) -> bool {
    channel.scope.is_some_and(|scope| rights.covers_recorded(scope))
}

impl<R: Read + Seek> Reader<R> {
    /// Like [`Reader::piece`], with only the entries that `rights` cover. Data of an undeclared channel is removed.
    pub fn filtered_piece(&mut self, offset: u64, rights: Rights) -> Result<Piece, Problem> {
        let piece = self.piece(offset)?;
        let has_channel_data =
            Entries(piece.entries.clone()).any(|(_, message)| matches!(message, Message::ChannelData { .. }));
        if rights.reads_terminal() && !has_channel_data {
            return Ok(piece);
        }
        let mut declared = if has_channel_data { self.channels_at(offset)? } else { None };
        let mut kept = Block::default();
        let mut last_at = None;
        for (at, mut message) in Entries(piece.entries) {
            last_at = Some(at);
            if let Message::Control { state } = &mut message {
                state.allowed.terminal &= rights.reads_terminal();
            }
            if let (Message::Channels { channels }, Some(declared)) = (&message, &mut declared) {
                declared.clone_from(channels);
            }
            let is_allowed = match &message {
                Message::Terminal { .. } => rights.reads_terminal(),
                Message::ChannelData { message } => {
                    let channel = declared.as_ref().and_then(|channels| channels.get(message.channel as usize));
                    channel.is_some_and(|channel| may_read(rights, channel))
                }
                _ => true,
            };
            if is_allowed {
                kept.push(at, &message);
            }
        }
        // An empty piece would mark the end of the recording.
        if kept.is_empty()
            && let Some(at) = last_at
        {
            kept.push(at, &Message::Heartbeat { round_trip: 0 });
        }
        Ok(Piece { entries: kept.entries.freeze(), next: piece.next })
    }

    /// The channels that are declared at `offset`. The list is empty if damage may hide a declaration.
    ///
    /// `None` if `offset` is inside a block. The client chooses the offset, and a payload can imitate a block, so no
    /// declaration that is read from there can be trusted.
    fn channels_at(&mut self, offset: u64) -> Result<Option<Vec<Channel>>, Problem> {
        let mut note_blocks = Vec::new();
        let mut position = Self::FIRST_BLOCK;
        while let Some((start, header)) = self.find_block(position)? {
            if start != position {
                note_blocks.clear();
            }
            if start >= offset {
                break;
            }
            position = block_end(start, header);
            if position > offset {
                return Ok(None);
            }
            if header.has(flag::RESTART) {
                note_blocks.clear();
            }
            if header.has(flag::NOTES) {
                note_blocks.push((start, header));
            }
        }
        let mut declared = Vec::new();
        for (start, header) in note_blocks {
            let mut notes = Vec::new();
            if !self.read_block(start, header, &mut notes)? {
                declared.clear();
            }
            for (_, message) in Entries(notes.into()) {
                if let Message::Channels { channels } = message {
                    declared = channels;
                }
            }
        }
        Ok(Some(declared))
    }
}
