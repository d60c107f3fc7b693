//! Plans an update. Each changed pixel takes the cheapest coding that fits: a move, the cache, a fill, the zstd stream,
//! a photograph or video.

mod anchors;
mod cache;
mod changes;
mod diff_pass;
mod downscaler;
mod glyphs;
mod jobs;
mod motion;
mod moves;
mod quantize;
mod rate_control;
mod reference;
mod regions;
mod reuse;
mod stream;
mod tile_mask;
mod update_builder;

use std::time::Duration;

use framewire_sys::Simd;
pub use {
    downscaler::Downscaler,
    jobs::{OneThread, Workers},
    update_builder::UpdateStats,
};

use self::{
    changes::ChangeMap,
    jobs::Batch,
    motion::MotionDetector,
    rate_control::{MIN_MEDIUM_JPEG_QUALITY, RateControl},
    reference::{Fidelity, PHOTO_REFINE_DELAY, Reference},
    regions::{Coding, Content, Patch, Region},
    reuse::{ReuseInput, ReuseStage},
    update_builder::UpdateBuilder,
};
use crate::{
    error::Error,
    format::{self, op},
    geometry::{Grid, Rect, Size},
    picture::View,
    video::VideoEncoder,
};

/// How long after motion an area is refined: longer than the gap between two frames of any video.
const MOTION_REFINE_DELAY: Duration = Duration::from_millis(300);
/// The limit on how far a slow link extends that delay.
const MAX_EXTRA_REFINE_DELAY: Duration = Duration::from_secs(1);
/// Higher JPEG quality is not visible in motion.
const MAX_MOTION_JPEG_QUALITY: u8 = 75;
/// A low-fidelity photograph is first refined to this quality, since making it exact takes ten times as long.
const MEDIUM_JPEG_QUALITY: u8 = 60;
/// Refining to medium fidelity takes about this many times fewer bytes than making a photograph exact.
const MEDIUM_SAVING: usize = 8;
/// JPEG works in blocks of up to 16 pixels square, which makes it wasteful on anything thinner.
const MIN_JPEG_SIDE: u32 = 16;
/// A strip of fewer pixels costs no more exact than as a JPEG.
const MIN_JPEG_STRIP_AREA: usize = 24;

/// How lossy an update may be.
#[derive(Clone, Copy, Debug)]
pub struct Quality {
    /// From 1 to 99, or 100 to send nothing lossily.
    pub jpeg: u8,
    /// Photographs are sent exact at once if an update has at most this many pixels of them.
    pub exact_pixels: usize,
    /// The quality at which refinement stops: 100 for exact, or else a JPEG quality.
    pub at_rest: u8,
    /// The approximate byte limit for one update's still pictures. The excess is first sent at low fidelity.
    pub budget: usize,
}

impl Quality {
    /// Nothing is sent lossily.
    pub const EXACT: Self = Self { jpeg: 100, exact_pixels: 0, at_rest: 100, budget: usize::MAX };
}

/// What the caller provides for one update.
pub struct EncodeContext<'a> {
    /// The time since any fixed moment.
    pub now: Duration,
    /// How long the change has had to wait for the link or the frame rate.
    pub waited: Duration,
    pub quality: Quality,
    pub workers: &'a dyn Workers,
    /// Without a video encoder, motion is sent as still pictures.
    pub video: Option<&'a mut dyn VideoEncoder>,
}

/// Encodes one lane. After an error the encoder is out of sync with its viewers, and must be replaced.
pub struct Encoder {
    simd: Simd,
    grid: Grid,
    changes: ChangeMap,
    reference: Reference,
    reuse: ReuseStage,
    motion: MotionDetector,
    builder: UpdateBuilder,
    rate_control: RateControl,
    needs_video_key: bool,
    // Kept between updates, so that a steady stream allocates nothing.
    rects: Vec<Rect>,
    regions: Vec<Region>,
    patches: Vec<Patch>,
}

impl Encoder {
    /// The first update is a keyframe.
    pub fn new(size: Size) -> Result<Self, Error> {
        format::check_size(size)?;
        let simd = Simd::best();
        let grid = Grid::new(size);
        let mut changes = ChangeMap::new(grid);
        let reuse = ReuseStage::new(simd, grid);
        changes.damage(size.rect());
        Ok(Self {
            simd,
            grid,
            changes,
            reference: Reference::new(simd, grid),
            motion: MotionDetector::new(grid),
            builder: UpdateBuilder::new(size, reuse.cache.slot_count())?,
            reuse,
            rate_control: RateControl::new(),
            needs_video_key: true,
            rects: Vec::with_capacity(grid.count()),
            regions: Vec::with_capacity(grid.count()),
            patches: Vec::with_capacity(grid.count()),
        })
    }

    /// Notes that `rect` may have changed. Damage accumulates until the next `encode`.
    pub fn damage(&mut self, rect: Rect) {
        self.changes.damage(rect);
    }

