//! The picture as the viewer has it, or will once it is refined.
//!
//! The top byte of each pixel is a tag. Being part of the pixel, the tag travels with moves and through the cache, so
//! the encoder knows exactly which pixels are inexact, wherever they have gone since.

use std::time::Duration;

use framewire_sys::Simd;

use super::tile_mask::{TileMask, columns};
use crate::{
    geometry::{Grid, Rect, Shift},
    picture::{Picture, View},
};

/// How long a photograph stays unchanged before it is refined.
pub(super) const PHOTO_REFINE_DELAY: Duration = Duration::from_millis(150);

/// The viewer has only an approximation of this pixel.
const INEXACT: u32 = 1 << 31;
/// The approximation is poor, and is refined first.
const LOW_FIDELITY: u32 = 1 << 30;
/// When this pixel was saved to the cache, up to [`MAX_STAMP`]; 0 if it never was.
const STAMP: u32 = MAX_STAMP << 24;
pub(super) const MAX_STAMP: u32 = 0x3F;

/// How faithful the viewer's copy of some pixels is and, unless it is final, when to refine it.
#[derive(Clone, Copy)]
pub(super) enum Fidelity {
    Final,
    Medium(Duration),
    Low(Duration),
}

pub(super) fn stamp_of(pixel: u32) -> u32 {
    (pixel & STAMP) >> 24
}

pub(super) struct Reference {
    simd: Simd,
    grid: Grid,
    picture: Picture,
    /// For each tile that may hold an inexact pixel, when to refine it.
    due: Vec<Option<Duration>>,
    /// How many tiles are due at some time, so that an exact picture's are not searched after each key.
    due_count: usize,
    /// For each tile, whether it may hold a low-fidelity pixel. Empty until the first such pixel is drawn.
    low_fidelity: Vec<bool>,
}

