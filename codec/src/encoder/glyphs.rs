//! The first slots of the cache hold small isolated changes: a typed glyph, a caret, a digit of a clock.
//! These have slots of their own so that typing never evicts a window.

use framewire_sys::{RGB, Simd};

use super::tile_mask::diff_bits;
use crate::{
    geometry::Size,
    picture::View,
    slots::{SLOT_SIZE, Slots},
};

pub(super) const GLYPH_SLOTS: usize = 256;
/// Fewer pixels than this cost no more than a reference to a slot.
const MIN_AREA: usize = 32;
/// An update with more patches than this is not typing.
const MAX_PATCHES: usize = 4;

pub(super) enum GlyphLookup {
    /// The viewer has the glyph in this slot.
    Cached(usize),
    /// The glyph must be sent, and saved to this slot.
    New(usize),
}

#[derive(Clone, Copy, Default)]
struct Entry {
    hash: u32,
    size: Size,
    last_used: u64,
}

pub(super) struct GlyphCache {
    slots: Slots,
    entries: [Entry; GLYPH_SLOTS],
    lookups: u64,
}

impl GlyphCache {
    pub(super) fn new() -> Self {
        Self { slots: Slots::new(GLYPH_SLOTS), entries: [Entry::default(); GLYPH_SLOTS], lookups: 0 }
    }

    pub(super) fn is_cacheable(pixels: View<'_>, patches: usize) -> bool {
        patches <= MAX_PATCHES && pixels.size().area() >= MIN_AREA && SLOT_SIZE.rect().contains(pixels.size().rect())
    }

    pub(super) fn invalidate(&mut self) {
        self.entries.fill(Entry::default());
    }

    pub(super) fn look_up(&mut self, simd: Simd, pixels: View<'_>) -> GlyphLookup {
        let hash = pixels.rows().flatten().fold(0u32, |hash, pixel| hash.rotate_left(5).wrapping_add(pixel & RGB));
        let size = pixels.size();
        let is_match = |&slot: &usize| {
            let entry = self.entries[slot];
            let saved = self.slots.view(slot);
            (entry.hash, entry.size) == (hash, size)
                && saved.crop(size.rect()).rows().zip(pixels.rows()).all(|(a, b)| diff_bits(simd, a, b) == 0)
        };
        let cached = (0..GLYPH_SLOTS).find(is_match);
        let slot = cached.or_else(|| (0..GLYPH_SLOTS).min_by_key(|&slot| self.entries[slot].last_used)).unwrap_or(0);
        self.lookups += 1;
        self.entries[slot] = Entry { hash, size, last_used: self.lookups };
        if cached.is_some() {
            return GlyphLookup::Cached(slot);
        }
        self.slots.save(slot, pixels);
        GlyphLookup::New(slot)
    }
}
