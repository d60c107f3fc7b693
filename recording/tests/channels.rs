//! Declared channels in a recording: what is written, and what each token may read.

use std::{io::Cursor, time::Duration};

use bytes::Bytes;
use framewire_protocol::{Channel, ChannelData, Claims, Delivery, Message, PresetName, Rights, Role, Scope};
use framewire_recording::{Block, Entries, Muxer, MuxerAction, Reader, RecordingParams, Title, flag};

fn declare(scopes: &[Scope], delivery: Delivery) -> Message {
    let channels = scopes.iter().map(|&scope| {
        let mut channel = Channel::new(scope.as_str(), delivery, scope);
        channel.is_recorded = true;
        channel
    });
    Message::Channels { channels: channels.collect() }
}

fn data(channel: u32, payload: impl Into<Bytes>) -> Message {
    Message::ChannelData { message: ChannelData { channel, data: payload.into(), ..ChannelData::default() } }
}

/// Each makes a seek point.
fn monitors() -> Message {
    Message::Monitors { source: "test".into(), monitors: Vec::new() }
}

/// A file, and the offset of each of its blocks that has no flags and holds entries.
fn record(messages: Vec<Message>) -> (Vec<u8>, Vec<u64>) {
    let mut muxer = Muxer::new(RecordingParams { label: String::new(), preset: PresetName::Native }, 0);
    for message in messages {
        muxer.on_message(message, Duration::ZERO);
    }
    muxer.finish(Duration::ZERO);
    let mut file = Title::default().opening();
    let mut offsets = Vec::new();
    for action in muxer.drain_actions() {
        if let MuxerAction::Write(block) = action {
            if block.flags == 0 && !block.is_empty() {
                offsets.push(file.len() as u64);
            }
            file.extend(block.to_bytes());
        }
    }
    (file, offsets)
}

fn read(file: &[u8], offset: u64, rights: Rights) -> Vec<Message> {
    let piece = Reader::new(Cursor::new(file), "").unwrap().filtered_piece(offset, rights).unwrap();
    Entries(piece.entries).map(|(_, message)| message).collect()
}

fn payloads(file: &[u8], offset: u64, rights: Rights) -> Vec<Bytes> {
    let payload = |message| match message {
        Message::ChannelData { message } => Some(message.data),
        _ => None,
    };
    read(file, offset, rights).into_iter().filter_map(payload).collect()
}

fn viewer() -> Rights {
    Rights::of(&Claims::new("desk", Role::Viewer, "", Duration::ZERO))
}

#[test]
fn a_seek_point_restates_the_declaration_and_the_latest_value() {
    let channels = declare(&[Scope::Picture], Delivery::Latest);
    let (file, _) = record(vec![monitors(), channels.clone(), data(0, "old"), data(0, "new"), monitors()]);
    let offset = Reader::new(Cursor::new(&file), "").unwrap().outline().unwrap().seek_points[1].offset;
    assert!(read(&file, offset, viewer()).contains(&channels));
    assert_eq!(payloads(&file, offset, viewer()), ["new"]);
}

#[test]
fn a_token_reads_only_the_channels_of_its_scopes_from_any_block() {
    let (file, offsets) = record(vec![
        declare(&[Scope::Picture, Scope::Files], Delivery::Broadcast),
        monitors(),
        data(0, "open"),
        data(1, "secret"),
        data(2, "undeclared"),
        declare(&[Scope::Files], Delivery::Broadcast),
        data(0, "later secret"),
    ]);
    for offset in [0, offsets[0]] {
        assert_eq!(payloads(&file, offset, viewer()), ["open"]);
        assert_eq!(payloads(&file, offset, Rights::ALL), ["open", "secret", "later secret"]);
    }
    assert_eq!(read(&file, offsets[1], viewer()), [Message::Heartbeat { round_trip: 0 }]);

    // With the second declaration damaged, the first must not be applied to the later data.
    let mut damaged = file;
    damaged[offsets[1] as usize - 1] ^= 1;
    assert!(payloads(&damaged, offsets[1], viewer()).is_empty());
}

#[test]
fn a_payload_that_imitates_a_block_declares_nothing() {
    let mut forged = Block::new(flag::RESTART | flag::NOTES, 0);
    forged.push(0, &declare(&[Scope::Picture], Delivery::Broadcast));
    forged.push(0, &data(0, "forged"));
    let forged = forged.to_bytes();
    let (file, _) = record(vec![declare(&[Scope::Files], Delivery::Broadcast), monitors(), data(0, forged.clone())]);
    let offset = file.windows(forged.len()).position(|window| window == forged).unwrap();
    assert!(payloads(&file, offset as u64, viewer()).is_empty());
}

#[test]
fn each_seek_point_asks_for_a_snapshot() {
    let mut muxer = Muxer::new(RecordingParams { label: String::new(), preset: PresetName::Native }, 0);
    for message in [declare(&[Scope::Picture], Delivery::SnapshotThenTail), monitors(), monitors()] {
        muxer.on_message(message, Duration::ZERO);
    }
    let is_request = |action: &MuxerAction| matches!(action, MuxerAction::Send(Message::Subscribe { is_on: true, .. }));
    assert_eq!(muxer.drain_actions().filter(is_request).count(), 2);
}
