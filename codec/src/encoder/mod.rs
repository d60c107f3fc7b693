//! Plans an update. Each changed pixel takes the cheapest way that fits it: a move, the cache, a fill, the zstd stream,
//! a photograph or video.

mod anchors;
mod block;
mod cache;
mod changes;
mod draft;
mod glyphs;
mod jobs;
mod motion;
mod moves;
mod reference;
mod regions;
mod reuse;
pub(crate) mod stream;
mod sweep;

use std::time::Duration;

use framewire_sys::Simd;
pub use {
    draft::Summary,
    jobs::{OneThread, Workers},
};

use self::{
    changes::Changes,
    draft::Draft,
    jobs::Batch,
    motion::Motion,
    reference::Reference,
    regions::{Coding, Content, Patch, Region},
    reuse::{Frame, Reuse},
};
use crate::{
    Error,
    format::{self, op},
    geometry::{Grid, Rect, Size},
    picture::View,
    video::VideoEncoder,
};

/// How long a photograph rests before it is refined.
const PHOTO_REST: Duration = Duration::from_millis(150);
/// The same for what has been in motion: longer than the gap between two frames of any film.
const MOTION_REST: Duration = Duration::from_millis(300);
/// The most quality that can be seen in motion.
const MOTION_JPEG: u8 = 75;
/// JPEG works in squares of up to 16 pixels, which makes it wasteful on anything thinner.
const THINNEST_JPEG: u32 = 16;

/// How much may be lost at first.
#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// From 1 to 100.
    pub jpeg: u8,
    /// Photographs go exactly at once if an update has no more than this many pixels of them.
    pub exact_pixels: usize,
}

impl Quality {
    /// Nothing is sent lossily.
    pub const EXACT: Self = Self { jpeg: 100, exact_pixels: usize::MAX };
}

/// What the caller lends for one update.
pub struct Tools<'a> {
    /// The time since any fixed moment.
    pub now: Duration,
    pub quality: Quality,
    pub workers: &'a dyn Workers,
    /// Without one, motion goes as still pictures.
    pub video: Option<&'a mut dyn VideoEncoder>,
}

/// Encodes one lane. After an error it is out of step with its viewers, and must be replaced.
pub struct Encoder {
    simd: Simd,
    grid: Grid,
    changes: Changes,
    reference: Reference,
    reuse: Reuse,
    motion: Motion,
    draft: Draft,
    needs_video_key: bool,
    // Kept between updates, so that a steady stream allocates nothing.
    rects: Vec<Rect>,
    regions: Vec<Region>,
    patches: Vec<Patch>,
}

impl Encoder {
    /// Its first update is a keyframe.
    pub fn new(size: Size) -> Result<Self, Error> {
        format::check_size(size)?;
        let (simd, grid) = (Simd::best(), Grid::new(size));
        let (mut changes, reuse) = (Changes::new(grid), Reuse::new(simd, grid));
        changes.damage(size.rect());
        Ok(Self {
            simd,
            grid,
            changes,
            reference: Reference::new(simd, grid),
            motion: Motion::new(grid),
            draft: Draft::new(size, reuse.cache.slot_count())?,
            reuse,
            needs_video_key: true,
            rects: Vec::with_capacity(grid.count()),
            regions: Vec::with_capacity(grid.count()),
            patches: Vec::with_capacity(grid.count()),
        })
    }

    /// Notes that `rect` may have changed. Damage piles up until the next `encode`.
    pub fn damage(&mut self, rect: Rect) {
        self.changes.damage(rect);
    }

    pub fn has_damage(&self) -> bool {
        !self.changes.damaged().is_empty()
    }

    /// Does now what would slow the next update. Call it once the last one has left.
    pub fn prepare(&mut self) {
        self.reuse.cache.warm();
    }

    /// When `refine` next has work; `None` if the viewer's picture is exact.
    pub fn refine_at(&self) -> Option<Duration> {
        self.reference.next_due()
    }

