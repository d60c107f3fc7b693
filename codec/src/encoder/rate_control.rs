//! Keeps an update within a byte budget on a slow link.
//!
//! Skipping frames does not make a scroll cheaper: every row must still be sent, so updates would grow to whole pages,
//! and latency with them. Whatever does not fit is sent at low fidelity, and refined before anything else.

use super::regions::{Coding, Content, Region};

/// A smaller region, such as a glyph beside a large change, costs too little to be worth degrading.
const MAX_GLYPH_AREA: usize = 512;
const MAX_GLYPHS: usize = 4;
/// Pairs of a JPEG quality and its approximate bytes per pixel.
const JPEG_COSTS: [(u8, f32); 6] = [(99, 0.35), (78, 0.2), (60, 0.14), (40, 0.1), (20, 0.06), (10, 0.04)];
/// Bytes per block of a mosaic.
const TEXT_BLOCK_COST: f32 = 1.5;
const PHOTO_BLOCK_COST: f32 = 2.5;
/// A JPEG above this quality gets only one frame's share of the budget.
const MAX_FULL_BUDGET_QUALITY: u8 = 40;
/// About how many frame periods of the link the budget amounts to.
const FRAMES_PER_BUDGET: f32 = 6.0;
/// The limit on how far cheap text enlarges a slice, in case the text that follows is not cheap.
const MIN_REFINED_TEXT_COST: f32 = 0.1;
/// A JPEG below this quality has low fidelity.
pub(super) const MIN_MEDIUM_JPEG_QUALITY: u8 = 30;

pub(super) struct RateControl {
    /// A moving average of the bytes per pixel of text.
    text_cost: f32,
    /// The same for the last slices of refinement, each of which is much like the next.
    refined_text_cost: f32,
}

impl RateControl {
    pub(super) fn new() -> Self {
        Self { text_cost: 0.05, refined_text_cost: 1.0 }
    }

    /// What this many pixels of text have recently taken.
    pub(super) fn text_bytes(&self, pixels: usize) -> usize {
        (pixels as f32 * self.text_cost) as usize
    }

    /// Records that refining `pixels` pixels of text took `bytes` bytes.
    pub(super) fn record_refined_text_cost(&mut self, pixels: usize, bytes: usize) {
        if pixels > 0 {
            self.refined_text_cost = (bytes as f32 / pixels as f32).max(self.refined_text_cost / 2.0);
            self.refined_text_cost = self.refined_text_cost.clamp(MIN_REFINED_TEXT_COST, 1.0);
        }
    }

    /// About the bytes that making a region exact takes.
    pub(super) fn exact_cost(&self, region: &Region) -> usize {
        match region.content {
            Content::Flat(_) => 1,
            Content::Text => (region.rect.area() as f32 * self.refined_text_cost).ceil() as usize,
            Content::Photo => region.rect.area(),
        }
    }

    /// Records that `pixels` pixels of text took `bytes` bytes.
    pub(super) fn record_text_cost(&mut self, pixels: usize, bytes: usize) {
        let weight = (pixels as f32 / 400_000.0).min(0.7);
        let change = bytes as f32 / pixels.max(1) as f32 - self.text_cost;
        // A blank stretch says little about the text that follows it.
        self.text_cost += change * if change < 0.0 { weight / 4.0 } else { weight };
    }

    /// Whether the photographs among `regions` are too much to send as still pictures frame after frame.
    pub(super) fn is_over_budget(regions: &[Region], budget: usize) -> bool {
        let photos = regions.iter().filter(|region| region.content == Content::Photo);
        photos.map(|region| region.rect.area()).sum::<usize>() as f32 * JPEG_COSTS[1].1 * FRAMES_PER_BUDGET
            > budget as f32
    }

    /// Turns regions into mosaics until they fit in about `budget` bytes. Returns the quality for those left as JPEG.
    pub(super) fn fit(regions: &mut [Region], text_bytes: usize, mut jpeg: u8, budget: usize) -> u8 {
        let pixels = |coding| {
            regions.iter().filter(|region| region.coding == coding).map(|region| region.rect.area()).sum::<usize>()
        };
        let [text, photos] = [Coding::Pixels, Coding::Jpeg].map(|coding| pixels(coding) as f32);
        let budget = budget as f32;
        let text_bytes = text_bytes as f32;
        // Text comes first, but leaves photographs enough to be recognisable.
        let degrades_text = text_bytes > budget * if photos > 0.0 { 0.8 } else { 1.0 };
        let remaining = budget - if degrades_text { budget / 2.0 } else { text_bytes };
        // A photograph may be a video's first frame, which must not delay the next frame for long.
        let fits = |&(quality, cost): &(u8, f32)| {
            photos * cost <= if quality > MAX_FULL_BUDGET_QUALITY { remaining / FRAMES_PER_BUDGET } else { remaining }
        };
        let fitting = JPEG_COSTS.into_iter().find(fits);
        jpeg = jpeg.min(fitting.map_or(1, |(quality, _)| quality));

        let block_side = |bytes: f32, room: f32| {
            [4u8, 8, 16].into_iter().find(|&side| bytes / f32::from(side).powi(2) <= room).unwrap_or(32)
        };
        // Strips too thin for JPEG are sent exact, at about a byte per pixel.
        let degrades_strips = pixels(Coding::Photo) as f32 > budget / 2.0;
        let areas = regions.iter().filter(|region| region.coding == Coding::Pixels).map(|region| region.rect.area());
        let spares_glyphs = areas.filter(|&area| area < MAX_GLYPH_AREA).count() <= MAX_GLYPHS;
        for region in regions.iter_mut() {
            region.coding = match region.coding {
                Coding::Photo if degrades_strips => Coding::Mosaic(16),
                Coding::Pixels if degrades_text && !(spares_glyphs && region.rect.area() < MAX_GLYPH_AREA) => {
                    Coding::Mosaic(block_side(text * TEXT_BLOCK_COST, budget / 2.0))
                }
                Coding::Jpeg if fitting.is_none() => Coding::Mosaic(block_side(photos * PHOTO_BLOCK_COST, remaining)),
                coding => coding,
            };
        }
        jpeg
    }
}
