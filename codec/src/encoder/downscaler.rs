//! Keeps a downscaled copy of the screen for a preset, in such a way that a scroll is still a move in the copy.
//!
//! A scroll of 20 pixels is 13⅓ pixels at two thirds of the size, which matches nothing. So the move is found at full
//! size, and the sampling grid slides by the third of a pixel. The arithmetic is in integers, so the moved pixels come
//! out bit for bit the same, 13 pixels along, and nothing is ever more than half a pixel out of place. Content that has
//! not moved stays on the original grid, so that a wallpaper uncovered by a drag is still found in the cache.

use framewire_sys::Simd;

use super::{
    anchors::AnchorScanner,
    changes::{ChangeMap, SAMPLE_STEP},
    diff_pass::{DiffPass, Move},
    moves::{MoveDetector, Pictures},
    reference::{Fidelity, Reference},
};
use crate::{
    error::Error,
    format,
    geometry::{Grid, Rect, Shift, Size},
    picture::{Picture, View},
};

/// Selects red and blue, or green alone, with a spare byte above each channel for weighting.
const CHANNEL_MASK: u32 = 0x00FF_00FF;
/// The sum of a small pixel's weights.
const TOTAL_WEIGHT: u32 = 256;

/// The filter along one axis. Positions are in units such that a large pixel spans `small` and a small pixel `large`.
struct Axis {
    large: i64,
    small: i64,
    phase: i64,
    /// The maximum number of large pixels under a small pixel.
    taps: usize,
    /// For each small pixel, the first large pixel under it, and the weights of `taps` pixels from there.
    firsts: Vec<usize>,
    weights: Vec<u32>,
}

impl Axis {
    fn new(large: u32, small: u32) -> Self {
        let taps = (large.div_ceil(small) + 1).min(large) as usize;
        let mut axis =
            Self { large: large.into(), small: small.into(), phase: 0, taps, firsts: Vec::new(), weights: Vec::new() };
        axis.compute_weights();
        axis
    }

    /// Adjusts the phase for a move of content that was drawn on this axis if `was_sliding`, and else on the fixed
    /// axis.
    fn follow(&mut self, shift: i32, was_sliding: bool) {
        let from = if was_sliding { self.phase } else { 0 };
        let phase = (from + i64::from(shift) * self.small + self.large / 2).rem_euclid(self.large) - self.large / 2;
        if self.phase != phase {
            self.phase = phase;
            self.compute_weights();
        }
    }

    fn compute_weights(&mut self) {
        self.firsts.clear();
        self.weights.clear();
        for pixel in 0..self.small {
            let start = (pixel * self.large + self.phase).clamp(0, (self.small - 1) * self.large);
            let first = (start / self.small).min(self.large - self.taps as i64);
            let share_before = |edge: i64| {
                ((edge * self.small - start).clamp(0, self.large) * i64::from(TOTAL_WEIGHT) / self.large) as u32
            };
            self.firsts.push(first as usize);
            self.weights.extend((first..).take(self.taps).map(|at| share_before(at + 1) - share_before(at)));
        }
    }

    /// The small pixels that the large pixels `from..to` may contribute to, at any phase.
    fn span(&self, from: u32, to: u32) -> (u32, u32) {
        let from = i64::from(from) * self.small - self.large / 2;
        let to = i64::from(to) * self.small + self.large / 2;
        ((from.max(0) / self.large) as u32, (to / self.large + 1).min(self.small) as u32)
    }

    /// The small pixels that lie wholly within the large pixels `from..to`, at the current phase.
    fn inner_span(&self, from: u32, to: u32) -> (u32, u32) {
        (self.pixel_at(from, self.large - 1), self.pixel_at(to, 0))
    }

    /// The small pixels that overlap the large pixels `from..to`, at the current phase.
    fn outer_span(&self, from: u32, to: u32) -> (u32, u32) {
        (self.pixel_at(from, 0), self.pixel_at(to, self.large - 1))
    }

