//! Plans an update. Each changed pixel takes the cheapest way that fits it: a move, the cache, a fill, the zstd stream,
//! a photograph or video.

mod anchors;
mod block;
mod cache;
mod changes;
mod coarse;
mod draft;
mod glyphs;
mod jobs;
mod motion;
mod moves;
mod reference;
mod regions;
mod reuse;
mod shrinker;
pub(crate) mod stream;
mod sweep;
mod thrift;

use std::time::Duration;

use framewire_sys::Simd;
pub use {
    draft::Summary,
    jobs::{OneThread, Workers},
    shrinker::Shrinker,
};

use self::{
    changes::Changes,
    draft::Draft,
    jobs::Batch,
    motion::Motion,
    reference::{Likeness, Reference},
    regions::{Coding, Content, Patch, Region},
    reuse::{Frame, Reuse},
    thrift::{ROUGH_JPEG, Thrift},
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
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// The most quality that can be seen in motion.
const MOTION_JPEG: u8 = 75;
/// What a rough photograph becomes first, since making it exact takes ten times as long.
const FAIR_JPEG: u8 = 60;
/// Making what is rough fair takes about this many times fewer bytes than making a photograph exact.
const FAIR_SAVING: usize = 8;
/// JPEG works in squares of up to 16 pixels, which makes it wasteful on anything thinner.
const THINNEST_JPEG: u32 = 16;
/// A strip of fewer pixels is as cheap exactly as it is as a JPEG.
const LEAST_JPEG_STRIP: usize = 24;

/// How much may be lost at first.
#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// From 1 to 99, or 100 to send nothing lossily.
    pub jpeg: u8,
    /// Photographs go exactly at once if an update has no more than this many pixels of them.
    pub exact_pixels: usize,
    /// What is good enough to stay: 100 for exact, or else a JPEG's quality.
    pub at_rest: u8,
    /// About the most bytes for the still pictures of one update. What is beyond goes roughly at first.
    pub budget: usize,
}

impl Quality {
    /// Nothing is sent lossily.
    pub const EXACT: Self = Self { jpeg: 100, exact_pixels: 0, at_rest: 100, budget: usize::MAX };
}

