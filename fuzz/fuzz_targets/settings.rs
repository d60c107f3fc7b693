//! Any file is a relay's settings or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| drop(framewire_relay::operator::fuzzing::check_settings(text)));
