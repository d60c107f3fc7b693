//! Turns damage, which is only a hint, into a map of the pixels that really changed and are still to be sent.

use std::ops::Range;

use framewire_sys::Simd;

use super::tile_mask::{TileMask, columns};
use crate::{
    geometry::{Grid, Rect, TILE},
    picture::View,
};

/// Smaller changes, such as typing, are neither searched for moves nor saved to the cache.
const MIN_AREA: usize = 2048;
/// Moves are guessed from one row in this many, before all rows are read.
pub(super) const SAMPLE_STEP: u32 = 16;

pub(super) struct ChangeMap {
    grid: Grid,
    /// For each tile, the bounds of its damage.
    damage: Vec<Rect>,
    /// The bounds of all damage.
    damaged: Rect,
    /// One bit per pixel, so one word per row of a tile. Clear outside `tiles`.
    bits: Vec<u64>,
    /// The tiles that have a bit set, with the bounds of their bits as of the last `prune`.
    tiles: Vec<(usize, Rect)>,
}

impl ChangeMap {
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

    /// Drops a tile's damage, so that the tile is not compared.
    pub(super) fn skip_compare(&mut self, tile: usize) {
        self.damage[tile] = Rect::EMPTY;
    }

    /// Takes all of a tile's damage for changed, without comparing it.
    pub(super) fn assume_changed(&mut self, tile: usize) {
        let rect = std::mem::take(&mut self.damage[tile]);
        for y in rect.rows() {
            self.bits[y as usize * self.grid.columns + tile % self.grid.columns] = columns(rect.x % TILE, rect.width);
        }
        self.tiles.push((tile, rect));
    }

    /// Clears the bits. With `as_damage`, turns them back into damage, to be compared again.
    pub(super) fn reset(&mut self, as_damage: bool) {
        while let Some((_, bounds)) = self.tiles.pop() {
            self.clear(bounds);
            if as_damage {
                self.damage(bounds);
            }
        }
    }

    /// Compares a sample of the damaged rows. If they show too little change, clears the bits and returns `false`.
    pub(super) fn sample(&mut self, simd: Simd, screen: View<'_>, reference: View<'_>) -> bool {
        if self.damaged.area() < MIN_AREA {
            return false;
        }
        let columns = self.grid.columns;
        for band in (self.damaged.y / TILE) as usize..self.damaged.bottom().div_ceil(TILE) as usize {
            self.compare(simd, screen, reference, band * columns..(band + 1) * columns, SAMPLE_STEP);
        }
        self.prune();
        let area = |&(_, bounds): &(_, Rect)| bounds.width as usize * (bounds.height + SAMPLE_STEP) as usize;
        let is_large = self.tiles.iter().map(area).sum::<usize>() >= MIN_AREA;
        if !is_large {
            self.reset(false);
        }
        is_large
    }

    /// Compares one row in every `step` of the damage in `tiles`, which must be one band.
    pub(super) fn compare(
        &mut self,
        simd: Simd,
        screen: View<'_>,
        reference: View<'_>,
        tiles: Range<usize>,
        step: u32,
    ) {
        let columns = self.grid.columns;
        let ahead = [screen, reference].map(|picture| picture.raw().1 * step as usize);
        let mut first = tiles.start;
        // Adjacent tiles are compared a whole row at a time, since sequential reads are the fastest.
        for run in self.damage[tiles].split(|rect| rect.is_empty()) {
            let bounds = run.iter().copied().fold(Rect::EMPTY, Rect::union);
            let span = Rect::between(bounds.x / TILE * TILE, bounds.y, bounds.right(), bounds.bottom());
            let across = span.x as usize..span.right() as usize;
            let mut any = false;
            for y in span.sampled_rows(step, 0) {
                let bits = &mut self.bits[y as usize * columns + first % columns..][..run.len()];
                let (new, old) = (&screen.row(y)[across.clone()], &reference.row(y)[across.clone()]);
                any |= simd.diff_prefetching(new, old, bits, ahead);
            }
            if any {
                self.tiles
                    .extend((first..first + run.len()).map(|tile| (tile, span.intersection(self.grid.rect(tile)))));
            }
            first += run.len() + 1;
        }
    }

    /// Notes that all damage has been compared.
    pub(super) fn finish_compare(&mut self) {
        let damaged = std::mem::take(&mut self.damaged);
        for tile in self.grid.under(damaged) {
            self.damage[tile] = Rect::EMPTY;
        }
        self.tiles.sort_unstable_by_key(|&(tile, _)| tile);
        self.prune();
    }

    /// Tightens each tile's bounds, and drops those with nothing left to send.
    pub(super) fn prune(&mut self) {
        let mut tiles = std::mem::take(&mut self.tiles);
        tiles.retain_mut(|(_, bounds)| {
            *bounds = self.mask(*bounds).bounds();
            !bounds.is_empty()
        });
        self.tiles = tiles;
    }

    pub(super) fn tiles(&self) -> &[(usize, Rect)] {
        &self.tiles
    }

    /// The bits of up to 64 pixels of row `y`.
    pub(super) fn word(&self, x: u32, y: u32, width: u32) -> u64 {
        let at = y as usize * self.grid.columns + (x / TILE) as usize;
        let skip = x % TILE;
        let spill = if skip + width > TILE { self.bits[at + 1] << (TILE - skip) } else { 0 };
        (self.bits[at] >> skip | spill) & columns(0, width)
    }

    /// The bits of an area no larger than a tile.
    pub(super) fn mask(&self, area: Rect) -> TileMask {
        if area.x % TILE + area.width > TILE {
            return TileMask::from_rows(area, area.rows().map(|y| self.word(area.x, y, area.width)));
        }
        TileMask::in_words(area, &self.bits[area.y as usize * self.grid.columns..], self.grid.columns)
    }

    /// Notes that the viewer now has `rect`.
    pub(super) fn clear(&mut self, rect: Rect) {
        for column in rect.x / TILE..rect.right().div_ceil(TILE) {
            let left = rect.x.max(column * TILE);
            let right = rect.right().min((column + 1) * TILE);
            let keep = !columns(left % TILE, right - left);
            for y in rect.rows() {
                self.bits[y as usize * self.grid.columns + column as usize] &= keep;
            }
        }
    }
}
