//! The cache's pixels, which the encoder and the decoder each hold.

use crate::{
    geometry::{Size, TILE},
    picture::View,
};

pub(crate) const SLOT: Size = Size::new(TILE, TILE);

pub(crate) struct Slots {
    /// Zeroed pages take no memory until a slot is first saved to.
    pixels: Vec<u32>,
}

impl Slots {
    pub(crate) fn new(count: usize) -> Self {
        Self { pixels: vec![0; count * SLOT.area()] }
    }

    pub(crate) fn count(&self) -> usize {
        self.pixels.len() / SLOT.area()
    }

    pub(crate) fn view(&self, slot: usize) -> View<'_> {
        View::new(&self.pixels[slot * SLOT.area()..], SLOT, TILE as usize)
    }

    pub(crate) fn save(&mut self, slot: usize, tile: View<'_>) {
        for (to, from) in self.pixels[slot * SLOT.area()..].chunks_mut(TILE as usize).zip(tile.rows()) {
            to[..from.len()].copy_from_slice(from);
        }
    }
}
