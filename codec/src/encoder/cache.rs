//! Steers the viewer's cache: saves tiles as they leave the screen, and finds them when they come back.
//!
//! Slots are used in a ring. The tiles saved by one update make a *sheet*, a partial copy of the screen as it was then.
//! What returns to the same place is found through each tile's history; what returns elsewhere, through anchors.

use std::time::Duration;

use framewire_sys::{HASH_WINDOW, Simd};

use super::{
    anchors::{Anchor, Ballot, Scanner, bucket, push_joined},
    block::{Block, differing},
    changes::Changes,
    glyphs::GLYPH_SLOTS,
    reference::{LAST_STAMP, Reference, stamp_of},
};
use crate::{
    format::{MOST_SLOTS, Script, op},
    geometry::{Grid, Rect, Shift},
    picture::View,
    slots::{SLOT, Slots},
};

/// How many screens the cache holds.
const SCREENS: usize = 5;
/// How many earlier contents of one tile are tried.
const HISTORY: usize = 8;
/// Anchors are kept for one row in this many.
const INDEX_STEP: u32 = 4;
const MOST_SHEETS_TRIED: usize = 32;
/// Changed pixels that a restore must cover to be worth its bytes.
const LEAST_GAIN: u32 = 8;
/// Stamps step this many times in a turn of the ring.
const STAMPS_A_TURN: u64 = 8;

/// A save, counted from 1. Its slot is this modulo the ring's length.
type Serial = u64;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The first save of its sheet.
    sheet: Serial,
    tile: usize,
    inexact: bool,
}

#[derive(Clone, Copy, Default)]
struct Indexed {
    hash: u32,
    x: u16,
    y: u16,
    serial: Serial,
}

/// What a search reads and a restore changes.
pub(super) struct Scene<'a> {
    pub(super) screen: View<'a>,
    pub(super) changes: &'a mut Changes,
    pub(super) reference: &'a mut Reference,
    pub(super) script: &'a mut Script,
    /// When to refine restored pixels that are inexact.
    pub(super) due: Duration,
}

pub(super) struct Cache {
    simd: Simd,
    grid: Grid,
    slots: Slots,
    entries: Vec<Entry>,
    /// The saves that the viewer holds.
    held: std::ops::Range<Serial>,
    /// The first save of the sheet being made.
    sheet: Serial,
    /// For each tile, the latest saves made from it, newest first.
    history: Vec<[Serial; HISTORY]>,
    index: Vec<Indexed>,
    areas: Vec<Rect>,
    ballot: Ballot<(Serial, Shift, Serial)>,
    /// Pixels restored in this update.
    restored: usize,
}

