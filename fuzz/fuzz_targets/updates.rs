//! A series of updates, laid out like a test vector so that those seed it.

#![no_main]

use framewire_codec::Decoder;

/// Takes one field of `bytes`.
fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let digits = rest.split_off(..=rest.iter().take(3).position(|byte| *byte < 0x80)?)?;
    rest.split_off(..digits.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7F)))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut decoder = Decoder::new(None).unwrap();
    let mut rest = data;
    while let Some(update) = field(&mut rest) {
        _ = decoder.decode(update);
        let whole = decoder.picture().size().rect();
        assert!(decoder.changed().iter().all(|&rect| whole.contains(rect)));
        // The tolerance and the expected picture.
        rest.split_off_first();
        field(&mut rest);
    }
});
