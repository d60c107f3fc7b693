//! Whatever shards, markers and messages a peer sends, each is passed on, kept within bounds or refused.

#![no_main]

use framewire_protocol::{BlockReceiver, Message, Shard};

libfuzzer_sys::fuzz_target!(|events: Vec<(u8, u8, u16, u8, &[u8])>| {
    let mut receiver = BlockReceiver::default();
    for (kind, block, length, index, start) in events {
        // The right length for the block, which the fuzzer would rarely find.
        let mut data = start.to_vec();
        data.resize(length.div_ceil(length.div_ceil(1120).max(1)).max(600).into(), 0);
        let follows_block = kind >= 128;
        let shard =
            Shard { block: block.into(), length: length.into(), index: index.into(), follows_block, data: data.into() };
        let result = match kind % 8 {
            0 => receiver.on_stream_message(Message::BlockMarker { block: block.into() }),
            1 => receiver.on_stream_message(Message::Leave {}),
            2 => receiver.on_shard(Shard { data: start.to_vec().into(), ..shard }),
            3 => {
                receiver.request_missing();
                assert!(!receiver.awaits_shards());
                Ok(())
            }
            _ => receiver.on_shard(shard),
        };
        if result.is_err() || std::iter::from_fn(|| receiver.pop().transpose()).any(|message| message.is_err()) {
            return;
        }
        assert!(receiver.take_acks().len() <= 40);
    }
});
