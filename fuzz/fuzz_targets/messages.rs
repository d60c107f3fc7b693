//! Any bytes, in any pieces, are messages or an error; and a message survives being written and read again.

#![no_main]

use framewire_protocol::{Deframer, append_frame};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&piece, stream)) = data.split_first() else { return };
    let mut deframer = Deframer::default();
    for piece in stream.chunks(usize::from(piece) + 1) {
        deframer.push(piece);
        loop {
            let message = match deframer.pop() {
                Ok(Some(message)) => message,
                Ok(None) => break,
                Err(_) => return,
            };
            let mut bytes = bytes::BytesMut::new();
            let mut again = Deframer::default();
            append_frame(&message, &mut bytes);
            again.push(&bytes);
            assert_eq!(again.pop(), Ok(Some(message)));
        }
    }
});
