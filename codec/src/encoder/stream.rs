//! The one long zstd stream that carries every script. Its window is what makes a repeated glyph nearly free.

use zstd_safe::{CCtx, CParameter, ResetDirective};

use crate::{
    compress::{Flush, compress},
    error::Error,
    format::{WINDOW_LOG, put_uint},
    geometry::Size,
};

const MIN_WINDOW_LOG: u32 = 20;

pub(super) struct ScriptStream {
    zstd: CCtx<'static>,
    compressed: Vec<u8>,
}

impl ScriptStream {
    pub(super) fn new(size: Size, parameters: &[CParameter]) -> Result<Self, Error> {
        let mut zstd = CCtx::create();
        // A window of about a screen, so that a small device's encoder is small too.
        let window_log = (4 * size.area()).next_power_of_two().ilog2().clamp(MIN_WINDOW_LOG, WINDOW_LOG);
        for &parameter in parameters.iter().chain([&CParameter::WindowLog(window_log)]) {
            zstd.set_parameter(parameter).map_err(Error::zstd)?;
        }
        Ok(Self { zstd, compressed: Vec::with_capacity(size.area()) })
    }

    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.zstd.reset(ResetDirective::SessionOnly).map(drop).map_err(Error::zstd)
    }

    /// Appends an update's `size` and `script` fields.
    pub(super) fn append(&mut self, script: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        self.compressed.clear();
        if !script.is_empty() {
            compress(&mut self.zstd, script, Flush::Block, &mut self.compressed)?;
        }
        put_uint(out, script.len());
        put_uint(out, self.compressed.len());
        out.extend_from_slice(&self.compressed);
        Ok(())
    }
}
