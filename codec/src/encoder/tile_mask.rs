//! A bit for each pixel of an area no larger than a tile.

use framewire_sys::Simd;

use crate::{
    geometry::{Rect, TILE},
    picture::View,
};

/// A mask of `width` columns, starting at `x`.
pub(super) fn columns(x: u32, width: u32) -> u64 {
    if width == 0 { 0 } else { !0 >> (64 - width) << x }
}

/// A bit for each pixel that differs between two rows of at most 64 pixels.
pub(super) fn diff_bits(simd: Simd, a: &[u32], b: &[u32]) -> u64 {
    let mut bits = [0];
    simd.diff(a, b, &mut bits);
    bits[0]
}

/// The methods take and return rectangles in the picture's coordinates.
#[derive(Clone)]
pub(super) struct TileMask {
    pub(super) area: Rect,
    pub(super) rows: [u64; TILE as usize],
}

impl TileMask {
    #[inline]
    pub(super) fn from_rows(area: Rect, rows: impl Iterator<Item = u64>) -> Self {
        let mut mask = Self { area, rows: [0; TILE as usize] };
        mask.rows.iter_mut().zip(rows).for_each(|(row, bits)| *row = bits);
        mask
    }

    pub(super) fn full(area: Rect) -> Self {
        Self::from_rows(area, area.rows().map(|_| columns(0, area.width)))
    }

    /// Reads from rows of `stride` words, one word per tile, starting at `area`'s top row. `area` must lie in one tile.
    pub(super) fn in_words(area: Rect, words: &[u64], stride: usize) -> Self {
        let column = words[(area.x / TILE) as usize..].iter().step_by(stride);
        let mask = columns(0, area.width);
        Self::from_rows(area, column.take(area.height as usize).map(|word| word >> (area.x % TILE) & mask))
    }

    /// Where `a` and `b`, each of `area`'s size, have the same colour.
    pub(super) fn matching(simd: Simd, area: Rect, a: View<'_>, b: View<'_>) -> Self {
        let all = columns(0, area.width);
        Self::from_rows(area, a.rows().zip(b.rows()).map(|(a, b)| all & !diff_bits(simd, a, b)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.iter().all(|&row| row == 0)
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows[..self.area.height as usize].iter().all(|&row| row == columns(0, self.area.width))
    }

    pub(super) fn count(&self) -> u32 {
        self.rows.iter().filter(|&&row| row != 0).map(|row| row.count_ones()).sum()
    }

    /// The rows that have a bit set, counted from the block's top.
    pub(super) fn used_rows(&self) -> impl DoubleEndedIterator<Item = (u32, u64)> + Clone {
        (0..self.area.height).map(|y| (y, self.rows[y as usize])).filter(|&(_, bits)| bits != 0)
    }

    pub(super) fn bounds(&self) -> Rect {
        let (Some((top, _)), Some((last, _))) = (self.used_rows().next(), self.used_rows().next_back()) else {
            return Rect::EMPTY;
        };
        let any = self.rows.iter().fold(0, |any, row| any | row);
        let left = any.trailing_zeros();
        let right = 64 - any.leading_zeros();
        Rect::new(self.area.x + left, self.area.y + top, right - left, last + 1 - top)
    }

    /// The bounds of the bits above and below a cut, at the row that minimises their total area.
    pub(super) fn split_bounds(&self) -> [Rect; 2] {
        let grow = |bounds: &mut Rect, (y, bits): (u32, u64)| {
            let left = bits.trailing_zeros();
            let right = 64 - bits.leading_zeros();
            *bounds = bounds.union(Rect::new(self.area.x + left, self.area.y + y, right - left, 1));
            Some((y, *bounds))
        };
        let mut from_row = [Rect::EMPTY; TILE as usize];
        for (y, below) in self.used_rows().rev().scan(Rect::EMPTY, grow) {
            from_row[y as usize] = below;
        }
        let cuts = self.used_rows().scan(Rect::EMPTY, grow).zip(self.used_rows().skip(1));
        cuts.map(|((_, above), (next, _))| [above, from_row[next as usize]])
            .min_by_key(|[above, below]| above.area() + below.area())
            .unwrap_or([self.bounds(), Rect::EMPTY])
    }

    /// Clears `rect`, and returns how many of its bits were set.
    pub(super) fn take(&mut self, rect: Rect) -> u32 {
        let rect = rect.intersection(self.area);
        if rect.is_empty() {
            return 0;
        }
        let rect = rect.within(self.area);
        let mask = columns(rect.x, rect.width);
        let rows = &mut self.rows[rect.y as usize..rect.bottom() as usize];
        rows.iter_mut().map(|row| (std::mem::replace(row, *row & !mask) & mask).count_ones()).sum()
    }

    /// Removes and returns the largest rectangle whose bits are all set.
    pub(super) fn take_largest(&mut self) -> Rect {
        let rows = &self.rows[..self.area.height as usize];
        let mut best = Rect::EMPTY;
        for top in 0..rows.len() {
            // A rectangle that could grow upwards is not the largest.
            if top > 0 && rows[top] & !rows[top - 1] == 0 {
                continue;
            }
            let mut common = rows[top];
            for last in top..rows.len() {
                let next = rows.get(last + 1).map_or(0, |row| row & common);
                if next == common {
                    continue;
                }
                let widest = common.count_ones() as usize;
                let height = last + 1 - top;
                if widest * (rows.len() - top) <= best.area() {
                    break;
                }
                if widest * height > best.area() {
                    let (x, width) = longest_run(common);
                    let rect = Rect::new(self.area.x + x, self.area.y + top as u32, width, height as u32);
                    if rect.area() > best.area() {
                        best = rect;
                    }
                }
                if next == 0 {
                    break;
                }
                common = next;
            }
        }
        self.take(best);
        best
    }
}

/// The start and length of the longest run of set bits.
fn longest_run(mut bits: u64) -> (u32, u32) {
    let mut best = (0, 0);
    while bits != 0 {
        let start = bits.trailing_zeros();
        let length = (bits >> start).trailing_ones();
        if length > best.1 {
            best = (start, length);
        }
        bits &= !columns(start, length);
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_rectangle_ignores_chance_matches_beside_it() {
        let area = Rect::new(128, 64, 64, 64);
        let rows = (0..64).map(|y| if y < 10 { 0b101 << y } else { columns(30, 34) | u64::from(y == 10) << 29 });
        let mut mask = TileMask::from_rows(area, rows);
        assert_eq!(mask.take_largest(), Rect::new(158, 74, 34, 54));
        assert_eq!(mask.count(), 21);
    }

    #[test]
    fn an_l_shape_is_cut_into_its_two_arms() {
        let area = Rect::new(128, 64, 64, 64);
        let mask = TileMask::from_rows(area, (0..50).map(|y| if y < 3 { columns(10, 54) } else { columns(10, 5) }));
        assert_eq!(mask.split_bounds(), [Rect::new(138, 64, 54, 3), Rect::new(138, 67, 5, 47)]);
    }
}