    fn pixel_at(&self, large_pixel: u32, offset: i64) -> u32 {
        (i64::from(large_pixel) * self.small - self.phase + offset).div_euclid(self.large).clamp(0, self.small) as u32
    }

    fn under(&self, pixel: u32) -> (usize, &[u32]) {
        (self.firsts[pixel as usize], &self.weights[pixel as usize * self.taps..][..self.taps])
    }
}

/// Maps a rectangle of the screen to the picture, with one of [`Axis`]'s spans.
fn scale([horizontal, vertical]: &[Axis; 2], rect: Rect, span: fn(&Axis, u32, u32) -> (u32, u32)) -> Rect {
    let (left, right) = span(horizontal, rect.x, rect.right());
    let (top, bottom) = span(vertical, rect.y, rect.bottom());
    Rect::between(left, top, right, bottom)
}

/// A dragged window, in the picture. The pixels between `inner` and `outer` blend its edge with what lies behind it, so they
/// are new at every position. They are left as they were until the drag pauses.
#[derive(Clone, Copy, Default)]
struct DraggedWindow {
    inner: Rect,
    outer: Rect,
    /// All that the window may have contributed to, at an earlier phase.
    reach: Rect,
}

impl DraggedWindow {
    fn edges(self) -> impl Iterator<Item = Rect> {
        self.reach.around(self.inner)
    }
}

pub struct Downscaler {
    simd: Simd,
    changes: ChangeMap,
    reference: Reference,
    scanner: AnchorScanner,
    moves: MoveDetector,
    diff_pass: DiffPass,
    fixed_axes: [Axis; 2],
    sliding_axes: [Axis; 2],
    /// The part of the screen that is drawn on the sliding axes.
    sliding: Rect,
    /// The other areas that changed with the last move. If those move next, the motion is a scroll and not a drag.
    uncovered: Vec<Rect>,
    /// Empty unless the last change was a drag.
    dragged: DraggedWindow,
    picture: Picture,
    is_blank: bool,
    /// One vertically averaged row, still at full width: the sums of red and blue, and the sums of green.
    sums: [Vec<u32>; 2],
}

