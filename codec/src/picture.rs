//! Owned and borrowed pixels. A pixel is `0x??RRGGBB`: the top byte is not part of the colour.

use framewire_sys::{RGB, Simd};

use crate::geometry::{Rect, Shift, Size};

/// Borrowed pixels, each `0x??RRGGBB`.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    pixels: &'a [u32],
    size: Size,
    stride: usize,
}

impl<'a> View<'a> {
    /// Rows of `size.width` pixels that start `stride` pixels apart.
    ///
    /// # Panics
    /// If `pixels` is too short for that.
    pub fn new(pixels: &'a [u32], size: Size, stride: usize) -> Self {
        assert!(stride >= size.width as usize);
        let length = if size.height == 0 { 0 } else { stride * (size.height as usize - 1) + size.width as usize };
        Self { pixels: &pixels[..length], size, stride }
    }

    /// The width and height.
    pub fn size(self) -> Size {
        self.size
    }

    /// Row `y`, counted from the top.
    #[inline]
    pub fn row(self, y: u32) -> &'a [u32] {
        &self.pixels[y as usize * self.stride..][..self.size.width as usize]
    }

    /// Every row, from the top.
    pub fn rows(self) -> impl Iterator<Item = &'a [u32]> {
        (0..self.size.height).map(move |y| self.row(y))
    }

    /// The part of the view inside `rect`.
    ///
    /// # Panics
    /// If `rect` does not lie inside the view.
    #[inline]
    pub fn crop(self, rect: Rect) -> Self {
        assert!(self.size.rect().contains(rect));
        let start = if rect.is_empty() { 0 } else { rect.y as usize * self.stride + rect.x as usize };
        Self::new(&self.pixels[start..], rect.size(), self.stride)
    }

    /// Packed RGB bytes, in row-major order.
    pub fn to_rgb(self) -> Vec<u8> {
        let mut rgb = Vec::new();
        self.append_rgb(Simd::best(), &mut rgb);
        rgb
    }

    pub(crate) fn append_rgb(self, simd: Simd, out: &mut Vec<u8>) {
        out.reserve(self.size.area() * 3);
        for row in self.rows() {
            let start = out.len();
            out.resize(start + row.len() * 3, 0);
            simd.pack_rgb(row, &mut out[start..]);
        }
    }

    /// The view's colour, if all pixels have the same.
    pub(crate) fn flat_colour(self, simd: Simd) -> Option<u32> {
        let first = *self.pixels.first()?;
        self.rows().all(|row| simd.is_flat(row, first)).then_some(first & RGB)
    }

    /// The underlying pixels, and the stride in pixels.
    pub fn raw(self) -> (&'a [u32], usize) {
        (self.pixels, self.stride)
    }
}

/// Owned pixels, each `0x??RRGGBB`.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    pixels: Vec<u32>,
    size: Size,
}

impl Picture {
    /// A black picture.
    pub fn new(size: Size) -> Self {
        Self { pixels: framewire_sys::zeroed_pixels(size.area()), size }
    }

    /// The width and height.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Borrows the whole picture.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(&self.pixels, self.size, self.size.width as usize)
    }

    /// The rows of `rect`, to write to.
    ///
    /// # Panics
    /// If `rect` does not lie inside the picture.
    pub fn rows_mut(&mut self, rect: Rect) -> impl Iterator<Item = &mut [u32]> {
        let (pixels, stride) = self.raw_mut(rect);
        pixels.chunks_mut(stride.max(1)).take(rect.height as usize).map(move |row| &mut row[..rect.width as usize])
    }

    /// Copies `from` to `(x, y)`.
    ///
    /// # Panics
    /// If `from` does not fit at that position.
    pub fn paste(&mut self, from: View<'_>, x: u32, y: u32) {
        for (to, from) in self.rows_mut(Rect { x, y, ..from.size.rect() }).zip(from.rows()) {
            to.copy_from_slice(from);
        }
    }

    /// Paints `rect` in one colour.
    ///
    /// # Panics
    /// If `rect` does not lie inside the picture.
    pub fn fill(&mut self, rect: Rect, colour: u32) {
        for row in self.rows_mut(rect) {
            row.fill(colour);
        }
    }

    /// The pixels from the top left of `rect` onwards, and the stride in pixels.
    pub(crate) fn raw_mut(&mut self, rect: Rect) -> (&mut [u32], usize) {
        assert!(self.size.rect().contains(rect));
        let stride = self.size.width as usize;
        (&mut self.pixels[rect.y as usize * stride + rect.x as usize..], stride)
    }

    /// Moves pixels by `shift` into `targets`, which must be sorted by `x`. Iterating against the shift's direction
    /// reads every pixel before it is overwritten.
    pub(crate) fn shift(&mut self, shift: Shift, targets: &[Rect]) {
        let stride = self.size.width as isize;
        let bounds = targets.iter().fold(Rect::EMPTY, |bounds, &rect| bounds.union(rect));
        for step in 0..bounds.height {
            let y = if shift.dy > 0 { bounds.bottom() - 1 - step } else { bounds.y + step };
            for i in 0..targets.len() {
                let rect = targets[if shift.dx > 0 { targets.len() - 1 - i } else { i }];
                if rect.rows().contains(&y) {
                    let to = y as isize * stride + rect.x as isize;
                    let from = (to - shift.dy as isize * stride - shift.dx as isize) as usize;
                    self.pixels.copy_within(from..from + rect.width as usize, to as usize);
                }
            }
        }
    }
}