    pub fn has_damage(&self) -> bool {
        !self.changes.damaged().is_empty()
    }

    /// Pre-faults cache memory, which would otherwise slow the next update. Call this once the last update is sent.
    pub fn prepare(&mut self) {
        self.reuse.cache.prefault();
    }

    /// When `refine` next has work; `None` if the viewer's picture is exact.
    pub fn refine_at(&self) -> Option<Duration> {
        self.reference.next_due()
    }

    /// Appends to `out` the update that brings the viewer to `screen`, unless no pixel changed.
    ///
    /// # Panics
    /// If `screen` is not of this encoder's size.
    pub fn encode(
        &mut self,
        screen: View<'_>,
        tools: EncodeContext<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Option<UpdateStats>, Error> {
        assert_eq!(screen.size(), self.grid.size);
        self.builder.begin();
        self.motion.skip(tools.waited);
        let changes = &mut self.changes;
        let reference = &mut self.reference;
        self.reuse
            .run(ReuseInput { screen, now: tools.now, changes, reference, motion: &self.motion }, &mut self.builder);
        self.regions.clear();
        self.regions
            .extend(self.changes.tiles().iter().map(|&(tile, rect)| Region::new(self.simd, screen, tile, rect)));
        self.motion.observe(&self.regions, &self.reuse.sources, tools.now);
        let EncodeContext { now, waited, quality, workers, video } = tools;
        // Video starts early on a slow link: the first frames would fill the link as JPEGs, and a photograph mistaken
        // for video is refined anyway. If lossy pixels are never refined, it is worth waiting for a second frame.
        let is_over_budget = video.is_some()
            && !self.builder.summary.keyframe
            && RateControl::is_over_budget(&self.regions, quality.budget);
        self.motion.set_early_start(u8::from(is_over_budget) + u8::from(is_over_budget && quality.at_rest == 100));
        // The next frame is likely to wait as long.
        let motion_ends = now + waited.min(MAX_EXTRA_REFINE_DELAY) + MOTION_REFINE_DELAY;
        let in_motion =
            self.regions.iter().filter(|region| self.motion.is_repeating(region.tile)).count() * 2 > self.regions.len();
        if let Some(video) = video {
            self.send_video(screen, now, motion_ends, video);
        }
        if self.reuse.moved_diagonally {
            regions::split_l_shapes(self.simd, screen, &self.changes, &mut self.regions);
        }
        self.choose_stills(quality, now);
        let (jpeg, due) = if in_motion {
            (quality.jpeg.min(MAX_MOTION_JPEG_QUALITY), motion_ends)
        } else {
            (quality.jpeg, now + PHOTO_REFINE_DELAY)
        };
        self.send_stills(screen, Quality { jpeg, ..quality }, due, workers)?;
        self.finish(out)
    }

    /// Sends the remaining regions. Lossy regions are refined at `due`.
    fn send_stills(
        &mut self,
        screen: View<'_>,
        quality: Quality,
        due: Duration,
        workers: &dyn Workers,
    ) -> Result<(), Error> {
        let jpeg_quality = self.rate_control.fit(&mut self.regions, quality.jpeg, quality.budget);
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        if (quality.at_rest..100).contains(&jpeg_quality) {
            use_jpeg_for_strips(&mut self.patches);
        }
        let batch = Batch {
            simd: self.simd,
            picture: screen,
            patches: &self.patches,
            jpeg_quality,
            text_quality: quality.at_rest,
        };
        self.builder.write(&batch, workers)?;

        let jpeg = match jpeg_quality {
            good if good >= quality.at_rest => Fidelity::Final,
            ..MIN_MEDIUM_JPEG_QUALITY => Fidelity::Low(due),
            _ => Fidelity::Medium(due),
        };
        // In the order that the viewer paints them.
        let layer = |patch: &Patch| match patch.coding {
            Coding::Mosaic(_) => (0, Fidelity::Low(due)),
            Coding::Jpeg => (1, jpeg),
            _ => (2, Fidelity::Final),
        };
        for current_layer in 0..3 {
            for patch in self.patches.iter().filter(|patch| layer(patch).0 == current_layer) {
                self.reference.draw(screen, patch.rect, layer(patch).1);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<Option<UpdateStats>, Error> {
        let start = out.len();
        let text = self.patches.iter().filter(|patch| patch.coding == Coding::Pixels);
        let summary = self.builder.finish(out)?;
        if summary.is_some_and(|summary| summary.mosaic == 0) {
            self.rate_control.record_text_cost(
                text.map(|patch| patch.rect.area()).sum(),
                out.len() - start - self.builder.attachments.len(),
            );
        }
        Ok(summary)
    }

    /// Appends to `out` an update that refines roughly `pixels` pixels, of those due by `now`, to `quality`. A quality
    /// of 100 is exact.
    pub fn refine(
        &mut self,
        now: Duration,
        pixels: usize,
        quality: u8,
        workers: &dyn Workers,
        out: &mut Vec<u8>,
    ) -> Result<Option<UpdateStats>, Error> {
        self.builder.begin();
        // A request for everything at once skips the intermediate quality.
        let has_low_fidelity = pixels < usize::MAX
            && self
                .collect_refinements(pixels, MEDIUM_SAVING, |reference, tile| reference.take_low_fidelity(tile, now));
        let has_regions =
            has_low_fidelity || self.collect_refinements(pixels, 1, |reference, tile| reference.take_due(tile, now));
        if !has_regions {
            return Ok(None);
        }
        let jpeg_quality = if has_low_fidelity && quality == 100 { MEDIUM_JPEG_QUALITY } else { quality };
        for region in self.regions.iter_mut().filter(|region| jpeg_quality < 100 && suits_jpeg(region)) {
            region.coding = Coding::Jpeg;
        }
        let picture = self.reference.view();
        regions::join(self.simd, picture, &self.regions, &mut self.patches);
        if quality < 100 {
            use_jpeg_for_strips(&mut self.patches);
        }
        self.builder.write(
            &Batch { simd: self.simd, picture, patches: &self.patches, jpeg_quality, text_quality: quality },
            workers,
        )?;
        let is_medium = |patch: &&Patch| patch.coding == Coding::Jpeg && jpeg_quality < quality;
        let due = self.reference.next_due().unwrap_or_default();
        for patch in self.patches.iter().filter(is_medium) {
            self.reference.mark_medium_fidelity(patch.rect, due);
        }
        for patch in self.patches.iter().filter(|patch| !is_medium(patch)) {
            self.reference.mark_exact(patch.rect);
        }
        self.finish(out)
    }

    /// Fills `regions` with about `pixels` pixels from the rectangles that `take` returns. Areas count `saving` times
    /// less, except thin strips of photographs, which are sent exact. Returns whether any region was found.
    fn collect_refinements(
        &mut self,
        pixels: usize,
        saving: usize,
        take: impl Fn(&mut Reference, usize) -> Option<Rect>,
    ) -> bool {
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

    /// Makes this lane's next updates decodable after `other`'s as well as after its own. Both must have just encoded
    /// the same screen. The picture is kept, and the zstd stream, the video and the cache restart.
    pub fn absorb(&mut self, other: &Self) -> Result<(), Error> {
        assert_eq!(self.grid.size, other.grid.size);
        self.reference.merge(&other.reference);
        self.reference.clear_stamps();
        self.reuse.cache.invalidate();
        self.needs_video_key = true;
        self.builder.restart()
    }

    /// Sends the regions in sustained motion as a video frame, and removes them from `regions`.
    fn send_video(&mut self, screen: View<'_>, now: Duration, due: Duration, video: &mut dyn VideoEncoder) {
        let Some(area) = self.motion.choose(&mut self.regions, now) else { return };
        let Some(frame) = video.encode(screen.crop(area), self.needs_video_key, &mut self.builder.attachments) else {
            for region in &mut self.regions {
                region.coding = Coding::exact(region.content);
            }
            return;
        };
        self.needs_video_key = false;
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        self.regions.retain(|region| region.coding != Coding::Video);
        self.rects.clear();
        self.rects.extend(self.patches.iter().filter(|patch| patch.coding == Coding::Video).map(|patch| patch.rect));
        self.builder.script.byte(op::VIDEO).uint(frame.codec as usize).uint(frame.flags()).rect(area);
        self.builder.script.uint(self.builder.attachments.len()).rects(&self.rects);
        for &rect in &self.rects {
            self.reference.draw(screen, rect, Fidelity::Medium(due));
            self.builder.summary.video += rect.area();
        }
        self.reference.postpone(area, due);
    }

    /// Decides which photographs are first sent as JPEG.
    fn choose_stills(&mut self, quality: Quality, now: Duration) {
        let photos = self.regions.iter().filter(|region| region.content == Content::Photo);
        let pixels: usize = photos.map(|region| region.rect.area()).sum();
        for region in self.regions.iter_mut().filter(|region| quality.jpeg < 100 && suits_jpeg(region)) {
            // Content that keeps changing would never be seen exact anyway.
            if pixels > quality.exact_pixels || self.motion.is_hot(region.tile, now) {
                region.coding = Coding::Jpeg;
            }
        }
    }
}

fn suits_jpeg(region: &Region) -> bool {
    region.content == Content::Photo && region.rect.width.min(region.rect.height) >= MIN_JPEG_SIDE
}

/// If JPEG is the final quality, even a thin JPEG is cheaper than an exact strip, provided that the strip is long.
fn use_jpeg_for_strips(patches: &mut [Patch]) {
    for patch in
        patches.iter_mut().filter(|patch| patch.coding == Coding::Photo && patch.rect.area() >= MIN_JPEG_STRIP_AREA)
    {
        patch.coding = Coding::Jpeg;
    }
}
