//! Draws any part of the output: the fitted picture, the pointer and a watermark over it, and a notice and a banner on top.

use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};

use super::{canvas::Canvas, layout::Layout, scene::Scene, text};
use crate::{PointerShape, Rect, View};

const BACKGROUND: u32 = 0x16_181D;
const RGB_MASK: u32 = 0xFF_FFFF;
const BANNER_MARGIN: u32 = 12;
const NOTICE_OPACITY: u8 = 200;
const BANNER_OPACITY: u8 = 235;
/// The pointer follows the picture's scale within this range, so that it can still be found.
const POINTER_SCALES: (f64, f64) = (0.5, 4.0);

/// The pointer's shape, at a position in the output.
#[derive(PartialEq)]
struct Sprite {
    shape: PointerShape,
    left: i32,
    top: i32,
}

/// The pointer of a node that cannot report its shape.
fn default_arrow() -> PointerShape {
    let width = 12;
    let height = 18;
    let pixel = |index: u32| {
        let x = (index % width) as i32;
        let y = (index / width) as i32;
        let distance_inside = (y - x).min(x).min(height as i32 - 1 - y - x / 2);
        match distance_inside {
            ..0 => [0; 4],
            0 => [255; 4],
            1.. => [0, 0, 0, 255],
        }
    };
    PointerShape { width, height, hot_x: 0, hot_y: 0, pixels: (0..width * height).flat_map(pixel).collect() }
}

#[derive(Default)]
pub struct Compositor {
    pub layout: Layout,
    /// Text in the middle of the dimmed picture.
    pub notice: Option<String>,
    /// Text along the top edge.
    pub banner: Option<String>,
    /// Text that is repeated over the picture.
    pub watermark: Option<String>,
    pub hides_pointer: bool,
    pointer: Option<Sprite>,
    resizer: Resizer,
    scaled: Vec<u32>,
}

fn scale_shape(shape: &PointerShape, factor: f64) -> Option<PointerShape> {
    let scaled = |length: u32| (f64::from(length) * factor).round() as u32;
    let from = ImageRef::new(shape.width, shape.height, &shape.pixels, PixelType::U8x4).ok()?;
    let mut to = Image::new(scaled(shape.width).max(1), scaled(shape.height).max(1), PixelType::U8x4);
    Resizer::new()
        .resize(&from, &mut to, &ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear)))
        .ok()?;
    let (width, height) = (to.width(), to.height());
    let (hot_x, hot_y) = (scaled(shape.hot_x).min(width - 1), scaled(shape.hot_y).min(height - 1));
    Some(PointerShape { width, height, hot_x, hot_y, pixels: to.into_vec().into() })
}

impl Compositor {
    /// The pointer's shape at the picture's scale. `None` if the node has sent none.
    pub fn scaled_shape(&self, scene: &impl Scene) -> Option<PointerShape> {
        let shape = scene.pointer_shape()?;
        let shown = self.layout.viewport.width;
        let Some(width) = scene.desktop_width().filter(|&width| width != shown) else { return Some(shape.clone()) };
        let factor = (f64::from(shown) / f64::from(width.max(1))).clamp(POINTER_SCALES.0, POINTER_SCALES.1);
        scale_shape(shape, factor).or_else(|| Some(shape.clone()))
    }

    /// Returns the damage: the pointer's old and new rectangles, which are empty if nothing changed.
    pub fn update_pointer(&mut self, scene: &impl Scene) -> [Rect; 2] {
        let pointer = scene.pointer().filter(|_| !self.hides_pointer).map(|(x, y)| {
            let shape = self.scaled_shape(scene).unwrap_or_else(default_arrow);
            let (x, y) = self.layout.to_output(x, y);
            let left = x as i32 - shape.hot_x.min(shape.width) as i32;
            let top = y as i32 - shape.hot_y.min(shape.height) as i32;
            Sprite { shape, left, top }
        });
        if pointer == self.pointer {
            return Default::default();
        }
        let before = self.pointer_rect();
        self.pointer = pointer;
        [before, self.pointer_rect()]
    }

