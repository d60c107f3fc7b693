//! Scaling and encoding of screenshots, and the difference between two pictures.

use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};
use framewire_engine::{Picture, Rect, Size, View, render::fit_within, write_png};

const RGB_MASK: u32 = 0xFF_FFFF;
/// Changes that are fewer pixels apart than this are reported as one rectangle.
const MERGE_DISTANCE: u32 = 16;
const MAX_CHANGED_RECTS: usize = 32;

/// Models shrink a larger image, and then give points in the shrunken one.
const DEFAULT_SIZE: Size = Size::new(1280, 768);
/// In base64 this is a megabyte, the most that some hosts take in a result.
const MAX_PNG_BYTES: usize = 750_000;

type EncodeError = Box<dyn std::error::Error + Send + Sync>;

/// The maximum size that the agent has requested for a screenshot.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SizeLimit {
    pub(crate) max_width: Option<u32>,
    pub(crate) max_height: Option<u32>,
}

impl SizeLimit {
    fn size(self) -> Size {
        if self == Self::default() {
            return DEFAULT_SIZE;
        }
        Size::new(self.max_width.unwrap_or(u32::MAX), self.max_height.unwrap_or(u32::MAX))
    }

    /// An agent that asks for more than the default knows what its model takes.
    fn caps_bytes(self) -> bool {
        self.max_width <= Some(DEFAULT_SIZE.width) && self.max_height <= Some(DEFAULT_SIZE.height)
    }
}

pub(crate) struct Png {
    pub(crate) size: Size,
    pub(crate) bytes: Vec<u8>,
}

/// Encodes `view`, shrunk as far as the limit requires.
pub(crate) fn encode_within(view: View<'_>, limit: SizeLimit) -> Result<Png, EncodeError> {
    let mut size = fit_within(view.size(), limit.size());
    loop {
        let bytes = encode(view, size)?;
        if bytes.len() <= MAX_PNG_BYTES || !limit.caps_bytes() {
            return Ok(Png { size, bytes });
        }
        let scale = 0.97 * (MAX_PNG_BYTES as f64 / bytes.len() as f64).sqrt();
        let shrink = |length: u32| ((f64::from(length) * scale) as u32).max(1);
        size = fit_within(view.size(), Size::new(shrink(size.width), shrink(size.height)));
    }
}

pub(crate) fn copy(view: View<'_>) -> Picture {
    let mut picture = Picture::new(view.size());
    picture.paste(view, 0, 0);
    picture
}

fn encode(view: View<'_>, size: Size) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::new();
    if size == view.size() {
        write_png(view, &mut bytes)?;
    } else {
        let pixels = resize(view, size)?;
        write_png(View::new(&pixels, size, size.width as usize), &mut bytes)?;
    }
    Ok(bytes)
}

fn resize(view: View<'_>, size: Size) -> Result<Vec<u32>, EncodeError> {
    // The resizer needs contiguous rows, which a cropped view lacks.
    let contiguous = copy(view);
    let source_bytes = bytemuck::cast_slice(contiguous.view().raw().0);
    let source = ImageRef::new(view.size().width, view.size().height, source_bytes, PixelType::U8x4)?;
    let mut pixels = vec![0; size.area()];
    let mut target =
        Image::from_slice_u8(size.width, size.height, bytemuck::cast_slice_mut(&mut pixels), PixelType::U8x4)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom)).use_alpha(false);
    Resizer::new().resize(&source, &mut target, &options)?;
    Ok(pixels)
}

/// Rectangles around all pixels that differ within `area`.
pub(crate) fn diff(before: View<'_>, after: View<'_>, area: Rect) -> Vec<Rect> {
    let area = area.intersection(after.size().rect());
    if before.size() != after.size() {
        return vec![area];
    }
    let mut rects = Vec::new();
    for ((old_row, new_row), y) in before.crop(area).rows().zip(after.crop(area).rows()).zip(area.y..) {
        if old_row == new_row {
            continue;
        }
        let mut run: Option<Rect> = None;
        for ((old, new), x) in old_row.iter().zip(new_row).zip(area.x..) {
            if (old ^ new) & RGB_MASK == 0 {
                continue;
            }
            if let Some(run) = &mut run
                && x - run.right() < MERGE_DISTANCE
            {
                run.width = x + 1 - run.x;
            } else if let Some(finished) = run.replace(Rect::new(x, y, 1, 1)) {
                merge_into(&mut rects, finished);
            }
        }
        if let Some(run) = run {
            merge_into(&mut rects, run);
        }
    }
    rects.sort_by_key(|rect| (rect.y, rect.x));
    rects
}

fn merge_into(rects: &mut Vec<Rect>, mut new: Rect) {
    while let Some(index) = merge_candidate(rects, new) {
        new = new.union(rects.swap_remove(index));
    }
    rects.push(new);
}

/// A rectangle near `new`, or in a full list, the rectangle that a merge enlarges least.
fn merge_candidate(rects: &[Rect], new: Rect) -> Option<usize> {
    let is_near = |old: &Rect| {
        old.x < new.right() + MERGE_DISTANCE
            && new.x < old.right() + MERGE_DISTANCE
            && old.y < new.bottom() + MERGE_DISTANCE
            && new.y < old.bottom() + MERGE_DISTANCE
    };
    let near = rects.iter().position(is_near);
    if near.is_some() || rects.len() < MAX_CHANGED_RECTS {
        return near;
    }
    (0..rects.len()).min_by_key(|&index| rects[index].union(new).area() - rects[index].area())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_screenshot_is_at_most_1280_by_768_and_a_megabyte_unless_more_is_asked_for() {
        let mut picture = Picture::new(Size::new(1920, 1080));
        assert_eq!(encode_within(picture.view(), SizeLimit::default()).unwrap().size, Size::new(1280, 720));

        let mut noise = 1u32;
        for index in 0..1920 * 1080 {
            noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            picture.fill(Rect::new(index % 1920, index / 1920, 1, 1), noise >> 8);
        }
        let Png { size, bytes } = encode_within(picture.view(), SizeLimit::default()).unwrap();
        assert!(bytes.len() <= MAX_PNG_BYTES && size.width > 600, "{size}: {} bytes", bytes.len());
        let full_width = SizeLimit { max_width: Some(1920), max_height: None };
        assert_eq!(encode_within(picture.view(), full_width).unwrap().size, picture.size());
    }

    #[test]
    fn a_diff_is_tight_and_complete_in_a_few_rectangles() {
        let before = Picture::new(Size::new(700, 500));
        let mut after = copy(before.view());
        let all = before.size().rect();
        for rect in [Rect::new(5, 6, 7, 8), Rect::new(20, 20, 2, 2), Rect::new(300, 7, 50, 1)] {
            after.fill(rect, 1);
        }
        assert_eq!(diff(before.view(), after.view(), all), [Rect::new(5, 6, 17, 16), Rect::new(300, 7, 50, 1)]);
        assert_eq!(diff(before.view(), after.view(), Rect::new(100, 0, 200, 500)), []);

        let dots: Vec<_> = (0..300).map(|index| Rect::new(index % 20 * 35, index / 20 * 33, 1, 1)).collect();
        for &dot in &dots {
            after.fill(dot, 2);
        }
        let found = diff(before.view(), after.view(), all);
        assert!(
            found.len() <= MAX_CHANGED_RECTS && dots.iter().all(|&dot| found.iter().any(|rect| rect.contains(dot)))
        );
    }
}
