//! Any query of the operator's API, rule log or message between relays is understood or refused.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| framewire_relay::operator::fuzzing::parse_all(bytes));
