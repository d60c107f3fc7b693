//! Manages the viewer's tile cache: saves tiles as they leave the screen, and finds them when they come back.
//!
//! Slots are used as a ring. The tiles saved by one update form a *snapshot*, a partial copy of the screen at that
//! time. Content that returns to the same position is found through each tile's history, and other content through
//! anchors.

use std::time::Duration;

use framewire_sys::{HASH_WINDOW, Simd};

use super::{
    anchors::{Anchor, AnchorScanner, VoteCounter, bucket, push_joined},
    changes::ChangeMap,
    glyphs::GLYPH_SLOTS,
    reference::{MAX_STAMP, Reference, stamp_of},
    tile_mask::{TileMask, diff_bits},
};
use crate::{
    format::{MAX_SLOTS, Script, op},
    geometry::{Grid, Rect, Shift},
    picture::View,
    slots::{SLOT_SIZE, Slots},
};

/// How many screens the cache holds.
const CACHED_SCREENS: usize = 5;
/// How many earlier contents of one tile are tried.
const HISTORY_LENGTH: usize = 8;
/// Anchors are kept for one row in this many.
const INDEX_STEP: u32 = 4;
const MAX_CANDIDATES: usize = 32;
/// Changed pixels that a restore must cover to be worth its bytes.
const MIN_GAIN: u32 = 8;
/// How many times the stamp advances in one revolution of the ring.
const STAMPS_PER_REVOLUTION: u64 = 8;

/// A save's sequence number, from 1. The save's slot is this number modulo the ring's length.
type Serial = u64;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The first save of this entry's snapshot.
    snapshot: Serial,
    tile: usize,
    inexact: bool,
}

#[derive(Clone, Copy, Default)]
struct IndexEntry {
    hash: u32,
    x: u16,
    y: u16,
    serial: Serial,
}

/// A vote for restoring a snapshot at a shift. The order of the fields is the order of sorting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    snapshot: Serial,
    shift: Shift,
    /// The save in which the anchor was found.
    witness: Serial,
}

/// What a search reads and a restore changes.
pub(super) struct RestoreContext<'a> {
    pub(super) screen: View<'a>,
    pub(super) changes: &'a mut ChangeMap,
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
    /// The first save of the current snapshot.
    snapshot: Serial,
    /// For each tile, the latest saves made from it, newest first.
    history: Vec<[Serial; HISTORY_LENGTH]>,
    index: Vec<IndexEntry>,
    areas: Vec<Rect>,
    vote_counter: VoteCounter<Candidate>,
    /// Pixels restored in this update.
    restored: usize,
}

