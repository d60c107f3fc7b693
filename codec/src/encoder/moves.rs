//! Finds scrolls, pans and drags from pixels alone.

use framewire_sys::{HASH_WINDOW, Simd};

use super::{
    anchors::{Anchor, AnchorScanner, VoteCounter, bucket, push_joined},
    cache::Cache,
    changes::ChangeMap,
    diff_pass::Move,
    tile_mask::{TileMask, diff_bits},
};
use crate::{
    geometry::{Grid, Rect, Shift, TILE},
    picture::View,
};

/// Smaller changes are as cheap to send as to search.
const MIN_AREA: usize = 4096;
/// The target number of probes, which may be exceeded.
const MAX_PROBES: usize = 48;
const MAX_CANDIDATES: usize = 4;
/// How many pixels of each picture are scanned before rows start to be skipped.
const MAX_SCANNED_PIXELS: usize = 1 << 16;
const TABLE_LENGTH: usize = 1 << 13;

/// The two pictures, what differs between them, and what else the viewer has.
#[derive(Clone, Copy)]
pub(super) struct Pictures<'a> {
    pub(super) screen: View<'a>,
    pub(super) reference: View<'a>,
    pub(super) changes: &'a ChangeMap,
    pub(super) cache: Option<&'a Cache>,
}

pub(super) struct MoveDetector {
    simd: Simd,
    grid: Grid,
    /// The latest shifts. Motion tends to continue, so these are tried before any search.
    recent: [Shift; 2],
    areas: Vec<Rect>,
    /// Short, non-flat runs of changed pixels, on which a shift is scored.
    probes: Vec<Rect>,
    table: Vec<Anchor>,
    vote_counter: VoteCounter<Shift>,
}

impl MoveDetector {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        Self {
            simd,
            grid,
            recent: Default::default(),
            areas: Vec::with_capacity(grid.count()),
            probes: Vec::with_capacity(2 * MAX_PROBES),
            table: vec![Anchor::default(); TABLE_LENGTH],
            vote_counter: VoteCounter::new(),
        }
    }

    /// Finds the shift that best explains the changed tiles that `consider` admits. Up to `uncompared_rows` rows beside
    /// each change have not been compared yet. The shift must explain at least one probe in `leniency`.
    pub(super) fn find(
        &mut self,
        pictures: Pictures<'_>,
        scanner: &mut AnchorScanner,
        uncompared_rows: u32,
        leniency: usize,
        consider: impl Fn(usize, Rect) -> bool,
    ) -> Option<Move> {
        let bounds = self.prepare_search(pictures, uncompared_rows, consider)?;
        let recent = self.recent.map(|shift| (self.score(pictures, shift), shift));
        let mut best = recent[0].max(recent[1]);
        let explains_most = |count: usize| count * 3 >= self.probes.len() * 2;
        // A window that is brought back comes from the cache, and needs no search.
        let returned = self
            .probes
            .iter()
            .filter(|&&probe| pictures.cache.is_some_and(|cache| cache.has_in_place(pictures.screen, probe)));
        if !explains_most(best.0) && !explains_most(returned.count()) {
            for shift in self.search(pictures, scanner) {
                best = best.max((self.score(pictures, shift), shift));
            }
        }
        let (score, shift) = best;
        // Repeated words match at some shift on any page of text.
        if score < 2 || score * leniency < self.probes.len() {
            return None;
        }
        if shift != self.recent[0] {
            self.recent = [shift, self.recent[0]];
        }
        Some(Move { shift, clip: bounds.intersection(shift.target(bounds)) })
    }

    /// Lists where to search, picks the probes, and returns the bounds of all changes.
    fn prepare_search(
        &mut self,
        pictures: Pictures<'_>,
        uncompared_rows: u32,
        consider: impl Fn(usize, Rect) -> bool,
    ) -> Option<Rect> {
        let changes = pictures.changes;
        let considered = || changes.tiles().iter().filter(|&&(tile, rect)| consider(tile, rect));
        self.areas.clear();
        for &(tile, rect) in considered() {
            push_joined(
                &mut self.areas,
                if uncompared_rows == 0 {
                    rect
                } else {
                    rect.grown(uncompared_rows).intersection(changes.damage_of(tile))
                },
            );
        }
        self.probes.clear();
        for &(tile, rect) in considered().step_by((considered().count() / MAX_PROBES) | 1) {
            self.probes.extend(self.probe(pictures.screen, &changes.mask(rect), tile));
        }
        let bounds = changes.tiles().iter().fold(Rect::EMPTY, |bounds, &(_, rect)| bounds.union(rect));
        let bounds = if uncompared_rows == 0 {
            bounds
        } else {
            bounds.grown(2 * uncompared_rows).intersection(changes.damaged())
        };
        let area: usize = self.areas.iter().map(|area| area.area()).sum();
        (area >= MIN_AREA && self.probes.len() >= 2).then_some(bounds)
    }

    fn probe(&self, screen: View<'_>, changed: &TileMask, tile: usize) -> Option<Rect> {
        // Starting at another row in each tile keeps the probes from all lying on one edge.
        let rows = changed.used_rows();
        let start = (tile * 23 % TILE as usize) as u32;
        let rows = rows.clone().filter(|&(y, _)| y >= start).chain(rows).take(8);
        let mut runs = rows.map(|(y, bits)| {
            let run = Rect::new(changed.area.x + bits.trailing_zeros(), changed.area.y + y, HASH_WINDOW as u32, 1);
            run.intersection(screen.size().rect())
        });
        runs.find(|&run| screen.crop(run).flat_colour(self.simd).is_none())
    }

    /// How many probes a shift explains.
    fn score(&self, pictures: Pictures<'_>, shift: Shift) -> usize {
        let explains = |&&probe: &&Rect| {
            let source = shift.source(probe).intersection(self.grid.size.rect());
            source.size() == probe.size()
                && diff_bits(self.simd, pictures.screen.crop(probe).row(0), pictures.reference.crop(source).row(0)) == 0
        };
        self.probes.iter().filter(explains).count()
    }

    fn search(&mut self, pictures: Pictures<'_>, scanner: &mut AnchorScanner) -> [Shift; MAX_CANDIDATES] {
        let Pictures { screen, reference, .. } = pictures;
        let height = self.areas.iter().fold(Rect::EMPTY, |bounds, &area| bounds.union(area)).height;
        let area: usize = self.areas.iter().map(|area| area.area()).sum();
        // A row is sampled in both pictures with probability 1 / step², and about 16 such rows are needed.
        let step = (height / 16).isqrt().min((area / MAX_SCANNED_PIXELS) as u32).max(1);
        self.table.fill(Anchor::default());
        for &area in &self.areas {
            scanner.scan(screen, area, (step, 1), |new| self.table[bucket(new.hash, TABLE_LENGTH)] = new);
        }
        for &area in &self.areas {
            scanner.scan(reference, area, (step, 2), |old| {
                let new = self.table[bucket(old.hash, TABLE_LENGTH)];
                if new.hash == old.hash && (new.x, new.y) != (old.x, old.y) {
                    self.vote_counter.vote(Shift::between((old.x, old.y), (new.x, new.y)));
                }
            });
        }
        let ranking = self.vote_counter.ranking(Shift::eq);
        std::array::from_fn(|rank| ranking.get(rank).map_or_else(Shift::default, |&(_, shift)| shift))
    }
}
