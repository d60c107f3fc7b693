//! Draws any part of the window: the fitted picture, the pointer over it, and a notice over both.

use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};
use framewire_engine::{PointerShape, Rect, Size, View};

use super::{screen::Screen, text};

const BACKGROUND: u32 = 0x16_181D;
const RGB: u32 = 0xFF_FFFF;
const BANNER_MARGIN: u32 = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(super) window: Size,
    picture: Size,
    /// Where in the window the picture lies.
    place: Rect,
}

impl Layout {
    /// As large as fits, and centred. A window only a little too large shows it pixel for pixel instead of blurred.
    pub(crate) fn fit(picture: Size, window: Size) -> Self {
        let ratio = |to: u32, from: u32| f64::from(to) / f64::from(from.max(1));
        let scale = ratio(window.width, picture.width).min(ratio(window.height, picture.height));
        let scale = if (1.0..1.1).contains(&scale) { 1.0 } else { scale };
        let side = |length: u32, room: u32| ((f64::from(length) * scale).round() as u32).min(room);
        let (width, height) = (side(picture.width, window.width), side(picture.height, window.height));
        Self {
            window,
            picture,
            place: Rect::new((window.width - width) / 2, (window.height - height) / 2, width, height),
        }
    }

    fn is_scaled(self) -> bool {
        self.place.size() != self.picture
    }

    fn to_window(self, x: u32, y: u32) -> (u32, u32) {
        let along = |at: u32, to: u32, from: u32| (u64::from(at) * u64::from(to) / u64::from(from.max(1))) as u32;
        (
            self.place.x + along(x, self.place.width, self.picture.width),
            self.place.y + along(y, self.place.height, self.picture.height),
        )
    }

    pub(super) fn shares_at(self, x: f64, y: f64) -> [f64; 2] {
        let along = |at: f64, edge: u32, length: u32| (at.floor() + 0.5 - f64::from(edge)) / f64::from(length.max(1));
        [along(x, self.place.x, self.place.width), along(y, self.place.y, self.place.height)]
    }

    /// The part of the window that changes with `rect` of the picture.
    pub(crate) fn affected_by(self, rect: Rect) -> Rect {
        // The filter reaches two pixels of whichever is coarser.
        let reach = if self.is_scaled() { 1 + 2 * self.place.width.div_ceil(self.picture.width.max(1)) } else { 0 };
        let ((left, top), (right, bottom)) =
            (self.to_window(rect.x, rect.y), self.to_window(rect.right(), rect.bottom()));
        let size = Size::new(right - left + 2 * reach, bottom - top + 2 * reach);
        size.rect().shifted(left as i32 - reach as i32, top as i32 - reach as i32).intersection(self.place)
    }
}

/// For a node that cannot tell its pointer's shape.
fn arrow() -> PointerShape {
    let (width, height) = (12, 18);
    let pixel = |index: u32| {
        let (x, y) = (index % width, index / width);
        let depth = (y as i32 - x as i32).min(x as i32).min(height as i32 - 1 - y as i32 - x as i32 / 2);
        [[0; 4], [255; 4], [0, 0, 0, 255]][(depth + 1).clamp(0, 2) as usize]
    };
    PointerShape { width, height, hot_x: 0, hot_y: 0, pixels: (0..width * height).flat_map(pixel).collect() }
}

#[derive(Default)]
pub(crate) struct Composer {
    pub(crate) layout: Layout,
    pub(crate) notice: Option<String>,
    pub(super) banner: Option<String>,
    /// The shape, and its top left in the window.
    pointer: Option<(PointerShape, i32, i32)>,
    resizer: Resizer,
    scaled: Vec<u32>,
}

impl Composer {
    /// Returns what that has made stale.
    pub(crate) fn follow_pointer(&mut self, screen: &impl Screen) -> [Rect; 2] {
        let pointer = screen.drawn_pointer().map(|((x, y), shape)| {
            let (shape, (x, y)) = (shape.cloned().unwrap_or_else(arrow), self.layout.to_window(x, y));
            let (left, top) =
                (x as i32 - shape.hot_x.min(shape.width) as i32, y as i32 - shape.hot_y.min(shape.height) as i32);
            (shape, left, top)
        });
        let before = self.pointer_rect();
        let has_changed = std::mem::replace(&mut self.pointer, pointer) != self.pointer;
        if has_changed { [before, self.pointer_rect()] } else { Default::default() }
    }

    fn pointer_rect(&self) -> Rect {
        let rect =
            |(shape, x, y): &(PointerShape, i32, i32)| Rect::new(0, 0, shape.width, shape.height).shifted(*x, *y);
        self.pointer.as_ref().map(rect).unwrap_or_default().intersection(self.layout.place)
    }

    pub(super) fn banner_rect(&self) -> Rect {
        let window = self.layout.window;
        let height = self.banner.as_ref().map_or(0, |banner| text::height(banner, window.width) + BANNER_MARGIN);
        Rect::new(0, 0, window.width, height.min(window.height))
    }

