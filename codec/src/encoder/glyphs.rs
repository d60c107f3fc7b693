//! The first slots of the cache hold small lone changes: a typed glyph, a caret, a digit of a clock.
//! They have slots of their own so that typing never pushes a window out.

use framewire_sys::{RGB, Simd};

use super::block::differing;
use crate::{
    geometry::Size,
    picture::View,
    slots::{SLOT, Slots},
};

pub(super) const GLYPH_SLOTS: usize = 256;
/// Fewer pixels than this cost no more than a reference.
const LEAST_AREA: usize = 32;
/// An update with more patches than this is not typing.
const MOST_PATCHES: usize = 4;

pub(super) enum Glyph {
    /// The viewer has it in this slot.
    Held(usize),
    /// It must be sent, and saved to this slot.
    New(usize),
}

#[derive(Clone, Copy, Default)]
struct Entry {
    hash: u32,
    size: Size,
    used: u64,
}

pub(super) struct Glyphs {
    slots: Slots,
    entries: [Entry; GLYPH_SLOTS],
    look_ups: u64,
}

impl Glyphs {
    pub(super) fn new() -> Self {
        Self { slots: Slots::new(GLYPH_SLOTS), entries: [Entry::default(); GLYPH_SLOTS], look_ups: 0 }
    }

    pub(super) fn suit(pixels: View<'_>, patches: usize) -> bool {
        patches <= MOST_PATCHES && pixels.size().area() >= LEAST_AREA && SLOT.rect().contains(pixels.size().rect())
    }

    pub(super) fn forget(&mut self) {
        self.entries.fill(Entry::default());
    }

    pub(super) fn look_up(&mut self, simd: Simd, pixels: View<'_>) -> Glyph {
        let hash = pixels.rows().flatten().fold(0u32, |hash, pixel| hash.rotate_left(5).wrapping_add(pixel & RGB));
        let size = pixels.size();
        let holds = |&slot: &usize| {
            let (entry, saved) = (self.entries[slot], self.slots.view(slot));
            (entry.hash, entry.size) == (hash, size)
                && saved.crop(size.rect()).rows().zip(pixels.rows()).all(|(a, b)| differing(simd, a, b) == 0)
        };
        let held = (0..GLYPH_SLOTS).find(holds);
        let slot = held.or_else(|| (0..GLYPH_SLOTS).min_by_key(|&slot| self.entries[slot].used)).unwrap_or(0);
        self.look_ups += 1;
        self.entries[slot] = Entry { hash, size, used: self.look_ups };
        if held.is_some() {
            return Glyph::Held(slot);
        }
        self.slots.save(slot, pixels);
        Glyph::New(slot)
    }
}
