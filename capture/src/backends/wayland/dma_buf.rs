//! Frames that stay on the GPU until an importer, which the engine supplies, reads them.
//!
//! Mutter records a full-screen window that bypasses the compositor only into such buffers.

use std::{os::fd::RawFd, sync::Arc};

use framewire_codec::Size;

use crate::frame::Frame;

/// A DRM format, with the memory layouts that can be imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DmaBufFormat {
    pub fourcc: [u8; 4],
    pub modifiers: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Plane {
    /// Open until the import returns.
    pub descriptor: RawFd,
    pub offset: u32,
    pub stride: i32,
}

#[derive(Clone, Debug)]
pub struct DmaBuf {
    pub size: Size,
    pub fourcc: [u8; 4],
    pub modifier: u64,
    pub planes: Vec<Plane>,
}

/// Serves one stream.
pub trait DmaBufImporter {
    fn formats(&self) -> &[DmaBufFormat];

    /// Calls `read` once with the buffer's pixels. After an error, the stream goes on in memory buffers.
    fn import(&mut self, buffer: &DmaBuf, read: &mut dyn FnMut(Frame<'_>)) -> Result<(), String>;
}

/// Returns `None` if this machine cannot import DMA-BUF.
pub type OpenImporter = Arc<dyn Fn() -> Option<Box<dyn DmaBufImporter>> + Send + Sync>;
