//! What the two capture protocols have in common.

use framewire_codec::{Rect, Size};
use wayland_client::protocol::{wl_buffer::WlBuffer, wl_shm::Format};

use crate::Transform;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Now,
    OnDamage,
}

pub(super) trait CopyProtocol {
    /// Cancels any copy that is under way, and asks for another. Its events carry `number`. `stale` is where the buffer
    /// differs from the last frame.
    fn request(&mut self, buffer: &WlBuffer, stale: &[Rect], when: When, number: u64);
}

/// The buffers that the compositor can copy into.
#[derive(Default)]
pub(super) struct BufferOffer {
    pub(super) formats: Vec<Format>,
    pub(super) size: Size,
    /// `None` if the client may choose.
    pub(super) stride: Option<u32>,
}

/// What the compositor has said of one copy.
#[derive(Default)]
pub(super) struct CopyReport {
    pub(super) number: u64,
    /// In the buffer's coordinates.
    pub(super) damage: Vec<Rect>,
    /// `None` for the output's own.
    pub(super) transform: Option<Transform>,
    pub(super) is_upside_down: bool,
    pub(super) is_ready: bool,
}

#[derive(Default)]
pub(super) struct CopyEvents {
    pub(super) offer: BufferOffer,
    pub(super) is_offer_complete: bool,
    pub(super) report: CopyReport,
    pub(super) has_failed: bool,
}
