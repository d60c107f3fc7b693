//! Scaling and encoding of screenshots, and the difference between two pictures.

use fast_image_resize::{
    FilterType,
    PixelType::U8x4,
    ResizeAlg, ResizeOptions, Resizer,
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

/// A PNG's length is estimated from one band of this many rows in every `SAMPLE_STEP`.
const BAND_HEIGHT: u32 = 4;
const SAMPLE_STEP: usize = 13;
/// The bytes per pixel change with the scale, which a second estimate corrects.
const SAMPLE_ROUNDS: usize = 2;
/// The share of the byte limit that an estimate aims at, which leaves room for its error.
const TARGET_FILL: f64 = 0.93;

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
    // The resizer needs contiguous rows, which a cropped view lacks.
    let contiguous = (view.raw().1 != view.size().width as usize).then(|| copy(view));
    let view = contiguous.as_ref().map_or(view, Picture::view);
    if limit.caps_bytes() {
        return encode_capped(view, limit.size(), MAX_PNG_BYTES);
    }
    let size = fit_within(view.size(), limit.size());
    Ok(Png { size, bytes: encode(view, size, 1)? })
}

/// `view` has contiguous rows.
pub(crate) fn encode_capped(view: View<'_>, max_size: Size, max_bytes: usize) -> Result<Png, EncodeError> {
    let mut size = fit_within(view.size(), max_size);
    let largest = size;
    let rescale = |size: Size, fill: f64| {
        let scale = |length: u32| ((f64::from(length) * (TARGET_FILL / fill).sqrt()) as u32).max(1);
        fit_within(view.size(), Size::new(scale(size.width).min(largest.width), scale(size.height).min(largest.height)))
    };
    // Samples find the size, so that the whole image is usually encoded only once.
    for _ in 0..SAMPLE_ROUNDS {
        let fill = (encode(view, size, SAMPLE_STEP)?.len() * SAMPLE_STEP) as f64 / max_bytes as f64;
        size = rescale(size, fill);
        if size == largest {
            break;
        }
    }
    loop {
        let bytes = encode(view, size, 1)?;
        if bytes.len() <= max_bytes {
            return Ok(Png { size, bytes });
        }
        size = rescale(size, bytes.len() as f64 / max_bytes as f64);
    }
}

pub(crate) fn copy(view: View<'_>) -> Picture {
    let mut picture = Picture::new(view.size());
    picture.paste(view, 0, 0);
    picture
}

/// Scales `view` to `size`, and encodes one band of rows in every `step`.
fn encode(view: View<'_>, size: Size, step: usize) -> Result<Vec<u8>, EncodeError> {
    let mut bytes = Vec::with_capacity(MAX_PNG_BYTES / step);
    if size == view.size() && step == 1 {
        write_png(view, &mut bytes)?;
        return Ok(bytes);
    }
    // Scaling in bands keeps the resizer's intermediate image in the CPU cache.
    let height = if step == 1 { 8 * BAND_HEIGHT } else { BAND_HEIGHT };
    let bands = (0..size.height).step_by(height as usize * step).map(|top| (top, height.min(size.height - top)));
    let output_size = Size::new(size.width, bands.clone().map(|(_, rows)| rows).sum());
    let mut output = vec![0u32; output_size.area()];
    let source = ImageRef::new(view.size().width, view.size().height, bytemuck::cast_slice(view.raw().0), U8x4)?;
    let source_y = |y: u32| f64::from(y) * f64::from(source.height()) / f64::from(size.height);
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom)).use_alpha(false);
    let mut resizer = Resizer::new();
    for ((top, rows), pixels) in bands.zip(output.chunks_mut((size.width * height) as usize)) {
        let mut band = Image::from_slice_u8(size.width, rows, bytemuck::cast_slice_mut(pixels), U8x4)?;
        // Rounding must not take the crop past the last row.
        let source_rows = (source_y(top + rows) - source_y(top)).next_down();
        resizer.resize(&source, &mut band, &options.crop(0.0, source_y(top), source.width().into(), source_rows))?;
    }
    write_png(View::new(&output, output_size, size.width as usize), &mut bytes)?;
    Ok(bytes)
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
    fn every_size_is_scaled_whole_and_without_seams() {
        let mut picture = Picture::new(Size::new(301, 997));
        for y in 0..997 {
            picture.fill(Rect::new(0, y, 301, 1), y / 4);
        }
        for max_height in (1..997).step_by(23) {
            let limit = SizeLimit { max_width: None, max_height: Some(max_height) };
            let Png { size, bytes } = encode_within(picture.view().crop(Rect::new(1, 0, 300, 997)), limit).unwrap();
            let mut rgb = vec![0; 3 * size.area()];
            png::Decoder::new(std::io::Cursor::new(bytes)).read_info().unwrap().next_frame(&mut rgb).unwrap();
            for (row, y) in rgb.chunks(3 * size.width as usize).zip(0..) {
                let expected = (f64::from(y) + 0.5) * 997.0 / f64::from(size.height) / 4.0;
                assert!((f64::from(row[2]) - expected).abs() < 2.0, "row {y} of {size}: {}", row[2]);
            }
        }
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
