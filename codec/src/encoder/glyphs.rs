//! The first slots of the cache hold small isolated changes: a typed glyph, a caret, a digit of a clock.
//! These have slots of their own so that typing never evicts a window.

use framewire_sys::{RGB, Simd};

use super::tile_mask::diff_bits;
use crate::{geometry::Size, picture::View, slots::SLOT_SIZE};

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

struct Entry {
    hash: u32,
    size: Size,
    last_used: u64,
}

pub(super) struct GlyphCache {
    /// Each slot's rows are packed at its start, so that a glyph touches one page.
    pixels: Vec<u32>,
    /// One for each slot in use.
    entries: Vec<Entry>,
    lookups: u64,
}

impl GlyphCache {
    pub(super) fn new() -> Self {
        let pixels = framewire_sys::sparse_pixels(GLYPH_SLOTS * SLOT_SIZE.area());
        Self { pixels, entries: Vec::with_capacity(GLYPH_SLOTS), lookups: 0 }
    }

    pub(super) fn is_cacheable(pixels: View<'_>, patches: usize) -> bool {
        patches <= MAX_PATCHES && pixels.size().area() >= MIN_AREA && SLOT_SIZE.rect().contains(pixels.size().rect())
    }

    pub(super) fn invalidate(&mut self) {
        self.entries.clear();
    }

    /// An unused slot, or else the one used least recently.
    fn free_slot(&self) -> usize {
        if self.entries.len() < GLYPH_SLOTS {
            return self.entries.len();
        }
        (0..GLYPH_SLOTS).min_by_key(|&slot| self.entries[slot].last_used).unwrap_or(0)
    }

    pub(super) fn look_up(&mut self, simd: Simd, pixels: View<'_>) -> GlyphLookup {
        // Every other row tells glyphs apart well enough, since the pixels of a match are compared.
        let hash =
            pixels.rows().step_by(2).flatten().fold(0u32, |hash, pixel| hash.rotate_left(5).wrapping_add(pixel & RGB));
        let size = pixels.size();
        let width = size.width as usize;
        let has_pixels = |&slot: &usize| {
            let saved = self.pixels[slot * SLOT_SIZE.area()..].chunks(width);
            saved.zip(pixels.rows()).all(|(a, b)| diff_bits(simd, a, b) == 0)
        };
        let candidates = self.entries.iter().enumerate().filter(|(_, entry)| entry.hash == hash && entry.size == size);
        let cached = candidates.map(|(slot, _)| slot).find(has_pixels);
        let slot = cached.unwrap_or_else(|| self.free_slot());
        self.lookups += 1;
        let entry = Entry { hash, size, last_used: self.lookups };
        match self.entries.get_mut(slot) {
            Some(earlier) => *earlier = entry,
            None => self.entries.push(entry),
        }
        if cached.is_some() {
            return GlyphLookup::Cached(slot);
        }
        for (to, from) in self.pixels[slot * SLOT_SIZE.area()..].chunks_mut(width).zip(pixels.rows()) {
            to.copy_from_slice(from);
        }
        GlyphLookup::New(slot)
    }
}
