//! Forward error correction for the pictures stream.
//!
//! A lost packet holds up a stream for a round trip. So on a lossy link an update travels as a *block* of datagrams, its
//! *shards*, some of which are XOR parity. A marker on the stream keeps the update's place among the other messages.
//! Shards that parity cannot restore are sent again on the control stream.

mod receiver;
mod sender;
#[cfg(test)]
mod tests;

use bytes::Bytes;
pub use receiver::BlockReceiver;
pub use sender::BlockSender;

use crate::field::fields;

/// A shard with its headers fits a packet of 1,200 bytes.
const MAX_SHARD_LENGTH: usize = 1120;
/// Two shorter shards would share a packet, and be lost together.
const MIN_SHARD_LENGTH: usize = 600;
/// One bit for each in an ack's `missing`.
const MAX_DATA_SHARDS: usize = 32;
const DATA_SHARDS_PER_PARITY: usize = 10;
/// The blocks that may be unacked.
const WINDOW: u64 = 32;

/// One datagram of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    pub block: u64,
    /// Of the whole block.
    pub length: u32,
    /// The data shards come first, then the parity shards.
    pub index: u32,
    /// Nothing was sent on the stream since the previous block, so this one need not wait for its marker.
    pub follows_block: bool,
    pub data: Bytes,
}

impl Shard {
    /// The longest datagram that holds a shard.
    pub const MAX_DATAGRAM_LENGTH: usize = MAX_SHARD_LENGTH + 20;
}

fields!(inline Shard { block, length, index, follows_block, data });

/// How a block is split into shards of one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Layout {
    length: usize,
    data_shards: usize,
    parity_shards: usize,
    shard_length: usize,
}

impl Layout {
    fn of(length: usize) -> Option<Self> {
        let data_shards = length.div_ceil(MAX_SHARD_LENGTH);
        (1..=MAX_DATA_SHARDS).contains(&data_shards).then(|| Self {
            length,
            data_shards,
            parity_shards: data_shards.div_ceil(DATA_SHARDS_PER_PARITY),
            shard_length: length.div_ceil(data_shards).max(MIN_SHARD_LENGTH),
        })
    }

    fn shards(self) -> usize {
        self.data_shards + self.parity_shards
    }

    /// The data shards that a parity shard covers. They are interleaved, so that neighbours may be lost together.
    fn group(self, parity: usize) -> impl Iterator<Item = usize> {
        (parity..self.data_shards).step_by(self.parity_shards)
    }
}

fn xor_into(target: &mut [u8], source: &[u8]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target ^= source;
    }
}
