//! Sends what the viewer already has, on screen or in the cache, and leaves the rest as changes.

use std::time::Duration;

use framewire_sys::Simd;

use super::{
    anchors::AnchorScanner,
    cache::{Cache, RestoreContext},
    changes::{ChangeMap, SAMPLE_STEP},
    diff_pass::{DiffPass, Move},
    motion::MotionDetector,
    moves::{MoveDetector, Pictures},
    reference::{PHOTO_REFINE_DELAY, Reference},
    tile_mask::TileMask,
    update_builder::UpdateBuilder,
};
use crate::{
    format::{MAX_MOVED_RECTS, op},
    geometry::{Grid, Rect},
    picture::View,
};

/// How many separate shifts one update can apply.
const MAX_MOVES: usize = 3;
/// Video tiles are searched for moves in only one update out of this many, in case the video has become a pan.
const VIDEO_SEARCH_PERIOD: u64 = 16;
/// After this many updates in a row that were mostly not in the cache, an animation is looked up only if a sample of it
/// is found, as when a window is raised over it. What a move uncovers always is.
const MAX_CACHE_MISSES: u32 = 2;
/// The sample is one tile in this many.
const CACHE_SAMPLE_STEP: usize = 13;

pub(super) struct ReuseStage {
    simd: Simd,
    scanner: AnchorScanner,
    moves: MoveDetector,
    diff_pass: DiffPass,
    pub(super) cache: Cache,
    /// The sources of the last update's moves, which are uncovered unless a move also filled them.
    pub(super) sources: Vec<Rect>,
    pub(super) moved_diagonally: bool,
    /// Tiles of a video whose sampled rows have changed. Comparing the other rows would only cost memory bandwidth.
    changing_video: Vec<usize>,
    cache_misses: u32,
    updates: u64,
}

/// One update's pictures, and what is known of its motion.
pub(super) struct ReuseInput<'a> {
    pub(super) screen: View<'a>,
    pub(super) now: Duration,
    pub(super) changes: &'a mut ChangeMap,
    pub(super) reference: &'a mut Reference,
    pub(super) motion: &'a MotionDetector,
}

impl ReuseStage {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        let scanner = AnchorScanner::new(simd, grid.size.width);
        let moves = MoveDetector::new(simd, grid);
        let diff_pass = DiffPass::new(simd, grid);
        Self {
            simd,
            scanner,
            moves,
            diff_pass,
            cache: Cache::new(simd, grid),
            sources: Vec::with_capacity(MAX_MOVED_RECTS),
            moved_diagonally: false,
            changing_video: Vec::with_capacity(grid.count()),
            cache_misses: 0,
            updates: 0,
        }
    }

    pub(super) fn run(&mut self, mut input: ReuseInput<'_>, builder: &mut UpdateBuilder) {
        self.sources.clear();
        self.moved_diagonally = false;
        self.updates += 1;
        input.changes.reset(false);
        if builder.summary.keyframe || !input.changes.sample(self.simd, input.screen, input.reference.view()) {
            return self.diff_pass.run(Move::default(), input.screen, input.changes, input.reference, |_, _, _| {});
        }
        self.move_and_save(&mut input, builder);

        let ReuseInput { screen, now, changes, reference, motion } = input;
        let changed_area = |step: usize| -> usize {
            changes.tiles().iter().filter(|(tile, _)| tile % step == 0).map(|(_, bounds)| bounds.area()).sum()
        };
        let [changed, sampled] = [1, CACHE_SAMPLE_STEP].map(changed_area);
        let mut context =
            RestoreContext { screen, changes, reference, script: &mut builder.script, due: now + PHOTO_REFINE_DELAY };
        let mut skips_animation = self.cache_misses >= MAX_CACHE_MISSES && self.sources.is_empty();
        if skips_animation {
            self.cache
                .restore_in_place(&mut context, |tile| tile % CACHE_SAMPLE_STEP == 0 && !motion.is_video(tile, now));
            skips_animation = 3 * self.cache.restored() < sampled;
        }
        let consider = |tile| !(motion.is_video(tile, now) || skips_animation && motion.has_just_changed(tile, now));
        self.cache.restore_in_place(&mut context, consider);
        self.cache.restore_shifted(&mut context, &mut self.scanner, consider);
        builder.summary.restored = self.cache.restored();
        let has_missed = 2 * self.cache.restored() < changed;
        self.cache_misses = if has_missed { self.cache_misses.saturating_add(1) } else { 0 };
    }

    fn move_and_save(&mut self, input: &mut ReuseInput<'_>, builder: &mut UpdateBuilder) {
        let motion = input.motion;
        let now = input.now;
        let search_video = self.updates.is_multiple_of(VIDEO_SEARCH_PERIOD);
        self.cache.begin_snapshot();
        for round in 0..MAX_MOVES {
            let is_first = round == 0;
            // What a move has uncovered is new, and has not moved in some other way.
            let uncovered = self.sources.iter().copied().fold(Rect::EMPTY, Rect::union);
            let consider = |tile, bounds| (search_video || !motion.is_video(tile, now)) && !uncovered.contains(bounds);
            let pictures = Pictures {
                screen: input.screen,
                reference: input.reference.view(),
                changes: input.changes,
                cache: Some(&self.cache),
            };
            // Smooth parts of a video, such as a sky, match themselves at many shifts.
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
            self.changing_video.clear();
            if attempt.is_none() {
                let sampled = input.changes.tiles().iter().map(|&(tile, _)| tile);
                self.changing_video
                    .extend(sampled.filter(|&tile| motion.was_all_video(tile, input.changes.damage_of(tile), now)));
            }
            let attempt = attempt.unwrap_or_default();
            input.changes.reset(!is_first);
            for &tile in &self.changing_video {
                input.changes.assume_changed(tile);
            }
            let save = |tile, lost: &TileMask, reference: &mut Reference| {
                if is_first
                    && !motion.is_hot(tile, now)
                    && !motion.is_video(tile, now)
                    && self.cache.needs_save(reference.view(), tile, lost)
                {
                    self.cache.save(tile, reference, &mut self.scanner, &mut builder.script);
                }
            };
            self.diff_pass.run(attempt, input.screen, input.changes, input.reference, save);

            let shift = attempt.shift;
            let targets = &self.diff_pass.targets;
            if targets.is_empty() {
                return;
            }
            builder.script.byte(op::MOVE).sint(shift.dx.into()).sint(shift.dy.into()).rects(targets);
            builder.summary.moved += targets.iter().map(|target| target.area()).sum::<usize>();
            self.moved_diagonally |= shift.dx != 0 && shift.dy != 0;
            self.sources.extend(targets.iter().map(|&target| shift.source(target)));
        }
    }
}
