//! Makes a payload cross between two relays once, however many viewers get it.
//!
//! The router gives every viewer of a lane the same bytes in memory. The sender numbers each such message, and names the
//! number when it comes again. It also says what to forget, so that both ends always keep the same.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use framewire_protocol::{Deframer, Delivery, Message, Stream, append_frame};

use crate::Problem;

/// As much as a lane retains for joining viewers is always kept.
const MIN_BYTES: usize = 4 << 20;
/// More is kept for as long as a slow viewer may still be sent it.
const MAX_AGE: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 64 << 20;
/// What an entry counts as besides its payload.
const ENTRY_OVERHEAD: usize = 512;

/// A payload's address and length, and the message's other fields.
type Key = (usize, usize, [u64; 4]);

fn key_of(message: &Message) -> Option<Key> {
    let (data, fields) = match message {
        Message::Update { update } => {
            (&update.data, [update.lane, update.monitor, update.flags, update.age].map(u64::from))
        }
        Message::ChannelData { message } => {
            (&message.data, [u64::MAX, message.channel.into(), message.flags.into(), message.viewer])
        }
        _ => return None,
    };
    Some((data.as_ptr().addr(), data.len(), fields))
}

fn weight(message: &Message) -> usize {
    ENTRY_OVERHEAD + key_of(message).map_or(message.heap_bytes(), |(_, length, _)| length)
}

pub(crate) fn encode(message: &Message) -> Bytes {
    let mut frame = BytesMut::new();
    append_frame(message, &mut frame);
    frame.freeze()
}

/// `None` for an empty frame, or for a kind from a later release.
pub(crate) fn parse(frame: &[u8]) -> Result<Option<Message>, Problem> {
    let mut deframer = Deframer::default();
    deframer.push(frame);
    deframer.pop()
}

/// The sender's side, for one stream.
#[derive(Default)]
struct SentOnStream {
    numbers: HashMap<Key, u64>,
    /// Each message is held, so that its address is not used again.
    entries: VecDeque<(Message, Instant)>,
    last_number: u64,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct SentMessages {
    streams: [SentOnStream; 2],
    /// How each of the node's channels delivers.
    deliveries: Vec<Delivery>,
}

impl SentMessages {
    /// The TunnelDown for a message. These must be sent in the order of the calls.
    pub(crate) fn wrap(&mut self, viewer: u64, message: Message, now: Instant) -> Message {
        let is_low_priority = message.stream() == Stream::Pictures;
        let down = |frame, number, oldest| Message::TunnelDown { viewer, is_low_priority, frame, number, oldest };
        if let Message::Channels { channels } = &message {
            self.deliveries = channels.iter().map(|channel| channel.delivery).collect();
        }
        // A download is for one viewer, and would fill both ends' memory at the speed of the link.
        let is_unicast = matches!(&message, Message::ChannelData { message }
            if self.deliveries.get(message.channel as usize) == Some(&Delivery::Unicast));
        let Some(key) = key_of(&message).filter(|_| !is_unicast) else { return down(encode(&message), 0, 0) };
        let sent = &mut self.streams[usize::from(is_low_priority)];
        if let Some(&number) = sent.numbers.get(&key) {
            return down(Bytes::new(), number, 0);
        }
        sent.bytes += weight(&message);
        let is_surplus = |bytes, at: Instant| bytes > MAX_BYTES || bytes > MIN_BYTES && now - at > MAX_AGE;
        while sent.entries.front().is_some_and(|&(_, at)| is_surplus(sent.bytes, at))
            && let Some((old, _)) = sent.entries.pop_front()
        {
            sent.bytes -= weight(&old);
            key_of(&old).map(|key| sent.numbers.remove(&key));
        }
        sent.last_number += 1;
        sent.numbers.insert(key, sent.last_number);
        let wrapped = down(encode(&message), sent.last_number, sent.last_number - sent.entries.len() as u64);
        sent.entries.push_back((message, now));
        wrapped
    }
}

/// The receiver's side, for one stream.
#[derive(Default)]
pub(super) struct ReceivedMessages {
    entries: VecDeque<(u64, Message)>,
    bytes: usize,
}

impl ReceivedMessages {
    /// Takes the fields of a TunnelDown.
    pub(super) fn unwrap(&mut self, frame: &[u8], number: u64, oldest: u64) -> Result<Option<Message>, Problem> {
        if frame.is_empty() {
            let index = self.entries.binary_search_by_key(&number, |&(kept, _)| kept);
            let index = index.map_err(|_| Problem::violation("a relay named a message that it had not sent"))?;
            return Ok(Some(self.entries[index].1.clone()));
        }
        let message = parse(frame)?;
        if let Some(message) = message.as_ref().filter(|_| number > 0) {
            let forgotten = self.entries.partition_point(|&(kept, _)| kept < oldest);
            for (_, old) in self.entries.drain(..forgotten) {
                self.bytes -= weight(&old);
            }
            self.bytes += weight(message);
            self.entries.push_back((number, message.clone()));
        }
        if self.bytes > MAX_BYTES {
            return Err(Problem::violation("a relay has too many of its messages kept"));
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use framewire_protocol::{Channel, ChannelData, Scope, Update};

    use super::*;

    #[test]
    fn a_message_for_one_viewer_is_not_kept() {
        let mut sent = SentMessages::default();
        let channels =
            [Delivery::Unicast, Delivery::Latest].map(|delivery| Channel::new("a", delivery, Scope::Picture));
        sent.wrap(1, Message::Channels { channels: channels.into() }, Instant::now());
        let is_kept = [0, 1].map(|channel| {
            let message = ChannelData { channel, data: vec![0; 100].into(), ..ChannelData::default() };
            let wrapped = sent.wrap(1, Message::ChannelData { message }, Instant::now());
            matches!(wrapped, Message::TunnelDown { number: 1.., .. })
        });
        assert_eq!(is_kept, [false, true]);
    }

    #[test]
    fn every_viewer_gets_its_message_and_a_recent_payload_crosses_once() {
        let (mut sent, mut received) = (SentMessages::default(), ReceivedMessages::default());
        let start = Instant::now();
        let update = |fill| Update { lane: 1, monitor: 0, flags: 0, age: 0, data: vec![fill; 400_000].into() };
        let updates: Vec<_> = (0..200).map(|fill| Message::Update { update: update(fill) }).collect();
        let mut cross = |index: usize, millis| {
            let wrapped = sent.wrap(1, updates[index].clone(), start + Duration::from_millis(millis));
            let Message::TunnelDown { frame, number, oldest, .. } = wrapped else { unreachable!() };
            assert!(received.unwrap(&frame, number, oldest).unwrap().as_ref() == Some(&updates[index]));
            !frame.is_empty()
        };
        assert!((0..200).all(|index| cross(index, 0) && !cross(index, 0) && !cross(index.saturating_sub(100), 0)));
        assert!(cross(0, 5000));
        assert_eq!([cross(199, 5000), cross(150, 5000)], [false, true]);
    }
}
