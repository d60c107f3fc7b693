//! Restores updates from their shards, and merges them with the pictures stream in the order of sending.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use bytes::Bytes;

use super::{Layout, Shard, WINDOW, xor_into};
use crate::{Deframer, Message, Problem};

const ACK_EVERY: u64 = 8;
/// The stream is read this far ahead of a missing block, so that all blocks lost in an outage are requested together.
const MAX_HELD_BYTES: usize = 1 << 20;

#[derive(Debug)]
struct Block {
    layout: Layout,
    follows_block: bool,
    shards: Vec<Option<Bytes>>,
}

impl Block {
    fn add(&mut self, index: usize, data: Bytes) {
        self.shards[index] = Some(data);
        for parity in 0..self.layout.parity_shards {
            let Some(sum) = &self.shards[self.layout.data_shards + parity] else { continue };
            let mut lost = self.layout.group(parity).filter(|&index| self.shards[index].is_none());
            let (Some(only), None) = (lost.next(), lost.next()) else { continue };
            let mut restored = sum.to_vec();
            for other in self.layout.group(parity).filter_map(|index| self.shards[index].as_ref()) {
                xor_into(&mut restored, other);
            }
            self.shards[only] = Some(restored.into());
        }
    }

    /// A bit for each data shard that is not here.
    fn missing(&self) -> u32 {
        (0..self.layout.data_shards).filter(|&index| self.shards[index].is_none()).map(|index| 1 << index).sum()
    }

    fn into_update(self) -> Result<Message, Problem> {
        let mut deframer = Deframer::default();
        for data in self.shards.iter().take(self.layout.data_shards).flatten() {
            deframer.push(data);
        }
        let update = deframer.pop()?.filter(|message| matches!(message, Message::Update { .. }));
        update.ok_or_else(|| Problem::violation("a block holds no update"))
    }
}

#[derive(Debug)]
pub struct BlockReceiver {
    blocks: BTreeMap<u64, Block>,
    /// Messages of the stream that have not been passed on, markers included.
    held: VecDeque<Message>,
    held_bytes: usize,
    /// The number of blocks that have been passed on.
    delivered: u64,
    /// Each block before this one is whole, or its missing shards have been requested.
    checked: u64,
    /// The number of blocks that are known to have been sent.
    known: u64,
    acks: Vec<Message>,
}

impl Default for BlockReceiver {
    /// Its first ack tells the peer that blocks are accepted.
    fn default() -> Self {
        Self {
            blocks: BTreeMap::new(),
            held: VecDeque::new(),
            held_bytes: 0,
            delivered: 0,
            checked: 0,
            known: 0,
            acks: vec![Message::BlockAck { delivered: 0, block: 0, missing: 0 }],
        }
    }
}

fn held_size(message: &Message) -> usize {
    size_of::<Message>() + message.heap_bytes()
}

impl BlockReceiver {
    /// How long to wait for another shard before [`Self::request_missing`]. The sender may pause for a round trip within a
    /// block, and the next block reveals a loss sooner.
    pub const SHARD_TIMEOUT: Duration = Duration::from_millis(300);

    pub fn on_shard(
        &mut self,
        Shard { block: number, length, index, follows_block, data }: Shard,
    ) -> Result<(), Problem> {
        self.note_sent(number)?;
        if number < self.delivered {
            return Ok(());
        }
        let index = index as usize;
        let misfit = || Problem::violation("a shard does not fit its block");
        let layout = Layout::of(length as usize).ok_or_else(misfit)?;
        let new = || Block { layout, follows_block, shards: vec![None; layout.shards()] };
        let block = self.blocks.entry(number).or_insert_with(new);
        if block.layout != layout || index >= layout.shards() || data.len() != layout.shard_length {
            return Err(misfit());
        }
        block.add(index, data);
        // Shards are sent in order, so those before this one have arrived or are lost.
        self.check_before(number + u64::from(index + 1 == layout.shards()));
        Ok(())
    }

    /// Takes the next message of the pictures stream.
    pub fn on_stream_message(&mut self, message: Message) -> Result<(), Problem> {
        if let Message::BlockMarker { block } = message {
            self.note_sent(block)?;
        }
        self.held_bytes += held_size(&message);
        self.held.push_back(message);
        Ok(())
    }

    /// Whether the stream may be read further.
    pub fn has_room(&self) -> bool {
        self.held_bytes < MAX_HELD_BYTES
    }

    /// The next message in the order of sending, if it has arrived.
    pub fn pop(&mut self) -> Result<Option<Message>, Problem> {
        while self
            .held
            .front()
            .is_some_and(|next| matches!(next, &Message::BlockMarker { block } if block < self.delivered))
        {
            self.pop_held();
        }
        let is_marker_next = matches!(self.held.front(), Some(Message::BlockMarker { .. }));
        if let Some(block) = self.blocks.first_entry()
            && *block.key() == self.delivered
            && (is_marker_next || block.get().follows_block)
            && block.get().missing() == 0
        {
            self.delivered += 1;
            self.checked = self.checked.max(self.delivered);
            if self.delivered.is_multiple_of(ACK_EVERY) {
                self.acks.push(Message::BlockAck { delivered: self.delivered, block: 0, missing: 0 });
            }
            return block.remove().into_update().map(Some);
        }
        Ok(if is_marker_next { None } else { self.pop_held() })
    }

    /// Whether shards are expected that have not been requested again.
    pub fn awaits_shards(&self) -> bool {
        self.checked < self.known
    }

    pub fn request_missing(&mut self) {
        self.check_before(self.known);
    }

    /// What to send on the control stream.
    pub fn take_acks(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.acks)
    }

    fn note_sent(&mut self, block: u64) -> Result<(), Problem> {
        if block >= self.delivered + WINDOW {
            return Err(Problem::violation("more blocks are unacked than allowed"));
        }
        self.known = self.known.max(block + 1);
        Ok(())
    }

    fn check_before(&mut self, end: u64) {
        for block in self.checked..end {
            let missing = self.blocks.get(&block).map_or(u32::MAX, Block::missing);
            if missing != 0 {
                self.acks.push(Message::BlockAck { delivered: self.delivered, block, missing });
            }
        }
        self.checked = self.checked.max(end);
    }

    fn pop_held(&mut self) -> Option<Message> {
        self.held.pop_front().inspect(|message| self.held_bytes -= held_size(message))
    }
}