/// What the caller lends for one update.
pub struct Tools<'a> {
    /// The time since any fixed moment.
    pub now: Duration,
    /// How long the change has had to wait for the link or the frame rate.
    pub waited: Duration,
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
    thrift: Thrift,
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
            thrift: Thrift::new(),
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
        self.motion.skip(tools.waited);
        let (changes, reference) = (&mut self.changes, &mut self.reference);
        self.reuse.run(Frame { screen, now: tools.now, changes, reference, motion: &self.motion }, &mut self.draft);
        self.regions.clear();
        self.regions
            .extend(self.changes.tiles().iter().map(|&(tile, rect)| Region::new(self.simd, screen, tile, rect)));
        self.motion.observe(&self.regions, &self.reuse.sources, tools.now);
        let Tools { now, waited, quality, workers, video } = tools;
        // A film's first frames would fill a slow link as JPEGs, and one that turns out to be a photograph is refined
        // in any case. Where a JPEG would stay, it is worth waiting for a second frame.
        let is_strained =
            video.is_some() && !self.draft.summary.keyframe && Thrift::is_strained(&self.regions, quality.budget);
        self.motion.set_haste(u8::from(is_strained) + u8::from(is_strained && quality.at_rest == 100));
        // The next frame is likely to wait as long.
        let motion_ends = now + waited.min(LONGEST_WAIT) + MOTION_REST;
        let in_motion =
            self.regions.iter().filter(|region| self.motion.is_repeating(region.tile)).count() * 2 > self.regions.len();
        if let Some(video) = video {
            self.send_video(screen, now, motion_ends, video);
        }
        if self.reuse.moved_diagonally {
            regions::split_angles(self.simd, screen, &self.changes, &mut self.regions);
        }
        self.choose_stills(quality, now);
        let (jpeg, due) =
            if in_motion { (quality.jpeg.min(MOTION_JPEG), motion_ends) } else { (quality.jpeg, now + PHOTO_REST) };
        self.send_stills(screen, Quality { jpeg, ..quality }, due, workers)?;
        self.finish(out)
    }

    /// Sends the regions that are left. What goes lossily is `due` to be refined.
    fn send_stills(
        &mut self,
        screen: View<'_>,
        quality: Quality,
        due: Duration,
        workers: &dyn Workers,
    ) -> Result<(), Error> {
        let jpeg_quality = self.thrift.fit(&mut self.regions, quality.jpeg, quality.budget);
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        if (quality.at_rest..100).contains(&jpeg_quality) {
            cheapen_strips(&mut self.patches);
        }
        let batch = Batch {
            simd: self.simd,
            picture: screen,
            patches: &self.patches,
            jpeg_quality,
            text_quality: quality.at_rest,
        };
        self.draft.write(&batch, workers)?;

        let jpeg = match jpeg_quality {
            good if good >= quality.at_rest => Likeness::Final,
            ..ROUGH_JPEG => Likeness::Rough(due),
            _ => Likeness::Fair(due),
        };
        // In the order that the viewer paints them.
        let layer = |patch: &Patch| match patch.coding {
            Coding::Mosaic(_) => (0, Likeness::Rough(due)),
            Coding::Jpeg => (1, jpeg),
            _ => (2, Likeness::Final),
        };
        for turn in 0..3 {
            for patch in self.patches.iter().filter(|patch| layer(patch).0 == turn) {
                self.reference.draw(screen, patch.rect, layer(patch).1);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<Option<Summary>, Error> {
        let (start, text) = (out.len(), self.patches.iter().filter(|patch| patch.coding == Coding::Pixels));
        let summary = self.draft.finish(out)?;
        if summary.is_some_and(|summary| summary.mosaic == 0) {
            self.thrift
                .learn(text.map(|patch| patch.rect.area()).sum(), out.len() - start - self.draft.attachments.len());
        }
        Ok(summary)
    }

    /// Appends to `out` an update that brings about `pixels` of what has rested by `now` to `quality`, which is 100 for
    /// exact.
    pub fn refine(
        &mut self,
        now: Duration,
        pixels: usize,
        quality: u8,
        workers: &dyn Workers,
        out: &mut Vec<u8>,
    ) -> Result<Option<Summary>, Error> {
        self.draft.begin();
        // A request for everything at once has no use for a step between.
        let is_rough =
            pixels < usize::MAX && self.gather(pixels, FAIR_SAVING, |reference, tile| reference.take_rough(tile, now));
        if !is_rough && !self.gather(pixels, 1, |reference, tile| reference.take_due(tile, now)) {
            return Ok(None);
        }
        let jpeg_quality = if is_rough && quality == 100 { FAIR_JPEG } else { quality };
        for region in self.regions.iter_mut().filter(|region| jpeg_quality < 100 && suits_jpeg(region)) {
            region.coding = Coding::Jpeg;
        }
        let picture = self.reference.view();
        regions::join(self.simd, picture, &self.regions, &mut self.patches);
        if quality < 100 {
            cheapen_strips(&mut self.patches);
        }
        self.draft.write(
            &Batch { simd: self.simd, picture, patches: &self.patches, jpeg_quality, text_quality: quality },
            workers,
        )?;
        let is_fair = |patch: &&Patch| patch.coding == Coding::Jpeg && jpeg_quality < quality;
        let due = self.reference.next_due().unwrap_or_default();
        self.patches.iter().filter(is_fair).for_each(|patch| self.reference.mark_fair(patch.rect, due));
        self.patches.iter().filter(|patch| !is_fair(patch)).for_each(|patch| self.reference.mark_exact(patch.rect));
        self.finish(out)
    }

    /// Lists about `pixels` of what `take` gives for each tile, counting `saving` times less of all but the strips of
    /// photographs, which go exactly. Returns whether that is anything.
    fn gather(&mut self, pixels: usize, saving: usize, take: impl Fn(&mut Reference, usize) -> Option<Rect>) -> bool {
        self.regions.clear();
        let mut taken = 0;
        for tile in 0..self.grid.count() {
            if let Some(rect) = take(&mut self.reference, tile) {
                let region = Region::new(self.simd, self.reference.view(), tile, rect);
                let is_strip = region.content == Content::Photo && !suits_jpeg(&region);
                taken += rect.area().div_ceil(if is_strip { 1 } else { saving });
                self.regions.push(region);
                if taken >= pixels {
                    break;
                }
            }
        }
        taken > 0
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
    fn send_video(&mut self, screen: View<'_>, now: Duration, due: Duration, video: &mut dyn VideoEncoder) {
        let Some(area) = self.motion.choose(&mut self.regions, now) else { return };
        let Some(frame) = video.encode(screen.crop(area), self.needs_video_key, &mut self.draft.attachments) else {
            return self.regions.iter_mut().for_each(|region| region.coding = Coding::exact(region.content));
        };
        self.needs_video_key = false;
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        self.regions.retain(|region| region.coding != Coding::Video);
        self.rects.clear();
        self.rects.extend(self.patches.iter().filter(|patch| patch.coding == Coding::Video).map(|patch| patch.rect));
        self.draft.script.byte(op::VIDEO).uint(frame.codec as usize).uint(frame.flags()).rect(area);
        self.draft.script.uint(self.draft.attachments.len()).rects(&self.rects);
        for &rect in &self.rects {
            self.reference.draw(screen, rect, Likeness::Fair(due));
            self.draft.summary.video += rect.area();
        }
        self.reference.postpone(area, due);
    }

    /// Decides which photographs go lossy first.
    fn choose_stills(&mut self, quality: Quality, now: Duration) {
        let photos = self.regions.iter().filter(|region| region.content == Content::Photo);
        let pixels: usize = photos.map(|region| region.rect.area()).sum();
        for region in self.regions.iter_mut().filter(|region| quality.jpeg < 100 && suits_jpeg(region)) {
            // What keeps changing would not be seen exact anyway.
            if pixels > quality.exact_pixels || self.motion.is_hot(region.tile, now) {
                region.coding = Coding::Jpeg;
            }
        }
    }
}

fn suits_jpeg(region: &Region) -> bool {
    region.content == Content::Photo && region.rect.width.min(region.rect.height) >= THINNEST_JPEG
}

/// Where a JPEG is there to stay, even a thin one is cheaper than an exact strip, if it is long.
fn cheapen_strips(patches: &mut [Patch]) {
    for patch in patches.iter_mut().filter(|it| it.coding == Coding::Photo && it.rect.area() >= LEAST_JPEG_STRIP) {
        patch.coding = Coding::Jpeg;
    }
}
