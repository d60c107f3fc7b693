//! Plans an update. Each changed pixel takes the cheapest coding that fits: a move, the cache, a fill, the zstd stream,
//! a photograph or video.

mod anchors;
mod cache;
mod changes;
mod column_index;
mod diff_pass;
mod downscaler;
mod glyphs;
mod jobs;
mod lines;
mod motion;
mod moves;
mod quantize;
mod rate_control;
mod reference;
mod regions;
mod reuse;
mod stream;
mod text;
mod text_cost;
mod tile_mask;
mod update_builder;

use std::time::Duration;

use framewire_sys::Simd;
pub use {
    downscaler::Downscaler,
    jobs::{OneThread, Workers},
    update_builder::{OptionalOps, UpdateStats},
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
    video::{VideoEncoder, VideoFrame},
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
/// A slice of refinement whose content is cheap may grow to this many pixels.
const MAX_GROWN_SLICE_AREA: usize = 1 << 17;
/// Text starts as video if sending it exact would take more than this share of an update's budget.
const TEXT_SHARE_OF_BUDGET: usize = 5;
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

/// Encodes one lane. After an error the encoder is out of sync with its viewers, until it is reset.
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
    pub fn new(size: Size, ops: OptionalOps) -> Result<Self, Error> {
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
            builder: UpdateBuilder::new(simd, size, reuse.cache.slot_count(), ops)?,
            reuse,
            rate_control: RateControl::new(),
            needs_video_key: true,
            rects: Vec::with_capacity(grid.count()),
            regions: Vec::with_capacity(grid.count()),
            patches: Vec::with_capacity(grid.count()),
        })
    }

    /// Starts again with a keyframe, like a new encoder. It keeps its memory, since faulting in a picture's pages takes tens
    /// of milliseconds in a virtual machine.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.changes.damage(self.grid.size.rect());
        self.reference.clear();
        self.reuse.cache.clear();
        self.motion = MotionDetector::new(self.grid);
        self.rate_control = RateControl::new();
        self.needs_video_key = true;
        self.builder.reset()
    }

    /// Whether this encoder is what [`Encoder::new`] makes of these arguments.
    pub fn is_for(&self, size: Size, ops: OptionalOps) -> bool {
        self.grid.size == size && self.builder.ops() == ops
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
        let damaged = self.changes.damaged();
        let changes = &mut self.changes;
        let reference = &mut self.reference;
        self.reuse
            .run(ReuseInput { screen, now: tools.now, changes, reference, motion: &self.motion }, &mut self.builder);
        self.regions.clear();
        let continues_video = self.motion.continues_video(self.changes.tiles().len(), tools.now);
        for &(tile, rect) in self.changes.tiles() {
            self.regions.push(match self.motion.video_content(tile) {
                Some(content) if continues_video => Region::showing(content, tile, rect),
                _ => Region::new(self.simd, screen, tile, rect),
            });
        }
        self.motion.observe(&self.regions, &self.reuse.sources, self.builder.summary.keyframe, tools.now);
        let EncodeContext { now, waited, quality, workers, video } = tools;
        // The next frame is likely to wait as long.
        let motion_ends = now + waited.min(MAX_EXTRA_REFINE_DELAY) + MOTION_REFINE_DELAY;
        let in_motion =
            self.regions.iter().filter(|region| self.motion.is_repeating(region.tile)).count() * 2 > self.regions.len();
        if let Some(video) = video {
            self.assess(screen, quality, continues_video, now);
            if let Some(area) = self.motion.choose(&mut self.regions, damaged, now) {
                self.send_video(screen, area, motion_ends, video);
            }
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
        self.finish(out, false)
    }

    /// Tells the motion detector whether text is cheaper as video, and how soon video should start.
    fn assess(&mut self, screen: View<'_>, quality: Quality, continues_video: bool, now: Duration) {
        // Video starts early on a slow link: the first frames would fill the link as stills, and a still mistaken for
        // video is refined anyway. If lossy pixels are never refined, it is worth waiting for a second frame.
        let is_keyframe = self.builder.summary.keyframe;
        let early_frames = if quality.at_rest == 100 { 2 } else { 1 };
        let is_over_budget = !is_keyframe && RateControl::is_over_budget(&self.regions, quality.budget);
        let photo_frames = if is_over_budget { early_frames } else { 0 };
        self.motion.set_early_start(photo_frames, 0);
        let Some(text) = self.builder.text.as_mut().filter(|_| !continues_video) else { return };

        let changing = self.regions.iter().filter(|region| self.motion.is_changing_text(region.tile, now));
        let is_video = text_cost::exceeds_video(text, screen, changing, self.motion.is_text_video(now));
        let new = self.regions.iter().filter(|region| self.motion.is_new_text(region.tile));
        let text_budget = quality.budget / TEXT_SHARE_OF_BUDGET;
        let starts_early = !is_video
            && !is_keyframe
            && quality.at_rest == 100
            && text_cost::exact_bytes(text, screen, new, text_budget) > text_budget;
        self.motion.set_text_is_video(is_video || starts_early);
        if starts_early {
            self.motion.set_early_start(early_frames, early_frames);
        }
    }

    /// Sends the remaining regions. Lossy regions are refined at `due`.
    fn send_stills(
        &mut self,
        screen: View<'_>,
        quality: Quality,
        due: Duration,
        workers: &dyn Workers,
    ) -> Result<(), Error> {
        let text_regions = self.regions.iter().filter(|region| region.coding == Coding::Pixels);
        let mut text_bytes = self.rate_control.text_bytes(text_regions.clone().map(|region| region.rect.area()).sum());
        // The average may be of very different text, which is no reason to degrade this.
        if let Some(text) = self.builder.text.as_mut().filter(|_| text_bytes > quality.budget / 2) {
            text_bytes = text_bytes.min(text_cost::exact_bytes(text, screen, text_regions, 0));
        }
        let jpeg_quality = RateControl::fit(&mut self.regions, text_bytes, quality.jpeg, quality.budget);
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        if (quality.at_rest..100).contains(&jpeg_quality) {
            use_jpeg_for_strips(&mut self.patches);
        }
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
        // Text may be painted beyond its patches, so it is read from the picture that the viewer is to have.
        let picture = self.reference.view();
        let text_quality = quality.at_rest;
        self.builder
            .write(&Batch { simd: self.simd, picture, patches: &self.patches, jpeg_quality, text_quality }, workers)
    }

    fn finish(&mut self, out: &mut Vec<u8>, is_refinement: bool) -> Result<Option<UpdateStats>, Error> {
        let start = out.len();
        let text = self.patches.iter().filter(|patch| patch.coding == Coding::Pixels);
        let summary = self.builder.finish(out)?;
        if summary.is_some_and(|summary| summary.mosaic == 0) {
            let pixels = text.map(|patch| patch.rect.area()).sum();
            let bytes = out.len() - start - self.builder.attachments.len();
            self.rate_control.record_text_cost(pixels, bytes);
            if is_refinement {
                self.rate_control.record_refined_text_cost(pixels, bytes);
            }
        }
        Ok(summary)
    }

    /// Appends to `out` an update that refines some of the pixels due by `now` to `quality`, where 100 is exact. It
    /// takes about as many bytes as `pixels` pixels of a photograph would.
    pub fn refine(
        &mut self,
        now: Duration,
        pixels: usize,
        quality: u8,
        workers: &dyn Workers,
        out: &mut Vec<u8>,
    ) -> Result<Option<UpdateStats>, Error> {
        if self.refine_at().is_none() {
            return Ok(None);
        }
        self.builder.begin();
        // A request for everything at once skips the intermediate quality.
        let medium_cost = |_: &RateControl, region: &Region| {
            // Thin strips of photographs are sent exact.
            let is_strip = region.content == Content::Photo && !suits_jpeg(region);
            region.rect.area().div_ceil(if is_strip { 1 } else { MEDIUM_SAVING })
        };
        let final_cost = |rate_control: &RateControl, region: &Region| {
            if quality == 100 { rate_control.exact_cost(region) } else { region.rect.area() }
        };
        let has_low_fidelity = pixels < usize::MAX
            && self.collect_refinements(pixels, medium_cost, |reference, tile| reference.take_low_fidelity(tile, now));
        let has_regions = has_low_fidelity
            || self.collect_refinements(pixels, final_cost, |reference, tile| reference.take_due(tile, now));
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
        self.finish(out, true)
    }

    /// Fills `regions` from the rectangles that `take` returns, until their `cost` adds up to `pixels`. Returns whether
    /// any region was found.
    fn collect_refinements(
        &mut self,
        pixels: usize,
        cost: impl Fn(&RateControl, &Region) -> usize,
        take: impl Fn(&mut Reference, usize) -> Option<Rect>,
    ) -> bool {
        self.regions.clear();
        let mut total_cost = 0;
        let mut area = 0;
        for tile in 0..self.grid.count() {
            if let Some(rect) = take(&mut self.reference, tile) {
                let region = Region::new(self.simd, self.reference.view(), tile, rect);
                total_cost += cost(&self.rate_control, &region);
                area += rect.area();
                self.regions.push(region);
                if total_cost >= pixels || area >= pixels.max(MAX_GROWN_SLICE_AREA) {
                    break;
                }
            }
        }
        !self.regions.is_empty()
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
    fn send_video(&mut self, screen: View<'_>, area: Rect, due: Duration, video: &mut dyn VideoEncoder) {
        let Some(frame) = self.encode_frame(screen, area, due, video) else {
            for region in &mut self.regions {
                region.coding = Coding::exact(region.content);
            }
            self.motion.cancel_frame();
            return;
        };
        self.needs_video_key = false;
        self.regions.retain(|region| region.coding != Coding::Video);
        self.builder.script.byte(op::VIDEO).uint(frame.codec as usize).uint(frame.flags()).rect(area);
        self.builder.script.uint(self.builder.attachments.len()).rects(&self.rects);
        self.builder.summary.video = self.rects.iter().map(|rect| rect.area()).sum();
        self.reference.postpone(area, due);
    }

    /// Leaves the rectangles that the frame paints in `rects`.
    fn encode_frame(
        &mut self,
        screen: View<'_>,
        area: Rect,
        due: Duration,
        video: &mut dyn VideoEncoder,
    ) -> Option<VideoFrame> {
        let picture = screen.crop(area);
        if !video.begin(picture, self.needs_video_key) {
            return None;
        }
        regions::join(self.simd, screen, &self.regions, &mut self.patches);
        self.rects.clear();
        self.rects.extend(self.patches.iter().filter(|patch| patch.coding == Coding::Video).map(|patch| patch.rect));
        // Each band is read from memory once, for both its copy and its conversion.
        for band in self.rects.iter().flat_map(|rect| rect.bands()) {
            self.reference.draw(screen, band, Fidelity::Medium(due));
            video.update(picture, band.within(area));
        }
        video.finish(&mut self.builder.attachments)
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