impl Cache {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let count = (CACHED_SCREENS * grid.count()).clamp(64, MAX_SLOTS - GLYPH_SLOTS);
        Self {
            simd,
            grid,
            slots: Slots::new(count),
            entries: vec![Entry::default(); count],
            held: 1..1,
            snapshot: 1,
            history: vec![[0; HISTORY_LENGTH]; grid.count()],
            index: vec![IndexEntry::default(); (16 * count).next_power_of_two()],
            areas: Vec::with_capacity(grid.count()),
            vote_counter: VoteCounter::new(),
            restored: 0,
        }
    }

    pub(super) fn slot_count(&self) -> usize {
        GLYPH_SLOTS + self.entries.len()
    }

    pub(super) fn restored(&self) -> usize {
        self.restored
    }

    pub(super) fn prefault(&mut self) {
        self.slots.prefault(self.grid.count());
    }

    pub(super) fn invalidate(&mut self) {
        self.held.start = self.held.end;
    }

    /// Like `invalidate`, and also starts the ring again, so that the same memory is used.
    pub(super) fn clear(&mut self) {
        self.held = 1..1;
        self.history.fill([0; HISTORY_LENGTH]);
        self.index.fill(IndexEntry::default());
    }

    fn slot(&self, serial: Serial) -> usize {
        (serial % self.entries.len() as u64) as usize
    }

    fn stamp(&self) -> u32 {
        (self.held.end * STAMPS_PER_REVOLUTION / self.entries.len() as u64 % u64::from(MAX_STAMP)) as u32 + 1
    }

    /// Whether the pixels that a tile is about to lose are worth saving, and are either not cached or soon to be
    /// evicted.
    pub(super) fn needs_save(&self, reference: View<'_>, tile: usize, lost: &TileMask) -> bool {
        let old = reference.crop(lost.area);
        let now = self.stamp();
        let is_stale = |(y, bits): (u32, u64)| {
            let stamp = stamp_of(old.row(y)[bits.trailing_zeros() as usize]);
            stamp == 0 || u64::from((now + MAX_STAMP - stamp) % MAX_STAMP) >= STAMPS_PER_REVOLUTION - 2
        };
        lost.used_rows().any(is_stale) && reference.crop(self.grid.rect(tile)).flat_colour(self.simd).is_none()
    }

    /// Whether the cache holds a run of pixels at its current position. Only the run's first tile is checked.
    pub(super) fn has_in_place(&self, screen: View<'_>, run: Rect) -> bool {
        self.grid.under(run).take(1).any(|tile| {
            let area = self.grid.rect(tile);
            let history = self.history[tile].into_iter();
            let run = run.intersection(area);
            let mut saved = history
                .filter(|serial| self.held.contains(serial))
                .map(|serial| self.slots.view(self.slot(serial)).crop(run.within(area)));
            saved.any(|saved| diff_bits(self.simd, screen.crop(run).row(0), saved.row(0)) == 0)
        })
    }

    pub(super) fn begin_snapshot(&mut self) {
        self.snapshot = self.held.end;
        self.restored = 0;
    }

    pub(super) fn save(
        &mut self,
        tile: usize,
        reference: &mut Reference,
        scanner: &mut AnchorScanner,
        script: &mut Script,
    ) {
        let serial = self.held.end;
        let rect = self.grid.rect(tile);
        let slot = self.slot(serial);
        reference.stamp(rect, self.stamp());
        self.slots.save(slot, reference.view().crop(rect));
        script.byte(op::SAVE).slot(GLYPH_SLOTS + slot).rect(rect);

        self.entries[slot] = Entry { snapshot: self.snapshot, tile, inexact: reference.may_be_inexact(tile) };
        self.held = self.held.start.max((serial + 1).saturating_sub(self.entries.len() as u64))..serial + 1;
        self.history[tile].rotate_right(1);
        self.history[tile][0] = serial;
        scanner.scan(reference.view(), rect, (INDEX_STEP, 3), |anchor| {
            let position = bucket(anchor.hash, self.index.len());
            self.index[position] = IndexEntry { hash: anchor.hash, x: anchor.x as u16, y: anchor.y as u16, serial };
        });
    }

    /// Restores content that has returned to the position that it was saved from.
    pub(super) fn restore_in_place(&mut self, context: &mut RestoreContext<'_>, consider: impl Fn(usize) -> bool) {
        for i in 0..context.changes.tiles().len() {
            let (tile, _) = context.changes.tiles()[i];
            if !self.held.contains(&self.history[tile][0]) || !consider(tile) {
                continue;
            }
            let mut changed = context.changes.mask(self.grid.rect(tile));
            for serial in self.history[tile] {
                if self.held.contains(&serial) && !changed.is_empty() {
                    self.restore(context, serial, Shift::default(), &mut changed);
                }
            }
        }
        context.changes.prune();
    }

    /// Restores content that has returned at any other position.
    pub(super) fn restore_shifted(
        &mut self,
        context: &mut RestoreContext<'_>,
        scanner: &mut AnchorScanner,
        consider: impl Fn(usize) -> bool,
    ) {
        if self.held.is_empty() {
            return;
        }
        self.areas.clear();
        for &(_, bounds) in context.changes.tiles().iter().filter(|&&(tile, _)| consider(tile)) {
            push_joined(&mut self.areas, bounds);
        }
        let step = (self.areas.iter().map(|area| area.area()).sum::<usize>() as u32 >> 17).clamp(1, 8);
        let mut vote = |anchor: Anchor| {
            let found = self.index[bucket(anchor.hash, self.index.len())];
            let is_changed = || context.changes.word(anchor.x, anchor.y, HASH_WINDOW as u32) != 0;
            if found.hash == anchor.hash && self.held.contains(&found.serial) && is_changed() {
                let snapshot = self.entries[(found.serial % self.entries.len() as u64) as usize].snapshot;
                let shift = Shift::between((found.x.into(), found.y.into()), (anchor.x, anchor.y));
                self.vote_counter.vote(Candidate { snapshot, shift, witness: found.serial });
            }
        };
        for &area in &self.areas {
            scanner.scan(context.screen, area, (step, 4), &mut vote);
        }
        let ranking = self.vote_counter.ranking(|a, b| a.snapshot == b.snapshot && a.shift == b.shift);
        let candidates: [_; MAX_CANDIDATES] = std::array::from_fn(|rank| ranking.get(rank).copied());
        for (_, Candidate { snapshot, shift, witness }) in candidates.into_iter().flatten() {
            // Most false candidates come from a word that two pages share, and fail in the tile that suggested them.
            if self.restore_at(context, witness, shift) {
                let mut serial = snapshot.max(self.held.start);
                while serial < self.held.end && self.entries[self.slot(serial)].snapshot == snapshot {
                    self.restore_at(context, serial, shift);
                    serial += 1;
                }
            }
        }
        context.changes.prune();
    }

    fn restore_at(&mut self, context: &mut RestoreContext<'_>, serial: Serial, shift: Shift) -> bool {
        let saved = self.grid.rect(self.entries[self.slot(serial)].tile);
        let target = shift.target(saved).intersection(self.grid.size.rect());
        !target.is_empty() && self.restore(context, serial, shift, &mut context.changes.mask(target))
    }

    /// Restores the part of `changed` that one save matches at `shift`. Returns whether anything was restored.
    fn restore(
        &mut self,
        context: &mut RestoreContext<'_>,
        serial: Serial,
        shift: Shift,
        changed: &mut TileMask,
    ) -> bool {
        let slot = self.slot(serial);
        let Entry { tile, inexact, .. } = self.entries[slot];
        let in_slot = |target: Rect| shift.source(target).within(self.grid.rect(tile));
        let new = context.screen.crop(changed.area);
        let saved = self.slots.view(slot).crop(in_slot(changed.area));

        let row_matches = |(y, bits): (u32, u64)| {
            bits & diff_bits(self.simd, new.row(y), saved.row(y)) == 0 && !self.simd.is_flat(new.row(y), new.row(y)[0])
        };
        let rows = changed.used_rows();
        if !rows.clone().next_back().into_iter().chain(rows.step_by(13)).any(row_matches) {
            return false;
        }

        let mut matching = TileMask::matching(self.simd, changed.area, new, saved);
        let min_gain = MIN_GAIN.max(changed.count() / 8).min(changed.count());
        let mut restored = false;
        // Two rectangles, for the arms of the L shape that a dragged window uncovers.
        for _ in 0..2 {
            let rect = if matching.is_full() { changed.area } else { matching.take_largest() };
            let is_worthwhile = changed.clone().take(rect) >= min_gain.max(1)
                && context.screen.crop(rect).flat_colour(self.simd).is_none();
            // The format limits the work in one update.
            if is_worthwhile && self.restored < 2 * self.grid.count() * SLOT_SIZE.area() {
                let part = in_slot(rect);
                context
                    .script
                    .byte(op::RESTORE)
                    .slot(GLYPH_SLOTS + slot)
                    .uint(part.x as usize)
                    .uint(part.y as usize)
                    .rect(rect);
                context.reference.restore(self.slots.view(slot).crop(part), rect, inexact.then_some(context.due));
                context.changes.clear(rect);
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
