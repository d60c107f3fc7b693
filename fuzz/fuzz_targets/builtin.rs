//! Any payload of a built-in channel is a value or is refused, and a value survives being written and read again.

#![no_main]

use std::fmt::Debug;

use bytes::Bytes;
use framewire_protocol::{
    builtin::{
        self, BrowserState, ClipboardExchange, ClipboardMessage, CommandOutput, ComputerReply, ComputerRequest,
        ComputerStatus, DesktopReply, DesktopRequest, FileReply, FileRequest, HelpMessage, HelpRequest, ResizeRequest,
        SoundPacket, TerminalRequest,
    },
    field::Field,
};

fn round_trip<T: Field + PartialEq + Debug>(payload: &Bytes) -> Option<T> {
    let value = builtin::decode(payload.clone());
    assert_eq!(value.as_ref().and_then(|value| builtin::decode(builtin::encode(value))), value);
    value
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut exchange = ClipboardExchange::default();
    for payload in data.split(|&byte| byte == b'|').map(Bytes::copy_from_slice) {
        round_trip::<SoundPacket>(&payload);
        SoundPacket::parse(payload.clone());
        round_trip::<ResizeRequest>(&payload);
        round_trip::<FileRequest>(&payload);
        round_trip::<FileReply>(&payload);
        round_trip::<TerminalRequest>(&payload);
        round_trip::<DesktopRequest>(&payload);
        round_trip::<DesktopReply>(&payload);
        round_trip::<BrowserState>(&payload);
        round_trip::<HelpMessage>(&payload);
        round_trip::<Option<HelpRequest>>(&payload);
        round_trip::<CommandOutput>(&payload);
        round_trip::<builtin::JsonPart>(&payload);
        round_trip::<ComputerStatus>(&payload);
        round_trip::<ComputerRequest>(&payload);
        round_trip::<ComputerReply>(&payload);
        if let Some(message) = round_trip::<ClipboardMessage>(&payload) {
            exchange.receive(&message);
        }
        assert!(builtin::decode_terminal_output(payload.clone()).count() <= payload.len());
    }
    assert!(exchange.take_incoming().unwrap_or_default().concat().len() <= data.len());
});
