//! Classifies regions as flat, text or photograph, and joins adjacent regions that have the same coding.

use framewire_sys::Simd;

use super::changes::ChangeMap;
use crate::{
    geometry::{Rect, TILE},
    picture::View,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Flat(u32),
    Text,
    Photo,
}

impl Content {
    /// Text and UI pixels either repeat a neighbour or jump. A photograph changes gradually, and noise never repeats.
    pub(super) fn of(simd: Simd, view: View<'_>) -> Self {
        if let Some(colour) = view.flat_colour(simd) {
            return Self::Flat(colour);
        }
        let width = view.size().width;
        let height = view.size().height;
        // A single column is read as a row.
        if width == 1 {
            let mut row = [0; TILE as usize];
            for (pixel, source) in row.iter_mut().zip(view.rows()) {
                *pixel = source[0];
            }
            let row = &row[..height.min(TILE) as usize];
            return Self::classify(row.len().saturating_sub(2) as u32, simd.count_texture(&row[1..], row));
        }
        let mut samples = 0;
        let mut busy = 0;
        let mut soft = 0;
        // About 500 pixels are enough. An area the shape of a glyph needs only every other row.
        let is_glyph = (width..=3 * width).contains(&height) && height >= 16;
        let step = (width * height / 512).max(if is_glyph { 2 } else { 1 });
        // A single row has none above it, and is compared with itself, one pixel along.
        for y in (height.min(2) - 1..height).step_by(step as usize) {
            let (row, above) = if y == 0 { (&view.row(0)[1..], view.row(0)) } else { (view.row(y), view.row(y - 1)) };
            let counts = simd.count_texture(row, above);
            samples += row.len() as u32 - 1;
            busy += counts.0;
            soft += counts.1;
        }
        Self::classify(samples, (busy, soft))
    }

    fn classify(samples: u32, (busy, soft): (u32, u32)) -> Self {
        if samples >= 16 && (soft * 5 > samples || busy * 5 > samples * 4) { Self::Photo } else { Self::Text }
    }
}

/// How a region is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coding {
    Video,
    Jpeg,
    /// One colour for each square of this side.
    Mosaic(u8),
    Photo,
    Pixels,
    Fill(u32),
}

impl Coding {
    pub(super) fn exact(content: Content) -> Self {
        match content {
            Content::Flat(colour) => Self::Fill(colour),
            Content::Text => Self::Pixels,
            Content::Photo => Self::Photo,
        }
    }
}

/// What is left to send of one tile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub(super) tile: usize,
    pub(super) rect: Rect,
    pub(super) content: Content,
    pub(super) coding: Coding,
}

impl Region {
    pub(super) fn new(simd: Simd, picture: View<'_>, tile: usize, rect: Rect) -> Self {
        Self::showing(Content::of(simd, picture.crop(rect)), tile, rect)
    }

    pub(super) fn showing(content: Content, tile: usize, rect: Rect) -> Self {
        Self { tile, rect, content, coding: Coding::exact(content) }
    }
}

/// Splits the L shape that a dragged window uncovers at its corner, whose bounding box is mostly the window.
pub(super) fn split_l_shapes(simd: Simd, picture: View<'_>, changes: &ChangeMap, regions: &mut Vec<Region>) {
    for index in (0..regions.len()).rev() {
        let Region { tile, rect, .. } = regions[index];
        if rect.area() <= NEGLIGIBLE_AREA {
            continue;
        }
        let arms = changes.mask(rect).split_bounds();
        if !arms[1].is_empty() && (arms[0].area() + arms[1].area()) * 2 < rect.area() {
            let [upper, lower] = arms.map(|arm| Region::new(simd, picture, tile, arm));
            regions[index] = upper;
            regions.insert(index + 1, lower);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Patch {
    pub(super) rect: Rect,
    pub(super) coding: Coding,
    /// The pixels of `rect` that had to be sent.
    needed: usize,
}

/// A photograph is cut into jobs of at most this many pixels, so that several threads can share it.
const MAX_JOB_AREA: usize = 1 << 17;
/// Areas this small are not worth analysing.
const NEGLIGIBLE_AREA: usize = 512;

impl Patch {
    /// The patch around both, unless that would send too many unchanged pixels.
    fn joined(self, other: Self, is_horizontal: bool) -> Option<Self> {
        let rect = self.rect.union(other.rect);
        let needed = self.needed + other.needed;
        let max_area = match self.coding {
            Coding::Fill(_) => needed,
            // Each JPEG takes time to set up, and the gap between two photographic regions is photographic too.
            Coding::Jpeg | Coding::Video if is_horizontal => 2 * needed + 2048,
            // The blank around a line of text costs less than another operation, and words stay whole for zstd.
            Coding::Pixels | Coding::Mosaic(_) if is_horizontal => 2 * needed + 256,
            Coding::Pixels | Coding::Mosaic(_) | Coding::Video => needed + needed / 8 + 128,
            Coding::Jpeg | Coding::Photo => (needed + needed / 16).min(MAX_JOB_AREA),
        };
        (self.coding == other.coding && rect.area() <= max_area).then_some(Self { rect, needed, ..self })
    }

    /// Whether joining text onto `left` also took in a photograph, which is expensive to send as text.
    fn includes_photograph(self, left: Self, simd: Simd, picture: View<'_>) -> bool {
        let waste = (self.rect.area() - left.rect.area()).saturating_sub(self.needed - left.needed);
        let from = if self.rect.height == left.rect.height { left.rect.right() } else { self.rect.x };
        matches!(self.coding, Coding::Pixels | Coding::Mosaic(_))
            && waste > NEGLIGIBLE_AREA
            && Content::of(simd, picture.crop(Rect { x: from, width: self.rect.right() - from, ..self.rect }))
                == Content::Photo
    }
}

/// Joins `regions`, which are in tile order, into `patches`: first along each band of tiles, then down.
pub(super) fn join(simd: Simd, picture: View<'_>, regions: &[Region], patches: &mut Vec<Patch>) {
    patches.clear();
    let mut open: Option<(usize, Patch)> = None;
    for region in regions {
        let patch = Patch { rect: region.rect, coding: region.coding, needed: region.rect.area() };
        let beside = open.filter(|&(tile, _)| tile + 1 == region.tile && region.rect.x >= TILE);
        let joined = beside.and_then(|(_, left)| {
            left.joined(patch, true).filter(|&both| !both.includes_photograph(left, simd, picture))
        });
        if let (None, Some((_, done))) = (joined, open) {
            join_down(patches, done);
        }
        open = Some((region.tile, joined.unwrap_or(patch)));
    }
    if let Some((_, done)) = open {
        join_down(patches, done);
    }
}

fn join_down(patches: &mut Vec<Patch>, mut patch: Patch) {
    patch.needed = patch.rect.area();
    for above in patches.iter_mut().rev().take(64).filter(|above| above.rect.bottom() == patch.rect.y) {
        if let Some(joined) = above.joined(patch, false) {
            *above = joined;
            return;
        }
    }
    patches.push(patch);
}
