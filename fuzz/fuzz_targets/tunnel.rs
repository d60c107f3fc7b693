//! Whatever another relay sends down a tunnel is a message or an error.

#![no_main]

#[allow(dead_code)]
#[path = "../../relay/src/cluster/cache.rs"]
mod cache;

use framewire_protocol::Problem;

libfuzzer_sys::fuzz_target!(|messages: Vec<(&[u8], u8, u8)>| {
    let mut received = cache::ReceivedMessages::default();
    for (frame, number, oldest) in messages {
        _ = received.unwrap(frame, number.into(), oldest.into());
    }
});
