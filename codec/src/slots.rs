//! The cache's pixels, which the encoder and the decoder each hold.

use crate::{
    geometry::{Size, TILE},
    picture::View,
};

pub(crate) const SLOT_SIZE: Size = Size::new(TILE, TILE);

pub(crate) struct Slots {
    /// Zeroed pages take no memory until a slot is first saved to.
    pixels: Vec<u32>,
    /// One past the highest slot that has been saved to.
    used: usize,
    /// One past the highest slot whose pages have been touched.
    prefaulted: usize,
}

impl Slots {
    pub(crate) fn new(count: usize) -> Self {
        Self { pixels: framewire_sys::zeroed_pixels(count * SLOT_SIZE.area()), used: 0, prefaulted: 0 }
    }

    pub(crate) fn count(&self) -> usize {
        self.pixels.len() / SLOT_SIZE.area()
    }

    pub(crate) fn view(&self, slot: usize) -> View<'_> {
        View::new(&self.pixels[slot * SLOT_SIZE.area()..], SLOT_SIZE, TILE as usize)
    }

    /// Touches the pages of `ahead` slots beyond those in use. Faulting in a screenful takes tens of milliseconds in a
    /// virtual machine, which is better spent between updates than during an update.
    pub(crate) fn prefault(&mut self, ahead: usize) {
        const PIXELS_PER_PAGE: usize = 1024;
        let cold = self.prefaulted.max(self.used)..(self.used + ahead).min(self.count());
        if let Some(pixels) = self.pixels.get_mut(cold.start * SLOT_SIZE.area()..cold.end * SLOT_SIZE.area()) {
            for pixel in pixels.iter_mut().step_by(PIXELS_PER_PAGE) {
                *pixel = std::hint::black_box(0);
            }
            self.prefaulted = cold.end;
        }
    }

    pub(crate) fn save(&mut self, slot: usize, tile: View<'_>) {
        self.used = self.used.max(slot + 1);
        for (to, from) in self.pixels[slot * SLOT_SIZE.area()..].chunks_mut(TILE as usize).zip(tile.rows()) {
            to[..from.len()].copy_from_slice(from);
        }
    }
}
