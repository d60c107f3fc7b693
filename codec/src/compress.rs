//! Streaming zstd compression into a vector.

use zstd_safe::{CCtx, InBuffer, OutBuffer, zstd_sys::ZSTD_EndDirective};

use crate::error::Error;

#[derive(Clone, Copy)]
pub(crate) enum Flush {
    Block,
    Frame,
}

/// Compresses `data` onto `out`, and flushes so that all of the data can be decoded.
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
