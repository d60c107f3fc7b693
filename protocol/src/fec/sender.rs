//! Splits updates into shards, and keeps them until they are acked.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use super::{Layout, MIN_SHARD_LENGTH, Shard, WINDOW, xor_into};
use crate::{Message, append_frame};

/// If parity fails this often in 16 blocks, packets are lost in bursts, which a stream recovers from more cheaply.
const MAX_RECENT_FAILURES: u32 = 3;
/// So many updates then go on the stream.
const PAUSE_UPDATES: u32 = 256;

#[derive(Debug, Default)]
pub struct BlockSender {
    /// The peer has sent a BlockAck.
    is_accepted: bool,
    /// The data shards of each unacked block. They are dropped once some have been sent again.
    unacked: VecDeque<Vec<Shard>>,
    /// The number of the first of those blocks.
    acked: u64,
    was_last_a_block: bool,
    /// A bit for each recent block, set if shards were requested while it was the latest.
    recent_failures: u16,
    paused_updates: u32,
}

impl BlockSender {
    /// Takes each message of the pictures stream in order. For one that travels as a block, returns the shards to send as
    /// datagrams, and the marker to write in its place. `suits_link` is asked last, with the length of the update.
    pub fn split(
        &mut self,
        message: &Message,
        suits_link: impl FnOnce(usize) -> bool,
    ) -> Option<(Vec<Message>, Message)> {
        let follows_block = std::mem::take(&mut self.was_last_a_block);
        let Message::Update { update } = message else { return None };
        if !self.is_accepted || update.data.len() < MIN_SHARD_LENGTH || self.unacked.len() as u64 == WINDOW {
            return None;
        }
        if self.paused_updates > 0 {
            self.paused_updates -= 1;
            return None;
        }
        if !suits_link(update.data.len()) {
            return None;
        }
        let mut frame = BytesMut::new();
        append_frame(message, &mut frame);
        let layout = Layout::of(frame.len())?;
        let block = self.acked + self.unacked.len() as u64;
        let shard = |(data, index)| Shard { block, length: layout.length as u32, index, follows_block, data };
        let shards: Vec<_> = shard_data(frame, layout).into_iter().zip(0..).map(shard).collect();
        self.unacked.push_back(shards[..layout.data_shards].to_vec());
        self.was_last_a_block = true;
        self.recent_failures <<= 1;
        Some((shards.into_iter().map(|shard| Message::Shard { shard }).collect(), Message::BlockMarker { block }))
    }

    /// Takes the fields of a BlockAck, and returns the shards to send on the control stream.
    pub fn on_ack(&mut self, delivered: u64, block: u64, missing: u32) -> Vec<Message> {
        self.is_accepted = true;
        while self.acked < delivered && self.unacked.pop_front().is_some() {
            self.acked += 1;
        }
        let position = block.checked_sub(self.acked).filter(|_| missing != 0);
        let Some(shards) = position.and_then(|position| self.unacked.get_mut(usize::try_from(position).ok()?)) else {
            return Vec::new();
        };
        self.recent_failures |= 1;
        if self.recent_failures.count_ones() >= MAX_RECENT_FAILURES {
            self.recent_failures = 0;
            self.paused_updates = PAUSE_UPDATES;
        }
        let wanted = std::mem::take(shards).into_iter().filter(|shard| missing >> shard.index & 1 != 0);
        wanted.map(|shard| Message::Shard { shard }).collect()
    }
}

fn shard_data(mut frame: BytesMut, layout: Layout) -> Vec<Bytes> {
    frame.resize(layout.data_shards * layout.shard_length, 0);
    let mut frame = frame.freeze();
    let mut shards: Vec<_> = (0..layout.data_shards).map(|_| frame.split_to(layout.shard_length)).collect();
    for parity in 0..layout.parity_shards {
        let mut sum = vec![0; layout.shard_length];
        for index in layout.group(parity) {
            xor_into(&mut sum, &shards[index]);
        }
        shards.push(sum.into());
    }
    shards
}
