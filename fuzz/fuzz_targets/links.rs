//! Any text is a link or an error; and a link survives being printed and read again.

#![no_main]

use framewire_protocol::Link;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(link) = text.parse::<Link>() else { return };
    assert_eq!(link.to_string().parse().as_ref(), Ok(&link));
    _ = (link.role(), link.for_page('r'));
});
