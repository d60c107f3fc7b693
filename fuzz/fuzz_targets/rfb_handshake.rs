//! Whatever a VNC server answers first is a session or an error, and any text is its address or an error.

#![no_main]
#![allow(dead_code)]

#[path = "../../capture/src/backends/vnc/address.rs"]
mod address;
#[path = "../../capture/src/backends/vnc/handshake.rs"]
mod handshake;
#[path = "../../capture/src/backends/vnc/wire.rs"]
mod wire;

use std::io::{Read, Result, Write};

use framewire_capture::Error;

struct Server<'a>(&'a [u8]);

impl Read for Server<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Server<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = address::Address::parse(&String::from_utf8_lossy(bytes));
    for password in [None, Some("password")] {
        _ = handshake::run(&mut Server(bytes), password);
    }
});
