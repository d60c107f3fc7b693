//! Reads RFB's big-endian fields.

use std::{
    fmt::Display,
    io::{self, Read},
};

use crate::Error;

/// Of a name or a reason, only this many bytes are kept.
const MAX_TEXT_LENGTH: u32 = 256;

pub(super) fn lost(cause: impl Display) -> Error {
    Error::new(
        format!("The connection to the VNC server has ended: {cause}."),
        "Check that the server runs; sharing then resumes by itself.",
    )
}

pub(super) fn invalid(what: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it sent {what}"))
}

pub(super) trait ReadFields: Read {
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn u8(&mut self) -> io::Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> io::Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// The caller bounds `length`.
    fn vector(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn discard(&mut self, length: u64) -> io::Result<()> {
        let discarded = io::copy(&mut self.take(length), &mut io::sink())?;
        if discarded == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// A string after its length, without control characters.
    fn text(&mut self) -> io::Result<String> {
        let length = self.u32()?;
        let bytes = self.vector(length.min(MAX_TEXT_LENGTH) as usize)?;
        self.discard(length.saturating_sub(MAX_TEXT_LENGTH).into())?;
        Ok(String::from_utf8_lossy(&bytes).replace(char::is_control, ""))
    }
}

impl<R: Read> ReadFields for R {}
