//! Keeps a smaller copy of the screen for a preset, in such a way that a scroll is still a move there.
//!
//! A scroll of 20 pixels is one of 13⅓ at two thirds of the size, which matches nothing. So the shrinker finds the move
//! at full size, and then slides its own sampling grid by the third of a pixel. Its arithmetic is in whole numbers, so
//! what moved comes out bit for bit the same, 13 pixels along, and nothing is ever more than half a pixel out of place.
//! What has not moved stays on the grid's first place, so that a wallpaper uncovered by a drag is still found in the cache.

use framewire_sys::Simd;

use super::{
    anchors::Scanner,
    changes::{Changes, SAMPLE_STEP},
    moves::{Moves, Pictures},
    reference::{Likeness, Reference},
    sweep::Sweep,
};
use crate::{
    Error, format,
    geometry::{Grid, Rect, Shift, Size},
    picture::{Picture, View},
};

/// Red and blue, or green alone, each with room to be weighted.
const EVERY_OTHER: u32 = 0x00FF_00FF;
const WHOLE: u32 = 256;

/// One direction. Places are counted in units of which a large pixel has `small` and a small pixel has `large`.
struct Axis {
    large: i64,
    small: i64,
    phase: i64,
    /// The most large pixels under a small one.
    taps: usize,
    /// For each small pixel, the first large one under it, and the share of each from there on.
    firsts: Vec<usize>,
    weights: Vec<u32>,
}

impl Axis {
    fn new(large: u32, small: u32) -> Self {
        let taps = (large.div_ceil(small) + 1).min(large) as usize;
        let mut axis =
            Self { large: large.into(), small: small.into(), phase: 0, taps, firsts: Vec::new(), weights: Vec::new() };
        axis.weigh();
        axis
    }

    /// Follows a move of something that was drawn on this axis, or else on the one that never slides.
    fn follow(&mut self, shift: i32, was_sliding: bool) {
        let from = if was_sliding { self.phase } else { 0 };
        let phase = (from + i64::from(shift) * self.small + self.large / 2).rem_euclid(self.large) - self.large / 2;
        if std::mem::replace(&mut self.phase, phase) != phase {
            self.weigh();
        }
    }

    fn weigh(&mut self) {
        self.firsts.clear();
        self.weights.clear();
        for pixel in 0..self.small {
            let start = (pixel * self.large + self.phase).clamp(0, (self.small - 1) * self.large);
            let first = (start / self.small).min(self.large - self.taps as i64);
            let share_before =
                |edge: i64| ((edge * self.small - start).clamp(0, self.large) * i64::from(WHOLE) / self.large) as u32;
            self.firsts.push(first as usize);
            self.weights.extend((first..).take(self.taps).map(|at| share_before(at + 1) - share_before(at)));
        }
    }

    /// The small pixels that large ones from `from` up to `to` may lie under, at any phase.
    fn span(&self, from: u32, to: u32) -> (u32, u32) {
        let (from, to) = (i64::from(from) * self.small - self.large / 2, i64::from(to) * self.small + self.large / 2);
        ((from.max(0) / self.large) as u32, (to / self.large + 1).min(self.small) as u32)
    }

    /// The small pixels that lie wholly over large ones from `from` up to `to`, at this phase.
    fn inner_span(&self, from: u32, to: u32) -> (u32, u32) {
        let edge = |at: u32, up: i64| {
            (i64::from(at) * self.small - self.phase + up).div_euclid(self.large).clamp(0, self.small) as u32
        };
        (edge(from, self.large - 1), edge(to, 0))
    }

    fn under(&self, pixel: u32) -> (usize, &[u32]) {
        (self.firsts[pixel as usize], &self.weights[pixel as usize * self.taps..][..self.taps])
    }
}

pub struct Shrinker {
    simd: Simd,
    changes: Changes,
    reference: Reference,
    scanner: Scanner,
    moves: Moves,
    sweep: Sweep,
    fixed_axes: [Axis; 2],
    sliding_axes: [Axis; 2],
    /// The part of the screen that is drawn on the sliding axes.
    sliding: Rect,
    /// What else changed with the last move. If it moves next, this is a scroll and not a drag.
    uncovered: Vec<Rect>,
    picture: Picture,
    is_blank: bool,
    /// One small row, still at full width: red and blue, and green.
    sums: [Vec<u32>; 2],
}

impl Shrinker {
    /// `None` if a screen of this size is no wider than `widest`, or that is 0.
    pub fn new(size: Size, widest: u32) -> Result<Option<Self>, Error> {
        format::check_size(size)?;
        if widest == 0 || size.width <= widest {
            return Ok(None);
        }
        let small = Size::new(widest, ((size.height * widest + size.width / 2) / size.width).max(1));
        let (simd, grid) = (Simd::best(), Grid::new(size));
        let axes = || [Axis::new(size.width, small.width), Axis::new(size.height, small.height)];
        Ok(Some(Self {
            simd,
            changes: Changes::new(grid),
            reference: Reference::new(simd, grid),
            scanner: Scanner::new(simd, size.width),
            moves: Moves::new(simd, grid),
            sweep: Sweep::new(simd, grid),
            fixed_axes: axes(),
            sliding_axes: axes(),
            sliding: Rect::EMPTY,
            uncovered: Vec::with_capacity(grid.count()),
            picture: Picture::new(small),
            is_blank: true,
            sums: [(); 2].map(|()| vec![0; size.width as usize]),
        }))
    }

