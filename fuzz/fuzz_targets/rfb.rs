//! Whatever a VNC server sends is a message or an error, and damage stays inside the screen.

#![no_main]

use framewire_capture::vnc::messages::{Message, MessageReader};
use framewire_codec::Size;

fn read(mut bytes: &[u8]) {
    let mut reader = MessageReader::new(Size::new(130, 70)).unwrap();
    while let Ok(message) = reader.read(&mut bytes) {
        if let Message::Update(update) = message {
            assert!(update.damage.iter().all(|&rect| reader.screen().size().rect().contains(rect)));
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read(bytes);
    // The same bytes as ZRLE tiles, in a stored block of zlib, which the fuzzer could not find by itself.
    if let [width, height, tiles @ ..] = bytes
        && let Ok(length) = u16::try_from(tiles.len())
    {
        let head = [0, 0, 0, 1, 0, 0, 0, 0, 0, *width, 0, *height, 0, 0, 0, 16];
        let zlib = [&[0x78, 1, 0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), tiles].concat();
        read(&[&head[..], &(zlib.len() as u32).to_be_bytes(), &zlib].concat());
    }
});
