//! Rectangles, and the grid of tiles over a picture.

use std::{fmt, ops::Range};

/// The side of a tile in pixels. One row of a tile has one `u64` of change bits.
pub(crate) const TILE: u32 = 64;

/// A width and a height in pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
}

impl Size {
    /// Rounded up.
    #[doc(hidden)]
    pub fn halved(self) -> Self {
        Self::new(self.width.div_ceil(2), self.height.div_ceil(2))
    }

    /// A size of `width` by `height`.
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The number of pixels.
    pub const fn area(self) -> usize {
        self.width as usize * self.height as usize
    }

    /// The rectangle of this size at the origin.
    pub const fn rect(self) -> Rect {
        Rect::new(0, 0, self.width, self.height)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A rectangle of a picture's pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    /// The leftmost column.
    pub x: u32,
    /// The top row.
    pub y: u32,
    /// The width in pixels.
    pub width: u32,
    /// The height in pixels.
    pub height: u32,
}

impl Rect {
    pub(crate) const EMPTY: Self = Self::new(0, 0, 0, 0);

    /// A rectangle from its top left and its size.
    pub const fn new(x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { x, y, width, height }
    }

    pub(crate) fn between(left: u32, top: u32, right: u32, bottom: u32) -> Self {
        if left < right && top < bottom { Self::new(left, top, right - left, bottom - top) } else { Self::EMPTY }
    }

    /// One past the last column.
    pub const fn right(self) -> u32 {
        self.x.saturating_add(self.width)
    }

    /// One past the last row.
    pub const fn bottom(self) -> u32 {
        self.y.saturating_add(self.height)
    }

    /// The width and height.
    pub const fn size(self) -> Size {
        Size::new(self.width, self.height)
    }

    /// The number of pixels.
    pub const fn area(self) -> usize {
        self.size().area()
    }

    /// Whether the rectangle has no pixels.
    pub const fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    /// The rows that the rectangle covers.
    pub const fn rows(self) -> Range<u32> {
        self.y..self.bottom()
    }

    /// Whether all of `other` lies inside this rectangle.
    pub fn contains(self, other: Self) -> bool {
        self.x <= other.x && self.y <= other.y && self.right() >= other.right() && self.bottom() >= other.bottom()
    }

    /// The area that both rectangles cover.
    pub fn intersection(self, other: Self) -> Self {
        let right = self.right().min(other.right());
        let bottom = self.bottom().min(other.bottom());
        Self::between(self.x.max(other.x), self.y.max(other.y), right, bottom)
    }

    /// The smallest rectangle around both.
    pub fn union(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        let right = self.right().max(other.right());
        let bottom = self.bottom().max(other.bottom());
        Self::between(self.x.min(other.x), self.y.min(other.y), right, bottom)
    }

    /// The rectangle translated, and clipped at the top and left edges.
    pub fn shifted(self, dx: i32, dy: i32) -> Self {
        let shift_x = |x: u32| x.saturating_add_signed(dx);
        let shift_y = |y: u32| y.saturating_add_signed(dy);
        Self::between(shift_x(self.x), shift_y(self.y), shift_x(self.right()), shift_y(self.bottom()))
    }

    pub(crate) fn grown(self, by: u32) -> Self {
        Self::between(self.x.saturating_sub(by), self.y.saturating_sub(by), self.right() + by, self.bottom() + by)
    }

    /// The parts that lie above, left of, right of and below `hole`. Empty ones are left out.
    pub(crate) fn around(self, hole: Self) -> impl Iterator<Item = Self> {
        let hole = Some(self.intersection(hole)).filter(|hole| !hole.is_empty());
        let hole = hole.unwrap_or(Self { height: 0, ..self });
        let parts = [
            Self::between(self.x, self.y, self.right(), hole.y),
            Self::between(self.x, hole.y, hole.x, hole.bottom()),
            Self::between(hole.right(), hole.y, self.right(), hole.bottom()),
            Self::between(self.x, hole.bottom(), self.right(), self.bottom()),
        ];
        parts.into_iter().filter(|part| !part.is_empty())
    }

    /// One row out of every `step`, chosen pseudo-randomly from `seed`. A fixed stride could fall between all the lines
    /// of a text.
    pub(crate) fn sampled_rows(self, step: u32, seed: u32) -> impl Iterator<Item = u32> {
        // A multiplication alone leaves a periodic pattern, which aliases with lines of text.
        let mix = |value: u32, factor: u32| (value ^ value >> 15).wrapping_mul(factor);
        let hash = move |y: u32| [0x9E37_79B1, 0x85EB_CA6B, 0xC2B2_AE35].into_iter().fold(y ^ seed << 16, mix) >> 16;
        self.rows()
            .step_by(step as usize)
            .map(move |y| if step == 1 { y } else { y + hash(y) % step.min(self.bottom() - y) })
    }

    /// The rectangle cut into parts that are at most a tile high.
    pub(crate) fn bands(self) -> impl Iterator<Item = Self> {
        self.rows().step_by(TILE as usize).map(move |y| Self { y, height: TILE.min(self.bottom() - y), ..self })
    }

    /// The rectangle relative to the top left of `outer`, which must contain it.
    pub(crate) fn within(self, outer: Self) -> Self {
        Self { x: self.x - outer.x, y: self.y - outer.y, ..self }
    }
}

/// How far pixels moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shift {
    pub(crate) dx: i32,
    pub(crate) dy: i32,
}

impl Shift {
    pub(crate) fn between(from: (u32, u32), to: (u32, u32)) -> Self {
        Self { dx: to.0 as i32 - from.0 as i32, dy: to.1 as i32 - from.1 as i32 }
    }

    pub(crate) fn target(self, source: Rect) -> Rect {
        source.shifted(self.dx, self.dy)
    }

    pub(crate) fn source(self, target: Rect) -> Rect {
        target.shifted(-self.dx, -self.dy)
    }
}

/// A picture's tiles, numbered in row-major order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub(crate) size: Size,
    pub(crate) columns: usize,
}

impl Grid {
    pub(crate) fn new(size: Size) -> Self {
        Self { size, columns: size.width.div_ceil(TILE) as usize }
    }

    pub(crate) fn count(self) -> usize {
        self.columns * self.size.height.div_ceil(TILE) as usize
    }

    pub(crate) fn rect(self, tile: usize) -> Rect {
        let x = (tile % self.columns) as u32 * TILE;
        let y = (tile / self.columns) as u32 * TILE;
        Rect::new(x, y, TILE.min(self.size.width - x), TILE.min(self.size.height - y))
    }

    /// The tiles that `rect` touches, in order.
    pub(crate) fn under(self, rect: Rect) -> impl Iterator<Item = usize> {
        let rect = rect.intersection(self.size.rect());
        let span = |from: u32, to: u32| (from / TILE) as usize..to.div_ceil(TILE) as usize;
        span(rect.y, rect.bottom())
            .flat_map(move |row| span(rect.x, rect.right()).map(move |column| row * self.columns + column))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampled_rows_fall_into_step_with_no_line_height() {
        for (line, step, seed) in (8..40).flat_map(|line| [(line, 16, 0), (line, 5, 1), (line, 5, 2)]) {
            let rows: Vec<_> = Rect::new(0, 0, 1, 2160).sampled_rows(step, seed).collect();
            for gap in 0..line {
                // A third of each line is blank.
                let is_blank = |y: &u32| (y + gap) % line < line / 3;
                let longest = rows.split(|y| !is_blank(y)).map(<[_]>::len).max().unwrap();
                assert!(longest < 10, "{longest} rows in a run miss lines of {line} pixels");
            }
        }
    }
}
