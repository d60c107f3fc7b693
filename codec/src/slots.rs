//! The cache's pixels, which the encoder and the decoder each hold.

use crate::{
    geometry::{Size, TILE},
    picture::View,
};

pub(crate) const SLOT: Size = Size::new(TILE, TILE);

pub(crate) struct Slots {
    /// Zeroed pages take no memory until a slot is first saved to.
    pixels: Vec<u32>,
    /// One past the highest slot that has been saved to.
    used: usize,
    /// One past the highest slot that has memory.
    warm: usize,
}

impl Slots {
    pub(crate) fn new(count: usize) -> Self {
        Self { pixels: framewire_sys::zeroed_pixels(count * SLOT.area()), used: 0, warm: 0 }
    }

    pub(crate) fn count(&self) -> usize {
        self.pixels.len() / SLOT.area()
    }

    pub(crate) fn view(&self, slot: usize) -> View<'_> {
        View::new(&self.pixels[slot * SLOT.area()..], SLOT, TILE as usize)
    }

    /// Gets memory for `ahead` slots beyond those in use. Fresh pages for a screenful take tens of milliseconds in a
    /// virtual machine, which is better spent between updates than in one.
    pub(crate) fn warm(&mut self, ahead: usize) {
        const PAGE: usize = 1024;
        let cold = self.warm.max(self.used)..(self.used + ahead).min(self.count());
        if let Some(pixels) = self.pixels.get_mut(cold.start * SLOT.area()..cold.end * SLOT.area()) {
            pixels.iter_mut().step_by(PAGE).for_each(|pixel| *pixel = std::hint::black_box(0));
            self.warm = cold.end;
        }
    }

    pub(crate) fn save(&mut self, slot: usize, tile: View<'_>) {
        self.used = self.used.max(slot + 1);
        for (to, from) in self.pixels[slot * SLOT.area()..].chunks_mut(TILE as usize).zip(tile.rows()) {
            to[..from.len()].copy_from_slice(from);
        }
    }
}
