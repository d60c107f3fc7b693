//! Sends what the viewer already has, on screen or in the cache, and leaves the rest as changes.

use std::time::Duration;

use framewire_sys::Simd;

use super::{
    PHOTO_REST,
    anchors::Scanner,
    block::Block,
    cache::{Cache, Scene},
    changes::{Changes, SAMPLE_STEP},
    draft::Draft,
    motion::Motion,
    moves::{Moves, Pictures},
    reference::Reference,
    sweep::{Move, Sweep},
};
use crate::{
    format::{MOST_MOVED_RECTS, op},
    geometry::{Grid, Rect},
    picture::View,
};

/// Separate things that one update can move.
const MOST_MOVES: usize = 3;
/// A film's tiles are searched for moves in only one update of this many, in case it has become a pan.
const FILM_SEARCH_PERIOD: u64 = 16;

pub(super) struct Reuse {
    simd: Simd,
    scanner: Scanner,
    moves: Moves,
    sweep: Sweep,
    pub(super) cache: Cache,
    /// What the last update's moves read, and so uncovered unless they also filled it.
    pub(super) sources: Vec<Rect>,
    pub(super) moved_diagonally: bool,
    updates: u64,
}

/// One update's pictures, and what is known of its motion.
pub(super) struct Frame<'a> {
    pub(super) screen: View<'a>,
    pub(super) now: Duration,
    pub(super) changes: &'a mut Changes,
    pub(super) reference: &'a mut Reference,
    pub(super) motion: &'a Motion,
}

impl Reuse {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let (scanner, moves, sweep) =
            (Scanner::new(simd, grid.size.width), Moves::new(simd, grid), Sweep::new(simd, grid));
        Self {
            simd,
            scanner,
            moves,
            sweep,
            cache: Cache::new(simd, grid),
            sources: Vec::with_capacity(MOST_MOVED_RECTS),
            moved_diagonally: false,
            updates: 0,
        }
    }

    pub(super) fn run(&mut self, mut frame: Frame<'_>, draft: &mut Draft) {
        self.sources.clear();
        self.moved_diagonally = false;
        self.updates += 1;
        frame.changes.reset(false);
        if draft.summary.keyframe || !frame.changes.sample(self.simd, frame.screen, frame.reference.view()) {
            return self.sweep.run(Move::default(), frame.screen, frame.changes, frame.reference, |_, _, _| {});
        }
        self.move_and_save(&mut frame, draft);

        let Frame { screen, now, changes, reference, motion } = frame;
        let mut scene = Scene { screen, changes, reference, script: &mut draft.script, due: now + PHOTO_REST };
        self.cache.restore_in_place(&mut scene, |tile| !motion.is_film(tile, now));
        self.cache.restore_shifted(&mut scene, &mut self.scanner, |tile| !motion.is_film(tile, now));
        draft.summary.restored = self.cache.restored();
    }

    fn move_and_save(&mut self, frame: &mut Frame<'_>, draft: &mut Draft) {
        let (motion, now, search_films) = (frame.motion, frame.now, self.updates.is_multiple_of(FILM_SEARCH_PERIOD));
        self.cache.begin_sheet();
        for is_first in (0..MOST_MOVES).map(|round| round == 0) {
            // What a move has uncovered is new, and has not moved in some other way.
            let uncovered = self.sources.iter().copied().fold(Rect::EMPTY, Rect::union);
            let consider = |tile, bounds| (search_films || !motion.is_film(tile, now)) && !uncovered.contains(bounds);
            let pictures = Pictures {
                screen: frame.screen,
                reference: frame.reference.view(),
                changes: frame.changes,
                cache: Some(&self.cache),
            };
            // A film's sky matches itself at many shifts.
            let leniency = if motion.is_playing(now) { 2 } else { 8 };
            let attempt = self.moves.find(
                pictures,
                &mut self.scanner,
                if is_first { SAMPLE_STEP } else { 0 },
                leniency,
                consider,
            );
            if attempt.is_none() && !is_first {
                return;
            }
            let attempt = attempt.unwrap_or_default();
            frame.changes.reset(!is_first);
            let save = |tile, lost: &Block, reference: &mut Reference| {
                if is_first
                    && !motion.is_hot(tile, now)
                    && !motion.is_film(tile, now)
                    && self.cache.lacks(reference.view(), tile, lost)
                {
                    self.cache.save(tile, reference, &mut self.scanner, &mut draft.script);
                }
            };
            self.sweep.run(attempt, frame.screen, frame.changes, frame.reference, save);

            let (shift, targets) = (attempt.shift, &self.sweep.targets);
            if targets.is_empty() {
                return;
            }
            draft.script.byte(op::MOVE).sint(shift.dx.into()).sint(shift.dy.into()).rects(targets);
            draft.summary.moved += targets.iter().map(|target| target.area()).sum::<usize>();
            self.moved_diagonally |= shift.dx != 0 && shift.dy != 0;
            self.sources.extend(targets.iter().map(|&target| shift.source(target)));
        }
    }
}
