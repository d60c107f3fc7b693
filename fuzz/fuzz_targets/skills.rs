//! Any text can be scanned for secrets or read as keys, and any demonstration or skill is used or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| framewire_agent::teach::fuzzing::parse_all(text));
