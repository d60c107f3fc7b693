//! The single pass over the damage, which compares pixels and applies a move.
//!
//! A scroll is limited by memory bandwidth, not by arithmetic. So each band of tiles is compared, saved and moved while
//! it is in the CPU cache. Bands are visited against the shift's direction, so none is overwritten before it is read.

use framewire_sys::Simd;

use super::{
    changes::ChangeMap,
    reference::Reference,
    tile_mask::{TileMask, columns, diff_bits},
};
use crate::{
    format::MAX_MOVED_RECTS,
    geometry::{Grid, Rect, Shift, TILE},
    picture::View,
};

/// Changed pixels that a rectangle must cover to be worth its bytes.
const MIN_GAIN: u32 = 32;

/// A shift to try, and where.
#[derive(Clone, Copy, Default)]
pub(super) struct Move {
    pub(super) shift: Shift,
    /// Both this rectangle and its source lie inside the picture.
    pub(super) clip: Rect,
}

#[derive(Clone, Copy)]
struct Piece {
    rect: Rect,
    /// The piece covers damage. Other pieces are kept only to join their neighbours into one rectangle.
    useful: bool,
}

pub(super) struct DiffPass {
    simd: Simd,
    grid: Grid,
    /// The rectangles that the move fills, sorted by `x` once the pass is over.
    pub(super) targets: Vec<Rect>,
    // The rest describes the current band.
    /// The pixels that differ from their source, as one word per row of a tile.
    mismatches: Vec<u64>,
    /// For each tile, the OR of its rows' mismatches.
    any_mismatch: Vec<u64>,
    /// For each tile, its damage if the move covers all of that.
    covered: Vec<Rect>,
    pieces: Vec<Piece>,
    rects: Vec<Rect>,
}

