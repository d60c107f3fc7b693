//! The picture as the viewer has it, or will once it is refined.
//!
//! The top byte of each pixel is a tag. As it is part of the pixel, it travels with moves and through the cache, and
//! the encoder knows to the pixel what is inexact, wherever that has since gone.

use std::time::Duration;

use framewire_sys::Simd;

use super::block::Block;
use crate::{
    geometry::{Grid, Rect, Shift},
    picture::{Picture, View},
};

/// The viewer has only a likeness of this pixel.
const INEXACT: u32 = 1 << 31;
/// That likeness is a poor one, which is to be refined first.
const ROUGH: u32 = 1 << 30;
/// When this pixel was saved to the cache, up to [`LAST_STAMP`]; 0 if it never was.
const STAMP: u32 = LAST_STAMP << 24;
pub(super) const LAST_STAMP: u32 = 0x3F;

/// How well the viewer has some pixels, and if not for good, when to refine them.
#[derive(Clone, Copy)]
pub(super) enum Likeness {
    Final,
    Fair(Duration),
    Rough(Duration),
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
    /// For each tile, whether it may hold a rough one. Empty until one has.
    rough: Vec<bool>,
}

impl Reference {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        Self { simd, grid, picture: Picture::new(grid.size), due: vec![None; grid.count()], rough: Vec::new() }
    }

    pub(super) fn view(&self) -> View<'_> {
        self.picture.view()
    }

    /// The viewer is sent `rect` of `screen`.
    pub(super) fn draw(&mut self, screen: View<'_>, rect: Rect, likeness: Likeness) {
        let (tag, due) = match likeness {
            Likeness::Final => (0, None),
            Likeness::Fair(due) => (INEXACT, Some(due)),
            Likeness::Rough(due) => (INEXACT | ROUGH, Some(due)),
        };
        for (to, from) in self.picture.rows_mut(rect).zip(screen.crop(rect).rows()) {
            self.simd.copy_tagged(from, to, tag);
        }
        if due.is_some() {
            self.grid.under(rect).for_each(|tile| self.due[tile] = due);
        }
        if tag & ROUGH != 0 {
            self.rough.resize(self.grid.count(), false);
            self.grid.under(rect).for_each(|tile| self.rough[tile] = true);
        }
    }

    pub(super) fn shift(&mut self, shift: Shift, targets: &[Rect]) {
        let sources = targets.iter().flat_map(|&target| self.grid.under(shift.source(target)));
        let due = sources.filter_map(|tile| self.due[tile]).min();
        self.picture.shift(shift, targets);
        targets.iter().for_each(|&target| self.suspect(target, due));
    }

    /// Copies tagged pixels from the cache. `due` is set if they may be inexact.
    pub(super) fn restore(&mut self, saved: View<'_>, target: Rect, due: Option<Duration>) {
        self.picture.paste(saved, target.x, target.y);
        self.suspect(target, due);
    }

    fn suspect(&mut self, rect: Rect, due: Option<Duration>) {
        if due.is_some() {
            self.grid.under(rect).for_each(|tile| self.due[tile] = self.due[tile].or(due));
            self.grid.under(rect).for_each(|tile| self.rough.get_mut(tile).into_iter().for_each(|rough| *rough = true));
        }
    }

    /// Puts off refining a film's still parts, which would soon be overwritten.
    pub(super) fn postpone(&mut self, area: Rect, until: Duration) {
        self.grid.under(area).for_each(|tile| self.due[tile] = self.due[tile].map(|due| due.max(until)));
    }

    pub(super) fn stamp(&mut self, rect: Rect, stamp: u32) {
        self.retag(rect, |pixel| pixel & !STAMP | stamp << 24);
    }

    /// The viewer is sent `rect` exactly. What the cache holds of it is no longer as good.
    pub(super) fn mark_exact(&mut self, rect: Rect) {
        self.retag(rect, |pixel| pixel & !(INEXACT | ROUGH | STAMP));
    }

    /// The viewer is sent a fair likeness of `rect`, to be refined by `due`.
    pub(super) fn mark_fair(&mut self, rect: Rect, due: Duration) {
        self.retag(rect, |pixel| pixel & !(ROUGH | STAMP) | INEXACT);
        self.grid.under(rect).for_each(|tile| self.due[tile] = self.due[tile].or(Some(due)));
    }

    fn retag(&mut self, rect: Rect, change: impl Fn(u32) -> u32) {
        self.picture.rows_mut(rect).for_each(|row| row.iter_mut().for_each(|pixel| *pixel = change(*pixel)));
    }

    pub(super) fn may_be_inexact(&self, tile: usize) -> bool {
        self.due[tile].is_some()
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.due.iter().flatten().min().copied()
    }

    /// If the tile is due by `now`, returns the bounds of its inexact pixels, which the caller must now refine.
    pub(super) fn take_due(&mut self, tile: usize, now: Duration) -> Option<Rect> {
        self.due[tile].take_if(|due| *due <= now)?;
        self.bounds_of(tile, INEXACT)
    }

    /// The same for its rough pixels. The tile stays due for the rest.
    pub(super) fn take_rough(&mut self, tile: usize, now: Duration) -> Option<Rect> {
        self.due[tile].filter(|&due| due <= now)?;
        std::mem::take(self.rough.get_mut(tile)?).then(|| self.bounds_of(tile, ROUGH))?
    }

    fn bounds_of(&self, tile: usize, tag: u32) -> Option<Rect> {
        let area = self.grid.rect(tile);
        let tagged = |row: &[u32]| match row.iter().fold((0, !0), |(any, all), pixel| (any | pixel, all & pixel)) {
            (any, _) if any & tag == 0 => 0,
            (_, all) if all & tag != 0 => super::block::columns(0, area.width),
            _ => row.iter().rev().fold(0, |bits, pixel| bits << 1 | u64::from(pixel & tag != 0)),
        };
        Some(Block::from_rows(area, self.view().crop(area).rows().map(tagged)).bounds()).filter(|rect| !rect.is_empty())
    }

    /// Takes on the inexact pixels of another lane that has the same picture.
    pub(super) fn unite(&mut self, other: &Self) {
        for (tile, &due) in other.due.iter().enumerate().filter(|(_, due)| due.is_some()) {
            let area = self.grid.rect(tile);
            for (ours, theirs) in self.picture.rows_mut(area).zip(other.view().crop(area).rows()) {
                // What is rough is refined by way of a JPEG, which would spoil a pixel that our viewers have exactly.
                let tags = |ours: u32| if ours & INEXACT == 0 { INEXACT } else { INEXACT | ROUGH };
                ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs & tags(*ours));
            }
            self.due[tile] = self.due[tile].max(due);
        }
        self.rough = vec![true; self.rough.len().max(other.rough.len())];
    }

    /// Nothing on screen is in the cache any more.
    pub(super) fn forget_stamps(&mut self) {
        self.stamp(self.grid.size.rect(), 0);
    }
}