    fn pointer_rect(&self) -> Rect {
        let rect = match &self.pointer {
            Some(Sprite { shape, left, top }) => Rect::new(0, 0, shape.width, shape.height).shifted(*left, *top),
            None => Rect::default(),
        };
        rect.intersection(self.layout.viewport)
    }

    pub fn banner_rect(&self) -> Rect {
        let output = self.layout.output;
        let height = self.banner.as_ref().map_or(0, |banner| text::height(banner, output.width) + BANNER_MARGIN);
        Rect::new(0, 0, output.width, height.min(output.height))
    }

    /// Draws `area` into `buffer`, which holds the whole output.
    pub fn draw(&mut self, picture: View<'_>, buffer: &mut [u32], area: Rect) {
        let mut canvas = Canvas { pixels: buffer, size: self.layout.output };
        let visible = area.intersection(self.layout.viewport);
        if visible != area {
            for row in canvas.rows(area) {
                row.fill(BACKGROUND);
            }
        }
        if !visible.is_empty() {
            let part = visible.shifted(-(self.layout.viewport.x as i32), -(self.layout.viewport.y as i32));
            let source = if self.layout.is_scaled() { self.scale(picture, part) } else { picture.crop(part) };
            for (target_row, source_row) in canvas.rows(visible).zip(source.rows()) {
                for (target, source) in target_row.iter_mut().zip(source_row) {
                    *target = source & RGB_MASK;
                }
            }
        }
        if let Some(Sprite { shape, left, top }) = &self.pointer {
            canvas.blend(self.pointer_rect().intersection(area), |x, y| {
                let at = 4 * ((y as i32 - top) as usize * shape.width as usize + (x as i32 - left) as usize);
                let [red, green, blue, alpha] = [0, 1, 2, 3].map(|channel| shape.pixels[at + channel]);
                (u32::from_be_bytes([0, red, green, blue]), alpha)
            });
        }
        if let Some(watermark) = &self.watermark {
            text::draw_repeated(&mut canvas, watermark, visible);
        }
        if let Some(notice) = &self.notice {
            canvas.blend(area, |_, _| (BACKGROUND, NOTICE_OPACITY));
            text::draw_centred(&mut canvas, notice, self.layout.output, area);
        }
        if let Some(banner) = &self.banner {
            let band = self.banner_rect();
            canvas.blend(band.intersection(area), |_, _| (BACKGROUND, BANNER_OPACITY));
            text::draw_centred(&mut canvas, banner, band.size(), band.intersection(area));
        }
    }

    /// Scales the picture to the viewport, and returns `part` of the result.
    fn scale(&mut self, picture: View<'_>, part: Rect) -> View<'_> {
        let Layout { picture: size, viewport, .. } = self.layout;
        let x_step = f64::from(size.width) / f64::from(viewport.width);
        let y_step = f64::from(size.height) / f64::from(viewport.height);
        let left = f64::from(part.x) * x_step;
        let top = f64::from(part.y) * y_step;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Picture, Size};

    #[test]
    fn redrawing_what_a_change_affects_gives_the_same_window_as_redrawing_all() {
        for window in [Size::new(200, 100), Size::new(77, 300), Size::new(701, 333), Size::new(205, 104)] {
            let mut picture = Picture::new(Size::new(200, 100));
            let mut compositor = Compositor { layout: Layout::fit(picture.size(), window), ..Compositor::default() };
            let mut patched = vec![0; window.area()];
            let mut whole = vec![0; window.area()];
            compositor.draw(picture.view(), &mut patched, window.rect());
            for change in [Rect::new(31, 17, 9, 19), Rect::new(190, 95, 10, 5), Rect::new(0, 0, 1, 1)] {
                picture.fill(change, 0xFF_80FF);
                compositor.draw(picture.view(), &mut patched, compositor.layout.affected_by(change));
            }
            compositor.draw(picture.view(), &mut whole, window.rect());
            assert!(whole.iter().any(|pixel| pixel >> 16 > 0xF0));
            let patched = bytemuck::cast_slice::<_, u8>(&patched);
            let whole = bytemuck::cast_slice::<_, u8>(&whole);
            assert!(patched.iter().zip(whole).all(|(a, b)| a.abs_diff(*b) <= 1), "{window}");
        }
    }
}
