use std::collections::VecDeque;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;
use crate::{Message, Update, append_frame};

fn update(length: usize) -> Message {
    let data = (0..length).map(|at| (at * at % 251 + length) as u8).collect();
    Message::Update { update: Update { lane: 1, monitor: 2, flags: 0, age: 3, data } }
}

#[derive(Default)]
struct Pair {
    sender: BlockSender,
    receiver: BlockReceiver,
    received: Vec<Message>,
}

impl Pair {
    fn accepted() -> Self {
        let mut pair = Self::default();
        pair.answer_acks();
        pair
    }

    fn arrive(&mut self, message: Message) {
        match message {
            Message::Shard { shard } => self.receiver.on_shard(shard).unwrap(),
            other => self.receiver.on_stream_message(other).unwrap(),
        }
        while let Some(message) = self.receiver.pop().unwrap() {
            self.received.push(message);
        }
    }

    /// Returns the number of shards that were sent again.
    fn answer_acks(&mut self) -> usize {
        let mut resent = 0;
        for ack in self.receiver.take_acks() {
            let Message::BlockAck { delivered, block, missing } = ack else { panic!("{ack:?}") };
            for shard in self.sender.on_ack(delivered, block, missing) {
                self.arrive(shard);
                resent += 1;
            }
        }
        resent
    }

    /// Returns whether the update went as a block.
    fn send_losing(&mut self, message: &Message, lost: &[usize]) -> bool {
        let Some((shards, marker)) = self.sender.split(message, |_| true) else { return false };
        self.arrive(marker);
        for (_, shard) in shards.into_iter().enumerate().filter(|(index, _)| !lost.contains(index)) {
            self.arrive(shard);
        }
        true
    }
}

#[test]
fn updates_from_half_a_packet_to_a_whole_part_are_split_and_only_for_a_peer_that_accepts_them() {
    assert!(Pair::default().sender.split(&update(9000), |_| true).is_none());
    let mut sender = Pair::accepted().sender;
    assert!(sender.split(&update(9000), |_| false).is_none());
    let shards = [599, 600, 2240, 11_000, 12_000, Update::MAX_PART_LENGTH, 36_000]
        .map(|length| sender.split(&update(length), |_| true).map_or(0, |(shards, _)| shards.len()));
    assert_eq!(shards, [0, 2, 4, 11, 13, 33, 0]);
}

#[test]
fn the_longest_shard_fits_its_datagram() {
    let data = vec![0; MAX_SHARD_LENGTH].into();
    let shard = Shard { block: u64::MAX, length: 35_840, index: 35, follows_block: true, data };
    let mut frame = bytes::BytesMut::new();
    append_frame(&Message::Shard { shard }, &mut frame);
    assert_eq!(frame.len(), Shard::MAX_DATAGRAM_LENGTH);
}

#[test]
fn a_lost_shard_in_each_group_costs_no_round_trip() {
    let mut pair = Pair::accepted();
    for first in 0..27 {
        assert!(pair.send_losing(&update(32_000), &[first, first + 1, first + 2]));
        assert_eq!(pair.received.pop(), Some(update(32_000)));
        assert_eq!(pair.answer_acks(), 0);
    }
}

#[test]
fn a_block_does_not_wait_for_its_marker_unless_a_message_came_between() {
    let mut pair = Pair::accepted();
    pair.send_losing(&update(3000), &[]);
    let between = Message::Merged { lane: 1, into: 2 };
    let (second, second_marker) = pair.sender.split(&update(4000), |_| true).unwrap();
    assert!(pair.sender.split(&between, |_| true).is_none());
    let (third, third_marker) = pair.sender.split(&update(5000), |_| true).unwrap();
    second.into_iter().chain(third).for_each(|shard| pair.arrive(shard));
    assert_eq!(pair.received, [update(3000), update(4000)]);
    [second_marker, between.clone(), third_marker].into_iter().for_each(|message| pair.arrive(message));
    assert_eq!(pair.received[2..], [between, update(5000)]);
}

#[test]
fn what_parity_cannot_restore_is_sent_again_once_and_frequent_failures_pause_blocks() {
    let mut pair = Pair::accepted();
    for block in 0..3 {
        assert!(pair.send_losing(&update(5000), &[1, 3]));
        assert_eq!((pair.received.pop(), pair.answer_acks(), pair.received.pop()), (None, 2, Some(update(5000))));
        assert_eq!(pair.sender.on_ack(0, block, u32::MAX), []);
    }
    assert_eq!((0..).find(|_| pair.send_losing(&update(5000), &[])), Some(256));
}

#[test]
fn shards_that_do_not_fit_are_refused() {
    let shard = |block, length, index, data: usize| Shard {
        block,
        length,
        index,
        follows_block: true,
        data: vec![0; data].into(),
    };
    let misfits =
        [shard(32, 9, 0, 600), shard(0, 0, 0, 600), shard(0, 35_841, 0, 1087), shard(0, 9, 2, 600), shard(0, 9, 0, 9)];
    for misfit in misfits {
        assert!(BlockReceiver::default().on_shard(misfit.clone()).is_err(), "{misfit:?}");
    }
    let mut receiver = BlockReceiver::default();
    receiver.on_shard(shard(0, 9, 0, 600)).unwrap();
    assert!(receiver.on_shard(shard(0, 8, 0, 600)).is_err());
    assert!(receiver.pop().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_message_arrives_once_and_in_order_whatever_is_lost_or_overtaken(
        lengths in vec(0..20_000usize, 1..80),
        dice in vec(any::<u8>(), 997),
        loss in 0..=255u8,
    ) {
        let mut dice = dice.into_iter().cycle();
        let mut roll = || dice.next().unwrap();
        let mut pair = Pair::accepted();
        let sent: Vec<_> = lengths.into_iter().map(update).collect();
        let mut unsent = sent.iter();
        let (mut stream, mut datagrams) = (VecDeque::new(), Vec::new());
        for step in 0.. {
            prop_assert!(step < 100_000, "it stalls after {} messages", pair.received.len());
            if pair.received.len() == sent.len() {
                break;
            }
            match (roll() as usize + step / 997) % 16 {
                0 => if let Some(message) = unsent.next() {
                    let (shards, marker) = pair.sender.split(message, |_| true).unwrap_or((Vec::new(), message.clone()));
                    datagrams.extend(shards.into_iter().filter(|_| roll() >= loss));
                    stream.push_back(marker);
                },
                1 | 2 => stream.pop_front().into_iter().for_each(|message| pair.arrive(message)),
                3 => _ = pair.answer_acks(),
                4 if datagrams.is_empty() => pair.receiver.request_missing(),
                _ if datagrams.is_empty() => {}
                kind => pair.arrive(datagrams.remove(if kind == 5 { datagrams.len() / 2 } else { 0 })),
            }
        }
        prop_assert_eq!(pair.received, sent);
    }
}