    /// Draws `area` of the window, all of whose pixels are `buffer`.
    pub(crate) fn draw(&mut self, picture: View<'_>, buffer: &mut [u32], area: Rect) {
        let mut canvas = Canvas { pixels: buffer, size: self.layout.window };
        let shown = area.intersection(self.layout.place);
        if shown != area {
            canvas.rows(area).for_each(|row| row.fill(BACKGROUND));
        }
        if !shown.is_empty() {
            let part = shown.shifted(-(self.layout.place.x as i32), -(self.layout.place.y as i32));
            let source = if self.layout.is_scaled() { self.scale(picture, part) } else { picture.crop(part) };
            for (to, from) in canvas.rows(shown).zip(source.rows()) {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = from & RGB);
            }
        }
        if let Some((shape, left, top)) = &self.pointer {
            canvas.blend(self.pointer_rect().intersection(area), |x, y| {
                let at = 4 * ((y as i32 - top) as usize * shape.width as usize + (x as i32 - left) as usize);
                let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| shape.pixels[at + channel]);
                (u32::from_be_bytes([0, red, green, blue]), alpha)
            });
        }
        if let Some(notice) = &self.notice {
            canvas.blend(area, |_, _| (BACKGROUND, 200));
            text::draw_centred(&mut canvas, notice, self.layout.window, area);
        }
        if let Some(banner) = &self.banner {
            let band = self.banner_rect();
            canvas.blend(band.intersection(area), |_, _| (BACKGROUND, 235));
            text::draw_centred(&mut canvas, banner, band.size(), band.intersection(area));
        }
    }

    /// `part` of the picture at its size in the window.
    fn scale(&mut self, picture: View<'_>, part: Rect) -> View<'_> {
        let Layout { picture: size, place, .. } = self.layout;
        let (x_step, y_step) =
            (f64::from(size.width) / f64::from(place.width), f64::from(size.height) / f64::from(place.height));
        let (left, top) = (f64::from(part.x) * x_step, f64::from(part.y) * y_step);
        // Rounding must not take the crop past the edge.
        let width = (f64::from(part.width) * x_step).min(f64::from(size.width) - left - 1e-6);
        let height = (f64::from(part.height) * y_step).min(f64::from(size.height) - top - 1e-6);
        let filter = ResizeAlg::Convolution(FilterType::CatmullRom);
        let options = ResizeOptions::new().resize_alg(filter).use_alpha(false).crop(left, top, width, height);
        self.scaled.resize(part.area(), BACKGROUND);
        let from = ImageRef::new(size.width, size.height, bytemuck::cast_slice(picture.raw().0), PixelType::U8x4);
        let to =
            Image::from_slice_u8(part.width, part.height, bytemuck::cast_slice_mut(&mut self.scaled), PixelType::U8x4);
        if let (Ok(from), Ok(mut to)) = (from, to) {
            _ = self.resizer.resize(&from, &mut to, &options);
        }
        View::new(&self.scaled, part.size(), part.width as usize)
    }
}

/// The window's buffer.
pub(super) struct Canvas<'a> {
    pixels: &'a mut [u32],
    size: Size,
}

impl Canvas<'_> {
    fn rows(&mut self, rect: Rect) -> impl Iterator<Item = &mut [u32]> {
        let rows =
            self.pixels.chunks_exact_mut(self.size.width as usize).skip(rect.y as usize).take(rect.height as usize);
        rows.map(move |row| &mut row[rect.x as usize..rect.right() as usize])
    }

    /// `paint` gives the colour and opacity at each place.
    pub(super) fn blend(&mut self, rect: Rect, paint: impl Fn(u32, u32) -> (u32, u8)) {
        for (row, y) in self.rows(rect).zip(rect.y..) {
            for (pixel, x) in row.iter_mut().zip(rect.x..) {
                let (colour, alpha) = paint(x, y);
                let (under, alpha) = (*pixel, u32::from(alpha));
                let mix = |shift: u32| {
                    (((colour >> shift & 255) * alpha + (under >> shift & 255) * (255 - alpha)) / 255) << shift
                };
                *pixel = mix(16) | mix(8) | mix(0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use framewire_engine::Picture;

    use super::*;

    #[test]
    fn redrawing_what_a_change_affects_gives_the_same_window_as_redrawing_all() {
        for window in [Size::new(200, 100), Size::new(77, 300), Size::new(701, 333), Size::new(205, 104)] {
            let mut picture = Picture::new(Size::new(200, 100));
            let mut composer = Composer { layout: Layout::fit(picture.size(), window), ..Composer::default() };
            let (mut patched, mut whole) = (vec![0; window.area()], vec![0; window.area()]);
            composer.draw(picture.view(), &mut patched, window.rect());
            for change in [Rect::new(31, 17, 9, 19), Rect::new(190, 95, 10, 5), Rect::new(0, 0, 1, 1)] {
                picture.fill(change, 0xFF_80FF);
                composer.draw(picture.view(), &mut patched, composer.layout.affected_by(change));
            }
            composer.draw(picture.view(), &mut whole, window.rect());
            assert!(whole.iter().any(|pixel| pixel >> 16 > 0xF0));
            let (patched, whole) = (bytemuck::cast_slice::<_, u8>(&patched), bytemuck::cast_slice::<_, u8>(&whole));
            assert!(patched.iter().zip(whole).all(|(a, b)| a.abs_diff(*b) <= 1), "{window}");
        }
    }
}
