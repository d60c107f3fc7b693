//! From damage, which is a hint, to the pixels that really changed and are still to be sent.

use framewire_sys::Simd;

use super::block::{Block, columns};
use crate::{
    geometry::{Grid, Rect, TILE},
    picture::View,
};

pub(super) struct Changes {
    grid: Grid,
    /// For each tile, the bounds of its damage.
    damage: Vec<Rect>,
    damaged: bool,
    /// A bit a pixel, a word a tile's row.
    bits: Vec<u64>,
    /// The tiles that have a bit set, in order, as of the last `find` or `prune`.
    tiles: Vec<usize>,
}

impl Changes {
    pub(super) fn new(grid: Grid) -> Self {
        let bits = vec![0; grid.columns * grid.size.height as usize];
        Self { grid, damage: vec![Rect::EMPTY; grid.count()], damaged: false, bits, tiles: Vec::new() }
    }

    pub(super) fn damage(&mut self, rect: Rect) {
        for tile in self.grid.under(rect) {
            self.damage[tile] = self.damage[tile].union(rect.intersection(self.grid.rect(tile)));
            self.damaged = true;
        }
    }

    pub(super) fn has_damage(&self) -> bool {
        self.damaged
    }

    /// Forgets the last changes, and compares what has been damaged since.
    pub(super) fn find(&mut self, simd: Simd, screen: View<'_>, reference: View<'_>) {
        while let Some(tile) = self.tiles.pop() {
            self.clear(self.grid.rect(tile));
        }
        self.damaged = false;
        let columns = self.grid.columns;
        for (band, damage) in self.damage.chunks_mut(columns).enumerate() {
            // Neighbouring tiles are compared a whole row at a time, which is what memory is fastest at.
            for run in damage.split_mut(|rect| rect.is_empty()).filter(|run| !run.is_empty()) {
                let bounds = run.iter_mut().map(std::mem::take).fold(Rect::EMPTY, Rect::union);
                let span = Rect::between(bounds.x / TILE * TILE, bounds.y, bounds.right(), bounds.bottom());
                let first = (span.x / TILE) as usize;
                let mut any = false;
                for (y, (new, old)) in span.rows().zip(screen.crop(span).rows().zip(reference.crop(span).rows())) {
                    any |= simd.diff(new, old, &mut self.bits[y as usize * columns + first..][..run.len()]);
                }
                if any {
                    self.tiles.extend((first..first + run.len()).map(|column| band * columns + column));
                }
            }
        }
        self.prune();
    }

    /// Drops the tiles with nothing left to send.
    pub(super) fn prune(&mut self) {
        let (grid, bits) = (self.grid, &self.bits);
        self.tiles
            .retain(|&tile| grid.rect(tile).rows().any(|y| bits[y as usize * grid.columns + tile % grid.columns] != 0));
    }

    pub(super) fn tiles(&self) -> &[usize] {
        &self.tiles
    }

    /// The bits of up to 64 pixels of row `y`.
    pub(super) fn word(&self, x: u32, y: u32, width: u32) -> u64 {
        let (at, skip) = (y as usize * self.grid.columns + (x / TILE) as usize, x % TILE);
        let spill = if skip + width > TILE { self.bits[at + 1] << (TILE - skip) } else { 0 };
        (self.bits[at] >> skip | spill) & columns(0, width)
    }

    /// The bits of an area no larger than a tile.
    pub(super) fn block(&self, area: Rect) -> Block {
        Block::from_rows(area, area.rows().map(|y| self.word(area.x, y, area.width)))
    }

    pub(super) fn of_tile(&self, tile: usize) -> Block {
        self.block(self.grid.rect(tile))
    }

    /// Notes that the viewer now has `rect`.
    pub(super) fn clear(&mut self, rect: Rect) {
        for column in rect.x / TILE..rect.right().div_ceil(TILE) {
            let (left, right) = (rect.x.max(column * TILE), rect.right().min((column + 1) * TILE));
            let keep = !columns(left % TILE, right - left);
            for y in rect.rows() {
                self.bits[y as usize * self.grid.columns + column as usize] &= keep;
            }
        }
    }
}
