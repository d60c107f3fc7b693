//! Finds scrolls, pans and drags from pixels alone.

use framewire_sys::{HASH_WINDOW, Simd};

use super::{
    anchors::{Anchor, Ballot, Scanner, bucket, push_joined},
    block::{Block, differing},
    changes::Changes,
};
use crate::{
    format::MOST_MOVED_RECTS,
    geometry::{Grid, Rect, Shift, TILE},
    picture::View,
};

/// Less than this is as cheap to send as to look for.
const LEAST_AREA: usize = 4096;
/// Changed pixels that a rectangle must cover to be worth its bytes.
const LEAST_GAIN: u32 = 32;
const MOST_PROBES: usize = 48;
const CANDIDATES: usize = 4;
const TABLE: usize = 1 << 13;

/// The two pictures, and what differs between them.
#[derive(Clone, Copy)]
pub(super) struct Pictures<'a> {
    pub(super) screen: View<'a>,
    pub(super) reference: View<'a>,
    pub(super) changes: &'a Changes,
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
    band: Vec<Piece>,
    pieces: Vec<Piece>,
    /// What the shift last found fills, sorted by `x`.
    pub(super) targets: Vec<Rect>,
}

#[derive(Clone, Copy)]
struct Piece {
    rect: Rect,
    /// It covers a changed pixel. Pieces that do not are kept only to join their neighbours into one rectangle.
    useful: bool,
}

impl Moves {
    pub(super) fn new(simd: Simd, grid: Grid) -> Self {
        Self {
            simd,
            grid,
            recent: Default::default(),
            areas: Vec::new(),
            probes: Vec::new(),
            table: vec![Anchor::default(); TABLE],
            ballot: Ballot::new(),
            band: Vec::new(),
            pieces: Vec::new(),
            targets: Vec::new(),
        }
    }

    /// Finds the shift that explains the most of the changed tiles that `consider` admits, and sets `targets`.
    pub(super) fn find(
        &mut self,
        pictures: Pictures<'_>,
        scanner: &mut Scanner,
        consider: impl Fn(usize) -> bool,
    ) -> Option<Shift> {
        self.targets.clear();
        let bounds = self.survey(pictures, consider)?;
        let recent = self.recent.map(|shift| (self.score(pictures, shift), shift));
        let mut best = recent[0].max(recent[1]);
        if best.0 * 3 < self.probes.len() * 2 {
            for shift in self.search(pictures, scanner) {
                best = best.max((self.score(pictures, shift), shift));
            }
        }
        let (score, shift) = best;
        // Repeated words match at some shift on any page of text.
        if score < 2 || score * 8 < self.probes.len() {
            return None;
        }
        self.cover(pictures, shift, bounds.intersection(shift.target(bounds)));
        if shift != self.recent[0] {
            self.recent = [shift, self.recent[0]];
        }
        (!self.targets.is_empty()).then_some(shift)
    }

    /// Lists where to search, picks the probes, and returns the bounds of all changes.
    fn survey(&mut self, pictures: Pictures<'_>, consider: impl Fn(usize) -> bool) -> Option<Rect> {
        self.areas.clear();
        self.probes.clear();
        let mut bounds = Rect::EMPTY;
        for &tile in pictures.changes.tiles() {
            let block = pictures.changes.of_tile(tile);
            let rect = block.bounds();
            bounds = bounds.union(rect);
            if consider(tile) && !rect.is_empty() {
                push_joined(&mut self.areas, rect);
                self.probes.extend(self.probe(pictures.screen, &block, tile));
            }
        }
        let (count, mut index) = (self.probes.len(), 0);
        self.probes.retain(|_| {
            index += MOST_PROBES;
            index / count != (index - MOST_PROBES) / count
        });
        let area: usize = self.areas.iter().map(|area| area.area()).sum();
        (area >= LEAST_AREA && self.probes.len() >= 2).then_some(bounds)
    }

    fn probe(&self, screen: View<'_>, changed: &Block, tile: usize) -> Option<Rect> {
        // Starting at another row in each tile keeps the probes from all lying on one edge.
        let rows = changed.used_rows();
        let start = (tile * 23 % TILE as usize) as u32;
        let rows = rows.clone().filter(|&(y, _)| y >= start).chain(rows).step_by(5).take(4);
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
        let Pictures { screen, reference, changes } = pictures;
        // With every nth old row and every (n + 1)th new one, some rows meet at any vertical shift.
        let height = self.areas.iter().fold(Rect::EMPTY, |bounds, &area| bounds.union(area)).height;
        let step = (height / 16).isqrt().max(1);
        self.table.fill(Anchor::default());
        scanner.scan_changed(screen, changes, &self.areas, step + 1, |new| self.table[bucket(new.hash, TABLE)] = new);
        scanner.scan_changed(reference, changes, &self.areas, step, |old| {
            let new = self.table[bucket(old.hash, TABLE)];
            if new.hash == old.hash {
                self.ballot.vote(Shift::between((old.x, old.y), (new.x, new.y)));
            }
        });
        let ranking = self.ballot.ranking(Shift::eq);
        std::array::from_fn(|place| ranking.get(place).map_or_else(Shift::default, |&(_, shift)| shift))
    }

    /// Compares all of `clip` with its source, and gathers what matches into few rectangles.
    fn cover(&mut self, pictures: Pictures<'_>, shift: Shift, clip: Rect) {
        self.pieces.clear();
        for tile in self.grid.under(clip) {
            let area = self.grid.rect(tile).intersection(clip);
            let (new, old) = (pictures.screen.crop(area), pictures.reference.crop(shift.source(area)));
            let mut changed = pictures.changes.block(area);
            let mut matching = Block::matching(self.simd, area, new, old);
            if matching.is_full() {
                self.join_across(Piece { rect: area, useful: !changed.is_empty() });
            } else if !changed.is_empty() {
                // Three, for the sides of something that stays still in front of what moves.
                for _ in 0..3 {
                    let rect = matching.take_largest();
                    if changed.take(rect) >= LEAST_GAIN {
                        self.join_across(Piece { rect, useful: true });
                    }
                }
            }
            if area.right() == clip.right() {
                self.join_down();
            }
        }
        self.targets.extend(self.pieces.iter().filter(|piece| piece.useful).map(|piece| piece.rect));
        if self.targets.len() > MOST_MOVED_RECTS {
            self.targets.sort_unstable_by_key(|rect| std::cmp::Reverse(rect.area()));
            self.targets.truncate(MOST_MOVED_RECTS);
        }
        self.targets.sort_unstable_by_key(|rect| (rect.x, rect.y));
    }

    fn join_across(&mut self, piece: Piece) {
        let Rect { x, y, height, .. } = piece.rect;
        join(&mut self.band, piece, |left| (left.right(), left.y, left.height) == (x, y, height));
    }

    fn join_down(&mut self) {
        for piece in self.band.drain(..) {
            let Rect { x, y, width, .. } = piece.rect;
            join(&mut self.pieces, piece, |above| (above.x, above.bottom(), above.width) == (x, y, width));
        }
    }
}

fn join(pieces: &mut Vec<Piece>, piece: Piece, abuts: impl Fn(Rect) -> bool) {
    match pieces.iter_mut().rev().take(64).find(|other| abuts(other.rect)) {
        Some(other) => *other = Piece { rect: other.rect.union(piece.rect), useful: other.useful || piece.useful },
        None => pieces.push(piece),
    }
}