    /// Appends to `out` the update that brings the viewer to `screen`, unless no pixel changed.
    ///
    /// # Panics
    /// If `screen` is not of this encoder's size.
    pub fn encode(&mut self, screen: View<'_>, tools: Tools<'_>, out: &mut Vec<u8>) -> Result<Option<Summary>, Error> {
        assert_eq!(screen.size(), self.grid.size);
        self.draft.begin();
        let (changes, reference) = (&mut self.changes, &mut self.reference);
        self.reuse.run(Frame { screen, now: tools.now, changes, reference, motion: &self.motion }, &mut self.draft);
        self.regions.clear();
        self.regions
            .extend(self.changes.tiles().iter().map(|&(tile, rect)| Region::new(self.simd, screen, tile, rect)));
        self.motion.observe(&self.regions, &self.reuse.sources, tools.now);
        let Tools { now, quality, workers, video } = tools;
        let in_motion =
            self.regions.iter().filter(|region| self.motion.is_repeating(region.tile)).count() * 2 > self.regions.len();
        if let Some(video) = video {
            self.send_video(screen, now, video);
        }
        self.choose_stills(quality, now);
        regions::join(&self.regions, &mut self.patches);
        let jpeg_quality = if in_motion { quality.jpeg.min(MOTION_JPEG) } else { quality.jpeg };
        let batch = Batch { simd: self.simd, picture: screen, patches: &self.patches, jpeg_quality };
        self.draft.write(&batch, workers)?;

        let due = now + if in_motion { MOTION_REST } else { PHOTO_REST };
        for lossy in [true, false] {
            for patch in self.patches.iter().filter(|patch| (patch.coding == Coding::Jpeg) == lossy) {
                self.reference.draw(screen, patch.rect, lossy.then_some(due));
            }
        }
        self.draft.finish(out)
    }

    /// Appends to `out` an update that makes exact about `pixels` of what has rested by `now`, if anything has.
    pub fn refine(
        &mut self,
        now: Duration,
        pixels: usize,
        workers: &dyn Workers,
        out: &mut Vec<u8>,
    ) -> Result<Option<Summary>, Error> {
        self.draft.begin();
        self.regions.clear();
        let mut taken = 0;
        for tile in 0..self.grid.count() {
            if let Some(rect) = self.reference.take_due(tile, now) {
                self.regions.push(Region::new(self.simd, self.reference.view(), tile, rect));
                taken += rect.area();
                if taken >= pixels {
                    break;
                }
            }
        }
        if self.regions.is_empty() {
            return Ok(None);
        }
        regions::join(&self.regions, &mut self.patches);
        let batch = Batch { simd: self.simd, picture: self.reference.view(), patches: &self.patches, jpeg_quality: 0 };
        self.draft.write(&batch, workers)?;
        self.patches.iter().for_each(|patch| self.reference.mark_exact(patch.rect));
        self.draft.finish(out)
    }

    /// Makes this lane's next updates decode after `other`'s as well as after its own. Both have just encoded the same
    /// screen. The pixels stay; the compressor, the video and the cache start again.
    pub fn absorb(&mut self, other: &Self) -> Result<(), Error> {
        assert_eq!(self.grid.size, other.grid.size);
        self.reference.unite(&other.reference);
        self.reference.forget_stamps();
        self.reuse.cache.forget();
        self.needs_video_key = true;
        self.draft.restart()
    }

    /// Sends the regions in lasting motion as a video frame, and takes them off the list.
    fn send_video(&mut self, screen: View<'_>, now: Duration, video: &mut dyn VideoEncoder) {
        let Some(area) = self.motion.choose(&mut self.regions, now) else { return };
        let Some(frame) = video.encode(screen.crop(area), self.needs_video_key, &mut self.draft.attachments) else {
            return self.regions.iter_mut().for_each(|region| region.coding = Coding::exact(region.content));
        };
        self.needs_video_key = false;
        regions::join(&self.regions, &mut self.patches);
        self.regions.retain(|region| region.coding != Coding::Video);
        self.rects.clear();
        self.rects.extend(self.patches.iter().filter(|patch| patch.coding == Coding::Video).map(|patch| patch.rect));
        self.draft.script.byte(op::VIDEO).uint(frame.codec as usize).uint(frame.flags()).rect(area);
        self.draft.script.uint(self.draft.attachments.len()).rects(&self.rects);
        for &rect in &self.rects {
            self.reference.draw(screen, rect, Some(now + MOTION_REST));
            self.draft.summary.video += rect.area();
        }
        self.reference.postpone(area, now + MOTION_REST);
    }

    /// Decides which photographs go lossy first.
    fn choose_stills(&mut self, quality: Quality, now: Duration) {
        let photos = self.regions.iter().filter(|region| region.content == Content::Photo);
        let pixels: usize = photos.map(|region| region.rect.area()).sum();
        let is_lossless = quality.exact_pixels == usize::MAX;
        for region in self.regions.iter_mut().filter(|region| region.content == Content::Photo && !is_lossless) {
            let is_thin = region.rect.width.min(region.rect.height) < THINNEST_JPEG;
            // What keeps changing would not be seen exact anyway.
            if !is_thin && (pixels > quality.exact_pixels || self.motion.is_hot(region.tile, now)) {
                region.coding = Coding::Jpeg;
            }
        }
    }
}
