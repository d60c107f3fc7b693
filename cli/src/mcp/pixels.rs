//! A picture as an agent gets it: cropped, shrunk and in PNG; and where two pictures differ.

use fast_image_resize::{
    FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer,
    images::{Image, ImageRef},
};
use framewire_engine::{Picture, Rect, Size, View};

use crate::output::fitted;

const RGB: u32 = 0xFF_FFFF;
/// Changes that lie closer than this are told as one.
const NEAR: u32 = 16;
const MOST_CHANGES: usize = 32;

/// Models shrink a larger image, and then give points in the shrunken one.
const DEFAULT_SIZE: Size = Size::new(1280, 768);
/// In base64 this is a megabyte, the most that some hosts take in a result.
const MAX_PNG_BYTES: usize = 750_000;

type PngError = Box<dyn std::error::Error + Send + Sync>;

/// What the agent has asked of a screenshot's size.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Limit {
    pub(super) max_width: Option<u32>,
    pub(super) max_height: Option<u32>,
}

impl Limit {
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

/// With the size that it was shrunk to.
pub(super) fn png_within(view: View<'_>, limit: Limit) -> Result<(Size, Vec<u8>), PngError> {
    let mut size = fitted(view.size(), limit.size());
    loop {
        let bytes = png(view, size)?;
        if bytes.len() <= MAX_PNG_BYTES || !limit.caps_bytes() {
            return Ok((size, bytes));
        }
        let scale = 0.97 * (MAX_PNG_BYTES as f64 / bytes.len() as f64).sqrt();
        let [width, height] = [size.width, size.height].map(|length| ((f64::from(length) * scale) as u32).max(1));
        size = fitted(view.size(), Size::new(width, height));
    }
}

pub(super) fn copy(view: View<'_>) -> Picture {
    let mut picture = Picture::new(view.size());
    picture.paste(view, 0, 0);
    picture
}

fn png(view: View<'_>, size: Size) -> Result<Vec<u8>, PngError> {
    let (mut shrunk, mut bytes) = (Vec::<u32>::new(), Vec::new());
    if size != view.size() {
        let (whole, filter) = (copy(view), ResizeAlg::Convolution(FilterType::CatmullRom));
        shrunk.resize(size.area(), 0);
        let from = ImageRef::new(
            view.size().width,
            view.size().height,
            bytemuck::cast_slice(whole.view().raw().0),
            PixelType::U8x4,
        )?;
        let mut to =
            Image::from_slice_u8(size.width, size.height, bytemuck::cast_slice_mut(&mut shrunk), PixelType::U8x4)?;
        Resizer::new().resize(&from, &mut to, &ResizeOptions::new().resize_alg(filter).use_alpha(false))?;
    }
    crate::output::write_png(
        if shrunk.is_empty() { view } else { View::new(&shrunk, size, size.width as usize) },
        &mut bytes,
    )?;
    Ok(bytes)
}

/// Rectangles around all that differs within `area`.
pub(super) fn changes(before: View<'_>, after: View<'_>, area: Rect) -> Vec<Rect> {
    let area = area.intersection(after.size().rect());
    if before.size() != after.size() {
        return vec![area];
    }
    let mut found = Vec::new();
    for ((old, new), y) in
        before.crop(area).rows().zip(after.crop(area).rows()).zip(area.y..).filter(|((old, new), _)| old != new)
    {
        let differing = old.iter().zip(new).zip(area.x..).filter(|((old, new), _)| (*old ^ *new) & RGB != 0);
        let last = differing.fold(None, |run: Option<Rect>, (_, x)| match run {
            Some(run) if x - run.right() < NEAR => Some(Rect { width: x + 1 - run.x, ..run }),
            _ => {
                run.into_iter().for_each(|run| gather(&mut found, run));
                Some(Rect::new(x, y, 1, 1))
            }
        });
        last.into_iter().for_each(|run| gather(&mut found, run));
    }
    found.sort_by_key(|rect| (rect.y, rect.x));
    found
}

/// Joins it with those that it is near to, or if there are too many, with the one that grows least.
fn gather(found: &mut Vec<Rect>, mut new: Rect) {
    let is_near = |a: Rect, b: Rect| {
        a.x < b.right() + NEAR && b.x < a.right() + NEAR && a.y < b.bottom() + NEAR && b.y < a.bottom() + NEAR
    };
    let cheapest =
        |found: &[Rect], new: Rect| (0..found.len()).min_by_key(|&at| found[at].union(new).area() - found[at].area());
    while let Some(at) = found
        .iter()
        .position(|&old| is_near(old, new))
        .or_else(|| cheapest(found, new).filter(|_| found.len() >= MOST_CHANGES))
    {
        new = new.union(found.swap_remove(at));
    }
    found.push(new);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_screenshot_is_at_most_1280_by_768_and_a_megabyte_unless_more_is_asked_for() {
        let mut picture = Picture::new(Size::new(1920, 1080));
        assert_eq!(png_within(picture.view(), Limit::default()).unwrap().0, Size::new(1280, 720));

        let mut noise = 1u32;
        for index in 0..1920 * 1080 {
            noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            picture.fill(Rect::new(index % 1920, index / 1920, 1, 1), noise >> 8);
        }
        let (size, bytes) = png_within(picture.view(), Limit::default()).unwrap();
        assert!(bytes.len() <= MAX_PNG_BYTES && size.width > 600, "{size}: {} bytes", bytes.len());
        let whole = Limit { max_width: Some(1920), max_height: None };
        assert_eq!(png_within(picture.view(), whole).unwrap().0, picture.size());
    }

    #[test]
    fn changes_are_told_tightly_and_all_of_them_in_a_few_rectangles() {
        let before = Picture::new(Size::new(700, 500));
        let (mut after, all) = (copy(before.view()), before.size().rect());
        [Rect::new(5, 6, 7, 8), Rect::new(20, 20, 2, 2), Rect::new(300, 7, 50, 1)]
            .into_iter()
            .for_each(|rect| after.fill(rect, 1));
        assert_eq!(changes(before.view(), after.view(), all), [Rect::new(5, 6, 17, 16), Rect::new(300, 7, 50, 1)]);
        assert_eq!(changes(before.view(), after.view(), Rect::new(100, 0, 200, 500)), []);

        let dots: Vec<_> = (0..300).map(|index| Rect::new(index % 20 * 35, index / 20 * 33, 1, 1)).collect();
        dots.iter().for_each(|&dot| after.fill(dot, 2));
        let found = changes(before.view(), after.view(), all);
        assert!(found.len() <= MOST_CHANGES && dots.iter().all(|&dot| found.iter().any(|rect| rect.contains(dot))));
    }
}