impl Cache {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let count = (SCREENS * grid.count()).clamp(64, MOST_SLOTS - GLYPH_SLOTS);
        Self {
            simd,
            grid,
            slots: Slots::new(count),
            entries: vec![Entry::default(); count],
            held: 1..1,
            sheet: 1,
            history: vec![[0; HISTORY]; grid.count()],
            index: vec![Indexed::default(); (16 * count).next_power_of_two()],
            areas: Vec::with_capacity(grid.count()),
            ballot: Ballot::new(),
            restored: 0,
        }
    }

    pub(super) fn slot_count(&self) -> usize {
        GLYPH_SLOTS + self.entries.len()
    }

    pub(super) fn restored(&self) -> usize {
        self.restored
    }

    pub(super) fn warm(&mut self) {
        self.slots.warm(self.grid.count());
    }

    pub(super) fn forget(&mut self) {
        self.held.start = self.held.end;
    }

    fn slot(&self, serial: Serial) -> usize {
        (serial % self.entries.len() as u64) as usize
    }

    fn stamp(&self) -> u32 {
        (self.held.end * STAMPS_A_TURN / self.entries.len() as u64 % u64::from(LAST_STAMP)) as u32 + 1
    }

    /// Whether the pixels that a tile is about to lose are worth saving, and are not in the cache or not for much longer.
    pub(super) fn lacks(&self, reference: View<'_>, tile: usize, lost: &Block) -> bool {
        let (old, now) = (reference.crop(lost.area), self.stamp());
        let is_stale = |(y, bits): (u32, u64)| {
            let stamp = stamp_of(old.row(y)[bits.trailing_zeros() as usize]);
            stamp == 0 || u64::from((now + LAST_STAMP - stamp) % LAST_STAMP) >= STAMPS_A_TURN - 2
        };
        lost.used_rows().any(is_stale) && reference.crop(self.grid.rect(tile)).flat_colour(self.simd).is_none()
    }

    /// Whether a run of pixels was saved from where it now is, as far as its first tile goes.
    pub(super) fn has_in_place(&self, screen: View<'_>, run: Rect) -> bool {
        self.grid.under(run).take(1).any(|tile| {
            let (area, history) = (self.grid.rect(tile), self.history[tile].into_iter());
            let run = run.intersection(area);
            let saved = history
                .filter(|serial| self.held.contains(serial))
                .map(|serial| self.slots.view(self.slot(serial)).crop(run.within(area)));
            saved.into_iter().any(|saved| differing(self.simd, screen.crop(run).row(0), saved.row(0)) == 0)
        })
    }

    pub(super) fn begin_sheet(&mut self) {
        self.sheet = self.held.end;
    }

    pub(super) fn save(&mut self, tile: usize, reference: &mut Reference, scanner: &mut Scanner, script: &mut Script) {
        let (serial, rect) = (self.held.end, self.grid.rect(tile));
        let slot = self.slot(serial);
        reference.stamp(rect, self.stamp());
        self.slots.save(slot, reference.view().crop(rect));
        script.byte(op::SAVE).slot(GLYPH_SLOTS + slot).rect(rect);

        self.entries[slot] = Entry { sheet: self.sheet, tile, inexact: reference.may_be_inexact(tile) };
        self.held = self.held.start.max((serial + 1).saturating_sub(self.entries.len() as u64))..serial + 1;
        self.history[tile].rotate_right(1);
        self.history[tile][0] = serial;
        scanner.scan(reference.view(), rect, (INDEX_STEP, 3), |anchor| {
            let at = bucket(anchor.hash, self.index.len());
            self.index[at] = Indexed { hash: anchor.hash, x: anchor.x as u16, y: anchor.y as u16, serial };
        });
    }

    /// Restores what has come back to where it was saved from.
    pub(super) fn restore_in_place(&mut self, scene: &mut Scene<'_>, consider: impl Fn(usize) -> bool) {
        self.restored = 0;
        for i in 0..scene.changes.tiles().len() {
            let (tile, _) = scene.changes.tiles()[i];
            if !self.held.contains(&self.history[tile][0]) || !consider(tile) {
                continue;
            }
            let mut changed = scene.changes.block(self.grid.rect(tile));
            for serial in self.history[tile] {
                if self.held.contains(&serial) && !changed.is_empty() {
                    self.restore(scene, serial, Shift::default(), &mut changed);
                }
            }
        }
        scene.changes.prune();
    }

    /// Restores what has come back anywhere else.
    pub(super) fn restore_shifted(
        &mut self,
        scene: &mut Scene<'_>,
        scanner: &mut Scanner,
        consider: impl Fn(usize) -> bool,
    ) {
        if self.held.is_empty() {
            return;
        }
        self.areas.clear();
        for &(_, bounds) in scene.changes.tiles().iter().filter(|&&(tile, _)| consider(tile)) {
            push_joined(&mut self.areas, bounds);
        }
        let step = (self.areas.iter().map(|area| area.area()).sum::<usize>() as u32 >> 17).clamp(1, 8);
        let mut vote = |anchor: Anchor| {
            let found = self.index[bucket(anchor.hash, self.index.len())];
            let is_changed = || scene.changes.word(anchor.x, anchor.y, HASH_WINDOW as u32) != 0;
            if found.hash == anchor.hash && self.held.contains(&found.serial) && is_changed() {
                let sheet = self.entries[(found.serial % self.entries.len() as u64) as usize].sheet;
                let shift = Shift::between((found.x.into(), found.y.into()), (anchor.x, anchor.y));
                self.ballot.vote((sheet, shift, found.serial));
            }
        };
        self.areas.iter().for_each(|&area| scanner.scan(scene.screen, area, (step, 4), &mut vote));
        let ranking = self.ballot.ranking(|a, b| (a.0, a.1) == (b.0, b.1));
        let candidates: [_; MOST_SHEETS_TRIED] = std::array::from_fn(|place| ranking.get(place).copied());
        for (_, (sheet, shift, witness)) in candidates.into_iter().flatten() {
            // Most false candidates are a word that the pages share, and fail in the tile that suggested them.
            if self.restore_at(scene, witness, shift) {
                let mut serial = sheet.max(self.held.start);
                while serial < self.held.end && self.entries[self.slot(serial)].sheet == sheet {
                    self.restore_at(scene, serial, shift);
                    serial += 1;
                }
            }
        }
        scene.changes.prune();
    }

    fn restore_at(&mut self, scene: &mut Scene<'_>, serial: Serial, shift: Shift) -> bool {
        let saved = self.grid.rect(self.entries[self.slot(serial)].tile);
        let target = shift.target(saved).intersection(self.grid.size.rect());
        !target.is_empty() && self.restore(scene, serial, shift, &mut scene.changes.block(target))
    }

    /// Restores as much of `changed` as one save, shifted, holds. Returns whether that was anything.
    fn restore(&mut self, scene: &mut Scene<'_>, serial: Serial, shift: Shift, changed: &mut Block) -> bool {
        let slot = self.slot(serial);
        let Entry { tile, inexact, .. } = self.entries[slot];
        let in_slot = |target: Rect| shift.source(target).within(self.grid.rect(tile));
        let (new, saved) = (scene.screen.crop(changed.area), self.slots.view(slot).crop(in_slot(changed.area)));

        let explains = |(y, bits): (u32, u64)| {
            bits & differing(self.simd, new.row(y), saved.row(y)) == 0 && !self.simd.is_flat(new.row(y), new.row(y)[0])
        };
        let rows = changed.used_rows();
        if !rows.clone().next_back().into_iter().chain(rows.step_by(13)).any(explains) {
            return false;
        }

        let mut matching = Block::matching(self.simd, changed.area, new, saved);
        let (least, mut restored) = (LEAST_GAIN.max(changed.count() / 8).min(changed.count()), false);
        // Two, for the arms of the corner that a dragged window uncovers.
        for _ in 0..2 {
            let rect = if matching.is_full() { changed.area } else { matching.take_largest() };
            let worth_it =
                changed.clone().take(rect) >= least.max(1) && scene.screen.crop(rect).flat_colour(self.simd).is_none();
            // The format limits the work in one update.
            if worth_it && self.restored < 2 * self.grid.count() * SLOT.area() {
                let part = in_slot(rect);
                scene
                    .script
                    .byte(op::RESTORE)
                    .slot(GLYPH_SLOTS + slot)
                    .uint(part.x as usize)
                    .uint(part.y as usize)
                    .rect(rect);
                scene.reference.restore(self.slots.view(slot).crop(part), rect, inexact.then_some(scene.due));
                scene.changes.clear(rect);
                changed.take(rect);
                self.restored += rect.area();
                restored = true;
            }
            if changed.is_empty() {
                break;
            }
        }
        restored
    }
}
