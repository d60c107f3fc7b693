//! The one long zstd stream that carries every script. Its window is what makes a repeated glyph nearly free.

use zstd_safe::{CCtx, CParameter, InBuffer, OutBuffer, ResetDirective, zstd_sys::ZSTD_EndDirective};

use crate::{
    Error, Size,
    format::{WINDOW_LOG, put_uint},
};

const LEAST_WINDOW_LOG: u32 = 20;

pub(super) struct Stream {
    zstd: CCtx<'static>,
    piece: Vec<u8>,
}

impl Stream {
    pub(super) fn new(size: Size) -> Result<Self, Error> {
        let mut zstd = CCtx::create();
        // A window of about a screen, so that a small device's encoder is small too.
        let window_log = (4 * size.area()).next_power_of_two().ilog2().clamp(LEAST_WINDOW_LOG, WINDOW_LOG);
        // On rendered text, level 3 is as fast as level 1; level 5 saves a tenth and takes three times as long.
        for parameter in [CParameter::CompressionLevel(3), CParameter::WindowLog(window_log)] {
            zstd.set_parameter(parameter).map_err(Error::zstd)?;
        }
        Ok(Self { zstd, piece: Vec::with_capacity(size.area()) })
    }

    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.zstd.reset(ResetDirective::SessionOnly).map(drop).map_err(Error::zstd)
    }

    /// Appends an update's `size` and `script` fields.
    pub(super) fn append(&mut self, script: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        self.piece.clear();
        if !script.is_empty() {
            compress(&mut self.zstd, script, Flush::Block, &mut self.piece)?;
        }
        put_uint(out, script.len());
        put_uint(out, self.piece.len());
        out.extend_from_slice(&self.piece);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Flush {
    Block,
    Frame,
}

/// Appends `data`, compressed so that all of it can be decoded.
pub(crate) fn compress(zstd: &mut CCtx<'_>, data: &[u8], flush: Flush, out: &mut Vec<u8>) -> Result<(), Error> {
    let directive = match flush {
        Flush::Block => ZSTD_EndDirective::ZSTD_e_flush,
        Flush::Frame => ZSTD_EndDirective::ZSTD_e_end,
    };
    let mut input = InBuffer::around(data);
    loop {
        out.reserve(CCtx::out_size());
        let length = out.len();
        let mut output = OutBuffer::around_pos(out, length);
        let unflushed = zstd.compress_stream2(&mut output, &mut input, directive).map_err(Error::zstd)?;
        if unflushed == 0 && input.pos() == data.len() {
            return Ok(());
        }
    }
}