impl Downscaler {
    /// `None` if no scaling is needed: `max_width` is 0, or the screen is no wider than `max_width`.
    pub fn new(size: Size, max_width: u32) -> Result<Option<Self>, Error> {
        format::check_size(size)?;
        if max_width == 0 || size.width <= max_width {
            return Ok(None);
        }
        let small = Size::new(max_width, ((size.height * max_width + size.width / 2) / size.width).max(1));
        let simd = Simd::best();
        let grid = Grid::new(size);
        let axes = || [Axis::new(size.width, small.width), Axis::new(size.height, small.height)];
        Ok(Some(Self {
            simd,
            changes: ChangeMap::new(grid),
            reference: Reference::new(simd, grid),
            scanner: AnchorScanner::new(simd, size.width),
            moves: MoveDetector::new(simd, grid),
            diff_pass: DiffPass::new(simd, grid),
            fixed_axes: axes(),
            sliding_axes: axes(),
            sliding: Rect::EMPTY,
            uncovered: Vec::with_capacity(grid.count()),
            dragged: DraggedWindow::default(),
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

    /// Whether the last change was a drag, so that the window's edge is not drawn yet.
    pub fn has_stale_edge(&self) -> bool {
        !self.dragged.reach.is_empty()
    }

    /// Draws that edge. `screen` must be the one that was last shrunk.
    pub fn draw_edge(&mut self, screen: View<'_>, mut on_damage: impl FnMut(Rect)) {
        for edge in std::mem::take(&mut self.dragged).edges() {
            on_damage(self.average(screen, edge, false));
        }
    }

    /// Brings the picture up to date, and calls `on_damage` with each rectangle of the picture that was redrawn. The edge
    /// of a dragged window is left for the next call, or for `draw_edge`.
    pub fn shrink(&mut self, screen: View<'_>, mut on_damage: impl FnMut(Rect)) {
        if std::mem::take(&mut self.is_blank) {
            self.reference.draw(screen, screen.size().rect(), Fidelity::Final);
            on_damage(self.average(screen, self.picture.size().rect(), false));
        }
        self.changes.reset(false);
        let attempt = if self.changes.sample(self.simd, screen, self.reference.view()) {
            let pictures = Pictures { screen, reference: self.reference.view(), changes: &self.changes, cache: None };
            self.moves.find(pictures, &mut self.scanner, SAMPLE_STEP, 4, |_, _| true).unwrap_or_default()
        } else {
            Move::default()
        };
        self.changes.reset(false);
        self.diff_pass.run(attempt, screen, &mut self.changes, &mut self.reference, |_, _, _| {});

        let moved = self.diff_pass.targets.iter().copied().fold(Rect::EMPTY, Rect::union);
        let before = std::mem::take(&mut self.dragged);
        if !moved.is_empty() {
            self.slide(attempt.shift, moved);
        }
        let DraggedWindow { inner, outer, .. } = self.dragged;
        for edge in before.edges().flat_map(|edge| edge.around(outer)) {
            on_damage(self.average(screen, edge, false));
        }
        for index in 0..self.changes.tiles().len() {
            let rect = self.changes.tiles()[index].1;
            self.reference.draw(screen, rect, Fidelity::Final);
            if moved.contains(rect) {
                continue;
            }
            for part in scale(&self.fixed_axes, rect, Axis::span).around(outer) {
                on_damage(self.average(screen, part, self.sliding.contains(rect)));
            }
        }
        let target = if outer.is_empty() { scale(&self.fixed_axes, moved, Axis::span) } else { inner };
        if !moved.is_empty() && !target.is_empty() {
            on_damage(self.average(screen, target, true));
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
        if self.sliding == moved {
            // Only pixels wholly inside the window slide, so that the pixels around it stay as the viewer has them.
            let inner = scale(&self.sliding_axes, moved, Axis::inner_span);
            let [outer, reach] = [Axis::outer_span, Axis::span].map(|span| scale(&self.fixed_axes, moved, span));
            self.dragged = DraggedWindow { inner, outer, reach };
        }
    }

    /// Computes the pixels in `target` of the picture, and returns `target`.
    fn average(&mut self, screen: View<'_>, target: Rect, is_sliding: bool) -> Rect {
        let [horizontal, vertical] = if is_sliding { &self.sliding_axes } else { &self.fixed_axes };
        let [red_blues, greens] = &mut self.sums;
        let Rect { x: left, y: top, .. } = target;
        let columns = horizontal.under(left).0..horizontal.under(target.right() - 1).0 + horizontal.taps;
        let normalize = |sum: u32| (sum + 0x0080_0080) >> 8 & CHANNEL_MASK;
        for (row, y) in self.picture.rows_mut(target).zip(top..) {
            let (first, weights) = vertical.under(y);
            red_blues[columns.clone()].fill(0);
            greens[columns.clone()].fill(0);
            for (&weight, y) in weights.iter().zip(first as u32..).filter(|&(&weight, _)| weight > 0) {
                let sums = red_blues[columns.clone()].iter_mut().zip(&mut greens[columns.clone()]);
                for ((red_blue, green), pixel) in sums.zip(&screen.row(y)[columns.clone()]) {
                    *red_blue += (pixel & CHANNEL_MASK) * weight;
                    *green += (pixel >> 8 & 0xFF) * weight;
                }
            }
            for (pixel, x) in row.iter_mut().zip(left..) {
                let (first, weights) = horizontal.under(x);
                let mix = |sums: &[u32]| {
                    normalize(weights.iter().zip(&sums[first..]).map(|(weight, &sum)| normalize(sum) * weight).sum())
                };
                *pixel = mix(red_blues) | mix(greens) << 8;
            }
        }
        target
    }
}