impl Reference {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let due = vec![None; grid.count()];
        Self { simd, grid, picture: Picture::new(grid.size), due, due_count: 0, low_fidelity: Vec::new() }
    }

    /// Makes the picture black and exact, as a viewer's is before a keyframe.
    pub(super) fn clear(&mut self) {
        self.picture.fill(self.grid.size.rect(), 0);
        self.due.fill(None);
        self.due_count = 0;
        self.low_fidelity.clear();
    }

    pub(super) fn view(&self) -> View<'_> {
        self.picture.view()
    }

    /// Records that the viewer is sent `rect` of `screen`.
    pub(super) fn draw(&mut self, screen: View<'_>, rect: Rect, fidelity: Fidelity) {
        let (tag, due) = match fidelity {
            Fidelity::Final => (0, None),
            Fidelity::Medium(due) => (INEXACT, Some(due)),
            Fidelity::Low(due) => (INEXACT | LOW_FIDELITY, Some(due)),
        };
        for (to, from) in self.picture.rows_mut(rect).zip(screen.crop(rect).rows()) {
            self.simd.copy_tagged(from, to, tag);
        }
        if due.is_some() {
            for tile in self.grid.under(rect) {
                self.set_due(tile, due);
            }
        }
        if tag & LOW_FIDELITY != 0 {
            self.low_fidelity.resize(self.grid.count(), false);
            for tile in self.grid.under(rect) {
                self.low_fidelity[tile] = true;
            }
        }
    }

    pub(super) fn shift(&mut self, shift: Shift, targets: &[Rect]) {
        let sources = targets.iter().flat_map(|&target| self.grid.under(shift.source(target)));
        let due = sources.filter_map(|tile| self.due[tile]).min();
        self.picture.shift(shift, targets);
        for &target in targets {
            self.schedule_refinement(target, due);
        }
    }

    /// Copies tagged pixels from the cache. `due` is set if they may be inexact.
    pub(super) fn restore(&mut self, saved: View<'_>, target: Rect, due: Option<Duration>) {
        self.picture.paste(saved, target.x, target.y);
        self.schedule_refinement(target, due);
    }

    fn schedule_refinement(&mut self, rect: Rect, due: Option<Duration>) {
        if due.is_some() {
            for tile in self.grid.under(rect) {
                self.set_due(tile, self.due[tile].or(due));
                if let Some(low_fidelity) = self.low_fidelity.get_mut(tile) {
                    *low_fidelity = true;
                }
            }
        }
    }

    /// Delays refining a video's still parts, which would soon be overwritten.
    pub(super) fn postpone(&mut self, area: Rect, until: Duration) {
        for tile in self.grid.under(area) {
            self.set_due(tile, self.due[tile].map(|due| due.max(until)));
        }
    }

    pub(super) fn stamp(&mut self, rect: Rect, stamp: u32) {
        self.retag(rect, |pixel| pixel & !STAMP | stamp << 24);
    }

    /// Records that the viewer is sent `rect` exactly. Clears the stamps, since any cached copy is now worse.
    pub(super) fn mark_exact(&mut self, rect: Rect) {
        self.retag(rect, |pixel| pixel & !(INEXACT | LOW_FIDELITY | STAMP));
    }

    /// Records that the viewer is sent `rect` at medium fidelity, to be refined at `due`.
    pub(super) fn mark_medium_fidelity(&mut self, rect: Rect, due: Duration) {
        self.retag(rect, |pixel| pixel & !(LOW_FIDELITY | STAMP) | INEXACT);
        for tile in self.grid.under(rect) {
            self.set_due(tile, self.due[tile].or(Some(due)));
        }
    }

    fn set_due(&mut self, tile: usize, due: Option<Duration>) {
        self.due_count = self.due_count + usize::from(due.is_some()) - usize::from(self.due[tile].is_some());
        self.due[tile] = due;
    }

    fn retag(&mut self, rect: Rect, change: impl Fn(u32) -> u32) {
        for row in self.picture.rows_mut(rect) {
            for pixel in row {
                *pixel = change(*pixel);
            }
        }
    }

    pub(super) fn may_be_inexact(&self, tile: usize) -> bool {
        self.due[tile].is_some()
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.due.iter().flatten().take(self.due_count).min().copied()
    }

    /// If the tile is due by `now`, returns the bounds of its inexact pixels, which the caller must now refine.
    pub(super) fn take_due(&mut self, tile: usize, now: Duration) -> Option<Rect> {
        if self.due[tile]? > now {
            return None;
        }
        self.set_due(tile, None);
        self.bounds_of(tile, INEXACT)
    }

    /// Like `take_due`, for low-fidelity pixels only. The tile stays due for its other inexact pixels.
    pub(super) fn take_low_fidelity(&mut self, tile: usize, now: Duration) -> Option<Rect> {
        if self.due[tile]? > now {
            return None;
        }
        let is_flagged = std::mem::take(self.low_fidelity.get_mut(tile)?);
        if is_flagged { self.bounds_of(tile, LOW_FIDELITY) } else { None }
    }

    fn bounds_of(&self, tile: usize, tag: u32) -> Option<Rect> {
        let area = self.grid.rect(tile);
        let tagged = |row: &[u32]| match row.iter().fold((0, !0), |(any, all), pixel| (any | pixel, all & pixel)) {
            (any, _) if any & tag == 0 => 0,
            (_, all) if all & tag != 0 => columns(0, area.width),
            _ => row.iter().rev().fold(0, |bits, pixel| bits << 1 | u64::from(pixel & tag != 0)),
        };
        Some(TileMask::from_rows(area, self.view().crop(area).rows().map(tagged)).bounds())
            .filter(|rect| !rect.is_empty())
    }

    /// Also marks as inexact the pixels that are inexact in another lane with the same picture.
    pub(super) fn merge(&mut self, other: &Self) {
        for (tile, &due) in other.due.iter().enumerate().filter(|(_, due)| due.is_some()) {
            let area = self.grid.rect(tile);
            for (ours, theirs) in self.picture.rows_mut(area).zip(other.view().crop(area).rows()) {
                // Low-fidelity pixels are refined through a JPEG, which would degrade a pixel that this lane has exact.
                let tags = |ours: u32| if ours & INEXACT == 0 { INEXACT } else { INEXACT | LOW_FIDELITY };
                for (ours, theirs) in ours.iter_mut().zip(theirs) {
                    *ours |= theirs & tags(*ours);
                }
            }
            self.set_due(tile, self.due[tile].max(due));
        }
        self.low_fidelity = vec![true; self.low_fidelity.len().max(other.low_fidelity.len())];
    }

    /// Records that nothing on screen is in the cache any more.
    pub(super) fn clear_stamps(&mut self) {
        self.stamp(self.grid.size.rect(), 0);
    }
}
