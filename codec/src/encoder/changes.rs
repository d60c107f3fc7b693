//! From damage, which is a hint, to the pixels that really changed and are still to be sent.

use std::ops::Range;

use framewire_sys::Simd;

use super::block::{Block, columns};
use crate::{
    geometry::{Grid, Rect, TILE},
    picture::View,
};

/// Changes that touch less than this, such as typing, are neither looked for nor worth a place in the cache.
const LEAST_AREA: usize = 2048;
/// A move is guessed from every so many rows, before all are read.
pub(super) const SAMPLE_STEP: u32 = 16;

pub(super) struct Changes {
    grid: Grid,
    /// For each tile, the bounds of its damage.
    damage: Vec<Rect>,
    /// The bounds of all damage.
    damaged: Rect,
    /// A bit a pixel, a word a tile's row. It is clear outside `tiles`.
    bits: Vec<u64>,
    /// The tiles that have a bit set, with the bounds of their bits as of the last `prune`.
    tiles: Vec<(usize, Rect)>,
}

impl Changes {
    pub(super) fn new(grid: Grid) -> Self {
        let bits = vec![0; grid.columns * grid.size.height as usize];
        Self {
            grid,
            damage: vec![Rect::EMPTY; grid.count()],
            damaged: Rect::EMPTY,
            bits,
            tiles: Vec::with_capacity(grid.count()),
        }
    }

    pub(super) fn damage(&mut self, rect: Rect) {
        let rect = rect.intersection(self.grid.size.rect());
        self.damaged = self.damaged.union(rect);
        for tile in self.grid.under(rect) {
            self.damage[tile] = self.damage[tile].union(rect.intersection(self.grid.rect(tile)));
        }
    }

    /// The bounds of all damage.
    pub(super) fn damaged(&self) -> Rect {
        self.damaged
    }

    pub(super) fn damage_of(&self, tile: usize) -> Rect {
        self.damage[tile]
    }

    /// Notes that a tile needs no comparing.
    pub(super) fn excuse(&mut self, tile: usize) {
        self.damage[tile] = Rect::EMPTY;
    }

    /// Forgets the bits, and with `as_damage`, turns them into damage to be compared again.
    pub(super) fn reset(&mut self, as_damage: bool) {
        while let Some((_, bounds)) = self.tiles.pop() {
            self.clear(bounds);
            if as_damage {
                self.damage(bounds);
            }
        }
    }

    /// Compares some rows of the damage. If they show too little change, it forgets them and returns `false`.
    pub(super) fn sample(&mut self, simd: Simd, screen: View<'_>, reference: View<'_>) -> bool {
        if self.damaged.area() < LEAST_AREA {
            return false;
        }
        let columns = self.grid.columns;
        for band in (self.damaged.y / TILE) as usize..self.damaged.bottom().div_ceil(TILE) as usize {
            self.compare(simd, screen, reference, band * columns..(band + 1) * columns, SAMPLE_STEP);
        }
        self.prune();
        let area = |&(_, bounds): &(_, Rect)| bounds.width as usize * (bounds.height + SAMPLE_STEP) as usize;
        let is_large = self.tiles.iter().map(area).sum::<usize>() >= LEAST_AREA;
        if !is_large {
            self.reset(false);
        }
        is_large
    }

    /// Compares one row in every `step` of the damage among `tiles`, which are one band's.
    pub(super) fn compare(
        &mut self,
        simd: Simd,
        screen: View<'_>,
        reference: View<'_>,
        tiles: Range<usize>,
        step: u32,
    ) {
        let (columns, mut first) = (self.grid.columns, tiles.start);
        // Neighbouring tiles are compared a whole row at a time, which is what memory is fastest at.
        for run in self.damage[tiles].split(|rect| rect.is_empty()) {
            let bounds = run.iter().copied().fold(Rect::EMPTY, Rect::union);
            let span = Rect::between(bounds.x / TILE * TILE, bounds.y, bounds.right(), bounds.bottom());
            let (across, mut any) = (span.x as usize..span.right() as usize, false);
            for y in span.sampled_rows(step, 0) {
                let bits = &mut self.bits[y as usize * columns + first % columns..][..run.len()];
                any |= simd.diff(&screen.row(y)[across.clone()], &reference.row(y)[across.clone()], bits);
            }
            if any {
                self.tiles
                    .extend((first..first + run.len()).map(|tile| (tile, span.intersection(self.grid.rect(tile)))));
            }
            first += run.len() + 1;
        }
    }

    /// Notes that all damage has been compared.
    pub(super) fn settle(&mut self) {
        let damaged = std::mem::take(&mut self.damaged);
        self.grid.under(damaged).for_each(|tile| self.damage[tile] = Rect::EMPTY);
        self.tiles.sort_unstable_by_key(|&(tile, _)| tile);
        self.prune();
    }

    /// Tightens each tile's bounds, and drops those with nothing left to send.
    pub(super) fn prune(&mut self) {
        let mut tiles = std::mem::take(&mut self.tiles);
        tiles.retain_mut(|(_, bounds)| {
            *bounds = self.block(*bounds).bounds();
            !bounds.is_empty()
        });
        self.tiles = tiles;
    }

    pub(super) fn tiles(&self) -> &[(usize, Rect)] {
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
        if area.x % TILE + area.width > TILE {
            return Block::from_rows(area, area.rows().map(|y| self.word(area.x, y, area.width)));
        }
        Block::in_words(area, &self.bits[area.y as usize * self.grid.columns..], self.grid.columns)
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
