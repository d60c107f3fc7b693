//! Channel messages as the embedder sees them: snapshots are split for the wire and joined again here.

use bytes::Bytes;
use framewire_protocol::{Channel, ChannelData, Problem};

/// A relay takes 1 MiB, including the overhead of the parts.
pub(crate) const MAX_SNAPSHOT_LENGTH: usize = 900 << 10;
/// Another implementation of a node may use all that a relay takes.
const MAX_RECEIVED_SNAPSHOT_LENGTH: usize = 1 << 20;

/// A message that a node has sent on one of its channels.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelMessage {
    /// The channel's name.
    pub channel: String,
    /// The payload.
    pub data: Bytes,
    /// Whether it is a whole snapshot, which replaces all that came before on the channel.
    pub is_snapshot: bool,
}

pub(crate) fn check_message_length(data: &[u8]) -> Result<(), Problem> {
    let limit = Channel::MAX_MESSAGE_LENGTH;
    if data.len() > limit {
        let message = format!("A channel's message has at most {limit} bytes, and this has {}.", data.len());
        return Err(Problem::invalid(message, "Send it in parts."));
    }
    Ok(())
}

/// Returns each part's flags and bytes. An empty snapshot has one part.
pub(crate) fn split_snapshot(data: &Bytes) -> impl Iterator<Item = (u32, Bytes)> {
    let count = data.len().div_ceil(Channel::MAX_MESSAGE_LENGTH).max(1);
    (0..count).map(move |index| {
        let first = if index == 0 { ChannelData::SNAPSHOT_START } else { 0 };
        let last = if index + 1 == count { ChannelData::SNAPSHOT_END } else { 0 };
        let start = index * Channel::MAX_MESSAGE_LENGTH;
        let end = data.len().min(start + Channel::MAX_MESSAGE_LENGTH);
        (ChannelData::SNAPSHOT | first | last, data.slice(start..end))
    })
}

/// Turns `ChannelData` into whole messages, by a node's declaration.
#[derive(Default)]
pub(crate) struct ChannelReader {
    channels: Vec<Channel>,
    /// For each channel, the incomplete snapshot.
    snapshots: Vec<Option<Vec<u8>>>,
}

impl ChannelReader {
    pub(crate) fn new(mut channels: Vec<Channel>) -> Self {
        channels.truncate(Channel::MAX_COUNT);
        Self { snapshots: vec![None; channels.len()], channels }
    }

    pub(crate) fn channels(&self) -> &[Channel] {
        &self.channels
    }

    pub(crate) fn index_of(&self, name: &str) -> Option<u32> {
        self.channels.iter().position(|channel| channel.name == name).map(|index| index as u32)
    }

    /// `None` for an undeclared channel, and for a part that does not complete a snapshot. A snapshot that is too long, or
    /// whose start was missed, is dropped.
    pub(crate) fn read(&mut self, message: ChannelData) -> Option<ChannelMessage> {
        let ChannelData { channel, flags, data, .. } = message;
        let name = &self.channels.get(channel as usize)?.name;
        if flags & ChannelData::SNAPSHOT == 0 {
            return Some(ChannelMessage { channel: name.clone(), data, is_snapshot: false });
        }
        let slot = &mut self.snapshots[channel as usize];
        if flags & ChannelData::SNAPSHOT_START != 0 {
            *slot = Some(Vec::new());
        }
        let mut snapshot = slot.take()?;
        if snapshot.len() + data.len() > MAX_RECEIVED_SNAPSHOT_LENGTH {
            tracing::warn!("a snapshot on the channel {name:?} is too long");
            return None;
        }
        snapshot.extend_from_slice(&data);
        if flags & ChannelData::SNAPSHOT_END == 0 {
            *slot = Some(snapshot);
            return None;
        }
        Some(ChannelMessage { channel: name.clone(), data: snapshot.into(), is_snapshot: true })
    }
}

#[cfg(test)]
mod tests {
    use framewire_protocol::{Delivery, Scope};

    use super::*;

    #[test]
    fn a_snapshot_of_any_length_is_joined_unless_its_start_was_missed() {
        let mut reader = ChannelReader::new(vec![Channel::new("log", Delivery::SnapshotThenTail, Scope::Picture)]);
        for length in [0, 1, Channel::MAX_MESSAGE_LENGTH, Channel::MAX_MESSAGE_LENGTH + 1, MAX_SNAPSHOT_LENGTH] {
            let data: Bytes = (0..length).map(|index| (index % 251) as u8).collect();
            let parts =
                || split_snapshot(&data).map(|(flags, data)| ChannelData { flags, data, channel: 0, viewer: 0 });
            assert_eq!(parts().skip(1).filter_map(|part| reader.read(part)).count(), 0);
            let messages: Vec<_> = parts().filter_map(|part| reader.read(part)).collect();
            assert_eq!(messages, [ChannelMessage { channel: "log".into(), data: data.clone(), is_snapshot: true }]);
        }
    }
}
