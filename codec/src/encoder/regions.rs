//! Tells text from photographs, and joins the regions of neighbouring tiles that are coded alike.

use framewire_sys::Simd;

use super::changes::Changes;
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
    /// Text and interface repeat a neighbour or jump; a photograph drifts, and noise never repeats.
    pub(super) fn of(simd: Simd, view: View<'_>) -> Self {
        if let Some(colour) = view.flat_colour(simd) {
            return Self::Flat(colour);
        }
        let (width, height) = (view.size().width, view.size().height);
        // A single column is read as a row.
        if width == 1 {
            let mut row = [0; TILE as usize];
            row.iter_mut().zip(view.rows()).for_each(|(pixel, source)| *pixel = source[0]);
            let row = &row[..height.min(TILE) as usize];
            return Self::judge(row.len().saturating_sub(2) as u32, simd.count_texture(&row[1..], row));
        }
        let (mut samples, mut busy, mut soft) = (0, 0, 0);
        // About 500 pixels are enough. A single row has none above it, and is compared with itself, one pixel along.
        for y in (height.min(2) - 1..height).step_by((width * height / 512).max(1) as usize) {
            let (row, above) = if y == 0 { (&view.row(0)[1..], view.row(0)) } else { (view.row(y), view.row(y - 1)) };
            let counts = simd.count_texture(row, above);
            (samples, busy, soft) = (samples + row.len() as u32 - 1, busy + counts.0, soft + counts.1);
        }
        Self::judge(samples, (busy, soft))
    }

    fn judge(samples: u32, (busy, soft): (u32, u32)) -> Self {
        if samples >= 16 && (soft * 5 > samples || busy * 5 > samples * 4) { Self::Photo } else { Self::Text }
    }
}

/// How a region is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coding {
    Video,
    Jpeg,
    /// With squares of this side.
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
        let content = Content::of(simd, picture.crop(rect));
        Self { tile, rect, content, coding: Coding::exact(content) }
    }
}

/// What a dragged window uncovers at its corner is an angle, and the rectangle around that is mostly the window.
pub(super) fn split_angles(simd: Simd, picture: View<'_>, changes: &Changes, regions: &mut Vec<Region>) {
    for at in (0..regions.len()).rev() {
        let Region { tile, rect, .. } = regions[at];
        if rect.area() <= TRIFLE {
            continue;
        }
        let arms = changes.block(rect).bounds_in_two();
        if !arms[1].is_empty() && (arms[0].area() + arms[1].area()) * 2 < rect.area() {
            let [upper, lower] = arms.map(|arm| Region::new(simd, picture, tile, arm));
            regions[at] = upper;
            regions.insert(at + 1, lower);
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
const LARGEST_JOB: usize = 1 << 17;
/// So few pixels are not worth a look.
const TRIFLE: usize = 512;

impl Patch {
    /// The patch around both, unless it would send too much besides.
    fn joined(self, other: Self, across: bool) -> Option<Self> {
        let (rect, needed) = (self.rect.union(other.rect), self.needed + other.needed);
        let most = match self.coding {
            Coding::Fill(_) => needed,
            // Each JPEG takes time to set up, and what lies between photographs is photograph.
            Coding::Jpeg | Coding::Video if across => 2 * needed + 2048,
            // The blank around a line of text costs less than another operation, and words stay whole for zstd.
            Coding::Pixels | Coding::Mosaic(_) if across => 2 * needed + 256,
            Coding::Pixels | Coding::Mosaic(_) | Coding::Video => needed + needed / 8 + 128,
            Coding::Jpeg | Coding::Photo => (needed + needed / 16).min(LARGEST_JOB),
        };
        (self.coding == other.coding && rect.area() <= most).then_some(Self { rect, needed, ..self })
    }

    /// Whether what lies around the text that was added to `left` is a photograph, and so far from costing nothing.
    fn swallows_photograph(self, left: Self, simd: Simd, picture: View<'_>) -> bool {
        let waste = (self.rect.area() - left.rect.area()).saturating_sub(self.needed - left.needed);
        let from = if self.rect.height == left.rect.height { left.rect.right() } else { self.rect.x };
        matches!(self.coding, Coding::Pixels | Coding::Mosaic(_))
            && waste > TRIFLE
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
            left.joined(patch, true).filter(|&both| !both.swallows_photograph(left, simd, picture))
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
