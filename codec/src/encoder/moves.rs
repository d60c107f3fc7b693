//! Finds scrolls, pans and drags from pixels alone.

use framewire_sys::{HASH_WINDOW, Simd};

use super::{
    anchors::{Anchor, Ballot, Scanner, bucket, push_joined},
    block::{Block, differing},
    cache::Cache,
    changes::Changes,
    sweep::Move,
};
use crate::{
    geometry::{Grid, Rect, Shift, TILE},
    picture::View,
};

/// Less than this is as cheap to send as to look for.
const LEAST_AREA: usize = 4096;
/// Roughly.
const MOST_PROBES: usize = 48;
const CANDIDATES: usize = 4;
/// Of each picture, before rows are skipped.
const SCANNED_PIXELS: usize = 1 << 16;
const TABLE: usize = 1 << 13;

/// The two pictures, what differs between them, and what else the viewer has.
#[derive(Clone, Copy)]
pub(super) struct Pictures<'a> {
    pub(super) screen: View<'a>,
    pub(super) reference: View<'a>,
    pub(super) changes: &'a Changes,
    pub(super) cache: Option<&'a Cache>,
}

pub(super) struct Moves {
    simd: Simd,
    grid: Grid,
    /// The latest shifts. Motion tends to go on, so they are tried before any search.
    recent: [Shift; 2],
    areas: Vec<Rect>,
    /// Short runs of changed pixels with some detail, which a shift is judged by.
    probes: Vec<Rect>,
    table: Vec<Anchor>,
    ballot: Ballot<Shift>,
}

impl Moves {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        Self {
            simd,
            grid,
            recent: Default::default(),
            areas: Vec::with_capacity(grid.count()),
            probes: Vec::with_capacity(2 * MOST_PROBES),
            table: vec![Anchor::default(); TABLE],
            ballot: Ballot::new(),
        }
    }

    /// Finds the shift that explains the most of the changed tiles that `consider` admits. Up to `unread` rows beside
    /// each change have not been compared yet. It must explain one probe in `leniency`.
    pub(super) fn find(
        &mut self,
        pictures: Pictures<'_>,
        scanner: &mut Scanner,
        unread: u32,
        leniency: usize,
        consider: impl Fn(usize, Rect) -> bool,
    ) -> Option<Move> {
        let bounds = self.survey(pictures, unread, consider)?;
        let recent = self.recent.map(|shift| (self.score(pictures, shift), shift));
        let mut best = recent[0].max(recent[1]);
        let explains_most = |count: usize| count * 3 >= self.probes.len() * 2;
        // A window brought back has not moved.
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
    fn survey(&mut self, pictures: Pictures<'_>, unread: u32, consider: impl Fn(usize, Rect) -> bool) -> Option<Rect> {
        let changes = pictures.changes;
        let considered = || changes.tiles().iter().filter(|&&(tile, rect)| consider(tile, rect));
        self.areas.clear();
        for &(tile, rect) in considered() {
            push_joined(
                &mut self.areas,
                if unread == 0 { rect } else { rect.grown(unread).intersection(changes.damage_of(tile)) },
            );
        }
        self.probes.clear();
        for &(tile, rect) in considered().step_by((considered().count() / MOST_PROBES) | 1) {
            self.probes.extend(self.probe(pictures.screen, &changes.block(rect), tile));
        }
        let bounds = changes.tiles().iter().fold(Rect::EMPTY, |bounds, &(_, rect)| bounds.union(rect));
        let bounds = if unread == 0 { bounds } else { bounds.grown(2 * unread).intersection(changes.damaged()) };
        let area: usize = self.areas.iter().map(|area| area.area()).sum();
        (area >= LEAST_AREA && self.probes.len() >= 2).then_some(bounds)
    }

    fn probe(&self, screen: View<'_>, changed: &Block, tile: usize) -> Option<Rect> {
        // Starting at another row in each tile keeps the probes from all lying on one edge.
        let rows = changed.used_rows();
        let start = (tile * 23 % TILE as usize) as u32;
        let rows = rows.clone().filter(|&(y, _)| y >= start).chain(rows).take(8);
        let runs = rows.map(|(y, bits)| {
            let run = Rect::new(changed.area.x + bits.trailing_zeros(), changed.area.y + y, HASH_WINDOW as u32, 1);
            run.intersection(screen.size().rect())
        });
        runs.into_iter().find(|&run| screen.crop(run).flat_colour(self.simd).is_none())
    }

    /// How many probes a shift explains.
    fn score(&self, pictures: Pictures<'_>, shift: Shift) -> usize {
        let explains = |&&probe: &&Rect| {
            let source = shift.source(probe).intersection(self.grid.size.rect());
            source.size() == probe.size()
                && differing(self.simd, pictures.screen.crop(probe).row(0), pictures.reference.crop(source).row(0)) == 0
        };
        self.probes.iter().filter(explains).count()
    }

    fn search(&mut self, pictures: Pictures<'_>, scanner: &mut Scanner) -> [Shift; CANDIDATES] {
        let Pictures { screen, reference, .. } = pictures;
        let height = self.areas.iter().fold(Rect::EMPTY, |bounds, &area| bounds.union(area)).height;
        let area: usize = self.areas.iter().map(|area| area.area()).sum();
        // Rows meet in one case of the step squared, and some 16 must.
        let step = (height / 16).isqrt().min((area / SCANNED_PIXELS) as u32).max(1);
        self.table.fill(Anchor::default());
        for &area in &self.areas {
            scanner.scan(screen, area, (step, 1), |new| self.table[bucket(new.hash, TABLE)] = new);
        }
        for &area in &self.areas {
            scanner.scan(reference, area, (step, 2), |old| {
                let new = self.table[bucket(old.hash, TABLE)];
                if new.hash == old.hash && (new.x, new.y) != (old.x, old.y) {
                    self.ballot.vote(Shift::between((old.x, old.y), (new.x, new.y)));
                }
            });
        }
        let ranking = self.ballot.ranking(Shift::eq);
        std::array::from_fn(|place| ranking.get(place).map_or_else(Shift::default, |&(_, shift)| shift))
    }
}
