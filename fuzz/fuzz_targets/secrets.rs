//! Any output is redacted the same, however it is split. The first two lines are the secrets.

#![no_main]

#[allow(dead_code)]
#[path = "../../engine/src/node/secrets.rs"]
mod secrets;

use framewire_protocol::{Problem, quoted};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [length, rest @ ..] = bytes else { return };
    let text = String::from_utf8_lossy(rest);
    let [first, second, output] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let values = vec![("a".into(), first.into()), ("b".into(), second.into())];
    let Ok(secrets) = secrets::Secrets::new(values) else { return };
    let (mut pending, mut redacted) = (Vec::new(), Vec::new());
    for part in output.as_bytes().chunks(usize::from(*length) + 1) {
        pending.extend(part);
        redacted.extend(secrets.redact_stream(&mut pending, false));
        assert!(pending.len() < 3 * first.len().max(second.len()));
    }
    redacted.extend(secrets.redact_stream(&mut pending, true));
    assert_eq!(String::from_utf8_lossy(&redacted), secrets.redact(output));
    assert!(secrets.shorten(output, 20).len() <= 20);
});
