//! Decides whether text that keeps changing is cheaper as video.
//!
//! Text that scrolls or is reprinted repeats its glyphs, and is cheapest exact. Text that zooms, fades or lies over a
//! picture has new pixels in every frame, which only video can predict.

use super::{
    regions::Region,
    text::{Repeats, TextEncoder},
};
use crate::{geometry::Rect, picture::View};

const SAMPLED_REGIONS: usize = 12;
/// A page in a new font needs this larger sample to show that its glyphs repeat.
const SAMPLED_REGIONS_OF_PAGE: usize = 300;
/// What a pixel of a new column takes after zstd.
const BYTES_PER_NEW_PIXEL: f32 = 0.8;
/// What a frame of video takes for each pixel of its area, however little changes there.
const VIDEO_BYTES_PER_PIXEL: f32 = 0.004;
/// Video takes more CPU and must be refined, so it has to be this many times smaller.
const MIN_SAVING: f32 = 2.0;
const MIN_FRAME_BYTES: f32 = 3000.0;
/// The share of new pixels at which text becomes video, and at which it stops being video.
const NEW_SHARE_TO_START: f32 = 0.6;
const NEW_SHARE_TO_STOP: f32 = 0.3;

/// `is_video` says whether the previous frame's text was sent as video.
pub(super) fn exceeds_video<'a>(
    text: &mut TextEncoder,
    screen: View<'_>,
    regions: impl Iterator<Item = &'a Region> + Clone,
    is_video: bool,
) -> bool {
    let rects = regions.map(|region| region.rect);
    let area = rects.clone().map(Rect::area).sum::<usize>() as f32;
    if area * BYTES_PER_NEW_PIXEL < MIN_FRAME_BYTES {
        return false;
    }
    // Repeats within one picture do not count: a page that fades has those too.
    let sample = text.sample(screen, spread(rects.clone(), SAMPLED_REGIONS), Repeats::OfEarlierSamples);
    let new_share = sample.new_ink as f32 / sample.ink.max(1) as f32;
    let bytes = area * BYTES_PER_NEW_PIXEL * sample.new_ink as f32 / sample.area.max(1) as f32;
    let video_bytes = rects.fold(Rect::EMPTY, Rect::union).area() as f32 * VIDEO_BYTES_PER_PIXEL;
    let (min_share, min_saving) = if is_video { (NEW_SHARE_TO_STOP, 1.0) } else { (NEW_SHARE_TO_START, MIN_SAVING) };
    new_share > min_share && bytes > MIN_FRAME_BYTES.max(video_bytes * min_saving)
}

/// Estimates the bytes of sending this text exact. Text that cannot exceed `of_interest` is not looked at.
pub(super) fn exact_bytes<'a>(
    text: &mut TextEncoder,
    screen: View<'_>,
    regions: impl Iterator<Item = &'a Region> + Clone,
    of_interest: usize,
) -> usize {
    let rects = regions.map(|region| region.rect);
    let worst = (rects.clone().map(Rect::area).sum::<usize>() as f32 * BYTES_PER_NEW_PIXEL) as usize;
    if worst <= of_interest {
        return worst;
    }
    let sample = text.sample(screen, spread(rects, SAMPLED_REGIONS_OF_PAGE), Repeats::WithinSample);
    (worst as f32 * sample.new_ink as f32 / sample.area.max(1) as f32) as usize
}

/// About `count` of `rects`. An odd step keeps them from lining up in one column of tiles.
fn spread(rects: impl Iterator<Item = Rect> + Clone, count: usize) -> impl Iterator<Item = Rect> {
    rects.clone().step_by((rects.count() / count) | 1)
}