    pub fn picture(&self) -> View<'_> {
        self.picture.view()
    }

    /// Notes that `rect` of the screen may have changed.
    pub fn damage(&mut self, rect: Rect) {
        self.changes.damage(rect);
    }

    pub fn has_damage(&self) -> bool {
        self.is_blank || !self.changes.damaged().is_empty()
    }

    /// Brings the picture up to date, and tells `on_damage` where.
    pub fn shrink(&mut self, screen: View<'_>, mut on_damage: impl FnMut(Rect)) {
        if std::mem::take(&mut self.is_blank) {
            self.reference.draw(screen, screen.size().rect(), Likeness::Final);
            on_damage(self.draw(screen, screen.size().rect(), false));
        }
        self.changes.reset(false);
        let attempt = self.changes.sample(self.simd, screen, self.reference.view()).then(|| {
            let pictures = Pictures { screen, reference: self.reference.view(), changes: &self.changes, cache: None };
            self.moves.find(pictures, &mut self.scanner, SAMPLE_STEP, 4, |_, _| true)
        });
        let attempt = attempt.flatten().unwrap_or_default();
        self.changes.reset(false);
        self.sweep.run(attempt, screen, &mut self.changes, &mut self.reference, |_, _, _| {});

        let moved = self.sweep.targets.iter().copied().fold(Rect::EMPTY, Rect::union);
        if !moved.is_empty() {
            self.slide(attempt.shift, moved);
        }
        for index in 0..self.changes.tiles().len() {
            let rect = self.changes.tiles()[index].1;
            self.reference.draw(screen, rect, Likeness::Final);
            if !moved.contains(rect) {
                on_damage(self.draw(screen, rect, self.sliding.contains(rect)));
            }
        }
        if moved.is_empty() {
            return;
        }
        if self.sliding == moved {
            self.draw_dragged(screen, moved, on_damage);
        } else {
            on_damage(self.draw(screen, moved, true));
        }
    }

    fn slide(&mut self, shift: Shift, moved: Rect) {
        let source = shift.source(moved);
        let was_sliding = self.sliding.intersection(source).area() * 2 > source.area();
        self.sliding_axes[0].follow(shift.dx, was_sliding);
        self.sliding_axes[1].follow(shift.dy, was_sliding);

        let area = |within: Rect| self.uncovered.iter().map(|rect| rect.intersection(within).area()).sum::<usize>();
        let is_drag = was_sliding && area(source) * 2 < area(self.reference.view().size().rect());
        self.uncovered.clear();
        self.uncovered.extend(self.changes.tiles().iter().map(|&(_, rect)| rect).filter(|&rect| !moved.contains(rect)));
        self.sliding = if is_drag { moved } else { self.uncovered.iter().copied().fold(moved, Rect::union) };
    }

    /// Only what is wholly the window's slides, so that the pixels around it stay as the viewer has them.
    fn draw_dragged(&mut self, screen: View<'_>, rect: Rect, mut on_damage: impl FnMut(Rect)) {
        let (row, column) = (Rect { height: 1, ..rect }, Rect { width: 1, ..rect });
        for edge in [row, column, Rect { y: rect.bottom() - 1, ..row }, Rect { x: rect.right() - 1, ..column }] {
            on_damage(self.draw(screen, edge, false));
        }
        let [across, down] = &self.sliding_axes;
        let ((left, right), (top, bottom)) =
            (across.inner_span(rect.x, rect.right()), down.inner_span(rect.y, rect.bottom()));
        if left < right && top < bottom {
            on_damage(self.average(screen, Rect::between(left, top, right, bottom), true));
        }
    }

    /// Averages `rect` of the screen into the picture, and returns where that is there.
    fn draw(&mut self, screen: View<'_>, rect: Rect, is_sliding: bool) -> Rect {
        let [across, down] = &self.fixed_axes;
        let ((left, right), (top, bottom)) = (across.span(rect.x, rect.right()), down.span(rect.y, rect.bottom()));
        self.average(screen, Rect::between(left, top, right, bottom), is_sliding)
    }

    /// Works out `target` of the picture, and returns it.
    fn average(&mut self, screen: View<'_>, target: Rect, is_sliding: bool) -> Rect {
        let [across, down] = if is_sliding { &self.sliding_axes } else { &self.fixed_axes };
        let ([sides, greens], Rect { x: left, y: top, .. }) = (&mut self.sums, target);
        let columns = across.under(left).0..across.under(target.right() - 1).0 + across.taps;
        let settled = |sum: u32| (sum + 0x0080_0080) >> 8 & EVERY_OTHER;
        for (row, y) in self.picture.rows_mut(target).zip(top..) {
            let (first, weights) = down.under(y);
            sides[columns.clone()].fill(0);
            greens[columns.clone()].fill(0);
            for (&weight, y) in weights.iter().zip(first as u32..).filter(|&(&weight, _)| weight > 0) {
                let sums = sides[columns.clone()].iter_mut().zip(&mut greens[columns.clone()]);
                for ((side, green), pixel) in sums.zip(&screen.row(y)[columns.clone()]) {
                    (*side, *green) = (*side + (pixel & EVERY_OTHER) * weight, *green + (pixel >> 8 & 0xFF) * weight);
                }
            }
            for (pixel, x) in row.iter_mut().zip(left..) {
                let (first, weights) = across.under(x);
                let mix = |sums: &[u32]| {
                    settled(weights.iter().zip(&sums[first..]).map(|(weight, &sum)| settled(sum) * weight).sum())
                };
                *pixel = mix(sides) | mix(greens) << 8;
            }
        }
        target
    }
}
