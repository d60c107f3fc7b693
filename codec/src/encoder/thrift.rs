//! Keeps an update within what a slow link carries in a moment.
//!
//! Skipping frames does not make a scroll cheaper: every row must still be sent, so updates would grow to whole pages
//! and the delay with them. What does not fit goes as a rough likeness, which is refined before anything else.

use super::regions::{Coding, Content, Region};

/// A glyph beside a large change costs too little to be made rough.
const LEAST_AREA: usize = 512;
const MOST_GLYPHS: usize = 4;
/// A JPEG's quality, and about how many bytes a pixel that takes.
const JPEG_COSTS: [(u8, f32); 6] = [(99, 0.35), (78, 0.2), (60, 0.14), (40, 0.1), (20, 0.06), (10, 0.04)];
/// Bytes for each block of a mosaic of text, and of a photograph.
const BLOCK_COSTS: [f32; 2] = [1.5, 2.5];
/// A JPEG above this quality gets only a part of the budget: about one frame's time of the link.
const MODEST_JPEG: u8 = 40;
const MOMENTS: f32 = 6.0;
/// A JPEG below this quality is rough.
pub(super) const ROUGH_JPEG: u8 = 30;

pub(super) struct Thrift {
    /// Bytes for a pixel of text, as it has been lately.
    text_cost: f32,
}

impl Thrift {
    pub(super) fn new() -> Self {
        Self { text_cost: 0.05 }
    }

    /// Notes what so many pixels of text took.
    pub(super) fn learn(&mut self, pixels: usize, bytes: usize) {
        let weight = (pixels as f32 / 400_000.0).min(0.7);
        let change = bytes as f32 / pixels.max(1) as f32 - self.text_cost;
        // A blank stretch says little about the text that follows it.
        self.text_cost += change * if change < 0.0 { weight / 4.0 } else { weight };
    }

    /// Whether the photographs among `regions` are too much to send as still pictures frame after frame.
    pub(super) fn is_strained(regions: &[Region], budget: usize) -> bool {
        let photos = regions.iter().filter(|region| region.content == Content::Photo);
        photos.map(|region| region.rect.area()).sum::<usize>() as f32 * JPEG_COSTS[1].1 * MOMENTS > budget as f32
    }

    /// Turns regions into mosaics until they fit in about `budget` bytes. Returns the quality for those left as JPEG.
    pub(super) fn fit(&self, regions: &mut [Region], mut jpeg: u8, budget: usize) -> u8 {
        let pixels = |coding| {
            regions.iter().filter(|region| region.coding == coding).map(|region| region.rect.area()).sum::<usize>()
        };
        let [text, photos] = [Coding::Pixels, Coding::Jpeg].map(|coding| pixels(coding) as f32);
        let (budget, text_bytes) = (budget as f32, text * self.text_cost);
        // Text comes first, but leaves photographs enough to be made out.
        let is_text_rough = text_bytes > budget * if photos > 0.0 { 0.8 } else { 1.0 };
        let left = budget - if is_text_rough { budget / 2.0 } else { text_bytes };
        // A photograph may be a film's first frame, which the next must not have to wait long for.
        let fits =
            |&(quality, cost): &(u8, f32)| photos * cost <= if quality > MODEST_JPEG { left / MOMENTS } else { left };
        let fitting = JPEG_COSTS.into_iter().find(fits);
        jpeg = jpeg.min(fitting.map_or(1, |(quality, _)| quality));

        let block = |bytes: f32, room: f32| {
            [4u8, 8, 16].into_iter().find(|&side| bytes / f32::from(side).powi(2) <= room).unwrap_or(32)
        };
        // Strips too thin for JPEG go exactly, at about a byte a pixel.
        let are_strips_rough = pixels(Coding::Photo) as f32 > budget / 2.0;
        let areas = regions.iter().filter(|region| region.coding == Coding::Pixels).map(|region| region.rect.area());
        let spares_glyphs = areas.filter(|&area| area < LEAST_AREA).count() <= MOST_GLYPHS;
        for region in regions.iter_mut() {
            region.coding = match region.coding {
                Coding::Photo if are_strips_rough => Coding::Mosaic(16),
                Coding::Pixels if is_text_rough && !(spares_glyphs && region.rect.area() < LEAST_AREA) => {
                    Coding::Mosaic(block(text * BLOCK_COSTS[0], budget / 2.0))
                }
                Coding::Jpeg if fitting.is_none() => Coding::Mosaic(block(photos * BLOCK_COSTS[1], left)),
                coding => coding,
            };
        }
        jpeg
    }
}