impl DiffPass {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let mismatches = vec![0; grid.columns * TILE as usize];
        let any_mismatch = vec![0; grid.columns];
        let covered = vec![Rect::EMPTY; grid.columns];
        Self {
            simd,
            grid,
            targets: Vec::with_capacity(MAX_MOVED_RECTS),
            mismatches,
            any_mismatch,
            covered,
            pieces: Vec::with_capacity(3 * grid.columns),
            rects: Vec::with_capacity(3 * grid.columns),
        }
    }

    /// Turns damage into changes, except for the pixels that `attempt` explains, which are moved in the reference.
    /// Before that, calls `on_loss` for each tile whose old pixels are about to be overwritten without being moved
    /// elsewhere.
    pub(super) fn run(
        &mut self,
        attempt: Move,
        screen: View<'_>,
        changes: &mut ChangeMap,
        reference: &mut Reference,
        mut on_loss: impl FnMut(usize, &TileMask, &mut Reference),
    ) {
        let bounds = changes.damaged().union(attempt.clip);
        let columns = self.grid.columns;
        let first = bounds.y / TILE;
        let end = bounds.bottom().div_ceil(TILE);
        self.targets.clear();
        for step in first..end {
            let band = if attempt.shift.dy > 0 { end - 1 - (step - first) } else { step };
            let tiles = band as usize * columns..(band as usize + 1) * columns;
            let clip = attempt.clip.intersection(Rect::new(0, band * TILE, self.grid.size.width, TILE));
            // A band adds at most three rectangles a tile.
            let clip = if self.targets.len() + 3 * columns <= MAX_MOVED_RECTS { clip } else { Rect::EMPTY };
            self.match_sources(attempt.shift, clip, screen, reference.view());
            self.skip_covered(clip, changes);
            let changed_before = changes.tiles().len();
            changes.compare(self.simd, screen, reference.view(), tiles.clone(), 1);
            self.cover(clip, changes);

            let covered = tiles.zip(&self.covered).filter(|(_, damage)| !damage.is_empty());
            let changed = changes.tiles()[changed_before..].iter().map(|&(tile, bounds)| (tile, bounds, false));
            for (tile, area, is_covered) in covered.map(|(tile, &damage)| (tile, damage, true)).chain(changed) {
                let sources = self.targets.iter().rev().map(|&target| attempt.shift.source(target));
                if !sources.clone().any(|source| source.contains(area)) {
                    let mut lost = if is_covered { TileMask::full(area) } else { changes.mask(area) };
                    for source in sources {
                        lost.take(source);
                    }
                    if !lost.is_empty() {
                        on_loss(tile, &lost, reference);
                    }
                }
            }
            reference.shift(attempt.shift, &self.rects);
            for i in changed_before..changes.tiles().len() {
                let area = changes.tiles()[i].1;
                for rect in &self.rects {
                    changes.clear(rect.intersection(area));
                }
            }
        }
        self.targets.sort_unstable_by_key(|rect| (rect.x, rect.y));
        changes.finish_compare();
    }

    fn match_sources(&mut self, shift: Shift, clip: Rect, screen: View<'_>, reference: View<'_>) {
        self.any_mismatch.fill(0);
        if clip.is_empty() {
            return;
        }
        let new = screen.crop(clip);
        let old = reference.crop(shift.source(clip));
        // Words are aligned to tiles, so the pixels before the first tile boundary are compared separately.
        let span = (clip.x / TILE) as usize..clip.right().div_ceil(TILE) as usize;
        let head = clip.x.next_multiple_of(TILE) - clip.x;
        let head = head.min(clip.width) as usize;
        let ahead = [new, old].map(|picture| picture.raw().1);
        for ((new, old), words) in new.rows().zip(old.rows()).zip(self.mismatches.chunks_mut(self.grid.columns)) {
            let words = &mut words[span.clone()];
            if head > 0 {
                words[0] = diff_bits(self.simd, &new[..head], &old[..head]) << (clip.x % TILE);
            }
            self.simd.diff_prefetching(&new[head..], &old[head..], &mut words[usize::from(head > 0)..], ahead);
            for (any, word) in self.any_mismatch[span.clone()].iter_mut().zip(words) {
                *any |= *word;
            }
        }
    }

    /// A tile whose damage the move fully covers need not be compared with its old content.
    fn skip_covered(&mut self, clip: Rect, changes: &mut ChangeMap) {
        self.covered.fill(Rect::EMPTY);
        for tile in self.grid.under(clip) {
            let column = tile % self.grid.columns;
            let damage = changes.damage_of(tile);
            if self.any_mismatch[column] == 0 && clip.contains(damage) {
                self.covered[column] = damage;
                changes.skip_compare(tile);
            }
        }
    }

    /// Merges the matching pixels into a few rectangles.
    fn cover(&mut self, clip: Rect, changes: &ChangeMap) {
        for tile in self.grid.under(clip) {
            let column = tile % self.grid.columns;
            let area = self.grid.rect(tile).intersection(clip);
            if !self.covered[column].is_empty() {
                self.join_across(Piece { rect: area, useful: true });
                continue;
            }
            let mut changed = changes.mask(area);
            if self.any_mismatch[column] == 0 {
                self.join_across(Piece { rect: area, useful: !changed.is_empty() });
            } else if !changed.is_empty() {
                let mut matching = TileMask::in_words(area, &self.mismatches, self.grid.columns);
                for row in &mut matching.rows[..area.height as usize] {
                    *row ^= columns(0, area.width);
                }
                // Three rectangles, for the sides of a still object in front of the moving content.
                for _ in 0..3 {
                    let rect = matching.take_largest();
                    if changed.take(rect) >= MIN_GAIN {
                        self.join_across(Piece { rect, useful: true });
                    }
                }
            }
        }
        self.rects.clear();
        self.rects.extend(self.pieces.drain(..).filter(|piece| piece.useful).map(|piece| piece.rect));
        self.widen_largest(clip);
        self.rects.sort_unstable_by_key(|rect| rect.x);
        for &rect in &self.rects {
            let abuts = |other: &&mut Rect| {
                (other.x, other.width) == (rect.x, rect.width) && other.union(rect).height == other.height + rect.height
            };
            match self.targets.iter_mut().rev().take(64).find(abuts) {
                Some(other) => *other = other.union(rect),
                None => self.targets.push(rect),
            }
        }
    }

    /// Widens the band's largest rectangle over all the columns that match. A window then has the same sides in every
    /// band, even where its margin did not change, and moves as one rectangle.
    fn widen_largest(&mut self, clip: Rect) {
        let Some(largest) = self.rects.iter().copied().max_by_key(|rect| rect.area()) else { return };
        let rows = self.mismatches.chunks(self.grid.columns).skip((largest.y - clip.y) as usize);
        let rows = rows.take(largest.height as usize);
        let mismatches = |x: u32| rows.clone().fold(0, |any, words| any | words[(x / TILE) as usize]);
        let (mut left, mut right) = (largest.x, largest.right());
        while left > clip.x {
            let available = (left - 1) % TILE + 1;
            let matching = (mismatches(left - 1) << (TILE - available)).leading_zeros().min(available);
            left -= matching;
            if matching < available {
                break;
            }
        }
        while right < clip.right() {
            let available = TILE - right % TILE;
            let matching = (mismatches(right) >> (right % TILE)).trailing_zeros().min(available);
            right += matching;
            if matching < available {
                break;
            }
        }
        let widened = Rect { x: left, width: right - left, ..largest }.intersection(clip);
        // The targets of a move must not overlap.
        if self.rects.iter().all(|&rect| widened.contains(rect) || widened.intersection(rect).is_empty()) {
            self.rects.retain(|&rect| !widened.contains(rect));
            self.rects.push(widened);
        }
    }

    fn join_across(&mut self, piece: Piece) {
        let Rect { x, y, height, .. } = piece.rect;
        match self
            .pieces
            .iter_mut()
            .rev()
            .take(6)
            .find(|left| (left.rect.right(), left.rect.y, left.rect.height) == (x, y, height))
        {
            Some(left) => *left = Piece { rect: left.rect.union(piece.rect), useful: left.useful || piece.useful },
            None => self.pieces.push(piece),
        }
    }
}
