//! Packets with any sequence numbers at any times are scheduled for playing, and exported from a recording.

#![no_main]

#[allow(dead_code)]
#[path = "../../engine/src/channel.rs"]
mod channel;
#[path = "../../engine/src/sound/playout.rs"]
mod playout;
#[path = "../../engine/src/export/sound_track.rs"]
mod sound_track;

use std::{io::Cursor, time::Duration};

use framewire_protocol::{
    ChannelData, Message, Problem,
    builtin::{self, SoundPacket},
};
use framewire_recording::{Block, Reader, Title, flag};

// Each packet is the milliseconds since the last, and the step of its sequence number, stretched by a shift.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut playout = playout::Playout::default();
    let mut messages = vec![(0, Message::Channels { channels: vec![builtin::sound_channel()] })];
    let (mut at, mut sequence) = (0, 0u32);
    for &[pause, step, shift] in bytes.as_chunks().0 {
        at += u32::from(pause);
        sequence = sequence.wrapping_add_signed(i32::from(step.cast_signed()).wrapping_shl(shift.into()));
        let now = Duration::from_millis(at.into());
        if let Some(slot) = playout.schedule(sequence, now) {
            assert!(slot.lost <= SoundPacket::MAX_LOSS && slot.at < now + Duration::from_secs(1));
        }
        let data = builtin::encode(&SoundPacket { sequence, opus: SoundPacket::SILENT.into() });
        messages.push((at, Message::ChannelData { message: ChannelData { channel: 0, viewer: 0, flags: 0, data } }));
    }

    let mut block = Block::new(flag::RESTART | flag::READY, at);
    for (at, message) in &messages {
        block.push(*at, message);
    }
    let file = [Title::default().opening(), block.to_bytes()].concat();
    let mut reader = Reader::new(Cursor::new(file), "").unwrap();
    let track = sound_track::SoundTrack::open(&mut reader).unwrap();
    assert_eq!(track.is_some(), messages.len() > 1);
    let Some(mut track) = track else { return };
    while track.position <= Duration::from_millis(at.into()) {
        track.next_packet(&mut reader).unwrap();
    }
});
