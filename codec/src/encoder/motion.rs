//! Distinguishes sustained motion from other change, and keeps the video area fitted to that motion.
//!
//! The detector sees only what moves and the cache did not explain, so a scroll or a drag never looks like video.

use std::time::Duration;

use super::regions::{Coding, Content, Region};
use crate::geometry::{Grid, Rect, Size, TILE};

/// Changes further apart than this are not motion.
const MAX_GAP: Duration = Duration::from_millis(250);
/// A tile is hot after this many consecutive changes.
const HOT_THRESHOLD: u8 = 3;
/// Smaller changes, such as a glyph or a caret, add no heat.
const MIN_HEATING_AREA: usize = 512;
/// Hardware encoders refuse smaller frames, and smaller areas are cheap as still pictures.
const MIN_VIDEO_SIZE: Size = Size::new(160, 96);
/// How long an area outlives its motion, and how often it is refitted. Each new area costs a key frame.
const AREA_LIFETIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
struct TileActivity {
    rect: Rect,
    changed_at: Duration,
    heat: u8,
    is_photo: bool,
    /// The tile has been sent as video since the video last paused.
    was_video: bool,
}

struct VideoArea {
    rect: Rect,
    used_at: Duration,
    /// The bounds of the motion since `fitted_at`.
    motion_bounds: Rect,
    fitted_at: Duration,
}

pub(super) struct MotionDetector {
    grid: Grid,
    tiles: Vec<TileActivity>,
    area: Option<VideoArea>,
    /// The heat at which a photographic tile counts as hot.
    photo_threshold: u8,
}

impl MotionDetector {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, tiles: vec![TileActivity::default(); grid.count()], area: None, photo_threshold: HOT_THRESHOLD }
    }

    /// Starts video this many frames sooner than usual.
    pub(super) fn set_early_start(&mut self, frames: u8) {
        self.photo_threshold = HOT_THRESHOLD - frames;
    }

    /// Excludes the time that a change had to wait from every gap, since skipped frames are still motion.
    pub(super) fn skip(&mut self, time: Duration) {
        if !time.is_zero() {
            for tile in &mut self.tiles {
                tile.changed_at += time;
            }
            if let Some(area) = &mut self.area {
                area.used_at += time;
                area.fitted_at += time;
            }
        }
    }

    /// Whether the same pixels of this tile keep changing.
    pub(super) fn is_hot(&self, tile: usize, now: Duration) -> bool {
        let tile = &self.tiles[tile];
        let threshold = if tile.is_photo { self.photo_threshold } else { HOT_THRESHOLD };
        tile.heat >= threshold && now.saturating_sub(tile.changed_at) <= MAX_GAP
    }

    /// Whether the change just observed in this tile came soon after another.
    pub(super) fn is_repeating(&self, tile: usize) -> bool {
        self.tiles[tile].heat > 1
    }

    /// Whether this tile shows video-like content. Flat and still parts count once they have been sent as video.
    pub(super) fn is_video(&self, tile: usize, now: Duration) -> bool {
        self.is_moving_photo(tile, now) || self.tiles[tile].was_video && self.is_playing(now)
    }

    fn is_moving_photo(&self, tile: usize, now: Duration) -> bool {
        self.is_hot(tile, now) && self.tiles[tile].is_photo
    }

    /// Whether video is playing anywhere.
    pub(super) fn is_playing(&self, now: Duration) -> bool {
        self.area.as_ref().is_some_and(|area| now.saturating_sub(area.used_at) <= MAX_GAP)
    }

    /// Notes this update's regions. Those that touch `moved` are what a scroll or drag uncovered.
    pub(super) fn observe(&mut self, regions: &[Region], moved: &[Rect], now: Duration) {
        for region in regions {
            let tile = &mut self.tiles[region.tile];
            let is_uncovered = moved.iter().any(|moved| !moved.intersection(region.rect).is_empty());
            let is_repeat = now.saturating_sub(tile.changed_at) <= MAX_GAP
                && 2 * tile.rect.intersection(region.rect).area() >= tile.rect.area().min(region.rect.area());
            // The edge of a video may reach only a few pixels into a tile.
            let is_large =
                region.rect.area() >= MIN_HEATING_AREA || region.rect.width.max(region.rect.height) > TILE / 2;
            let heat = if is_uncovered {
                0
            } else if is_repeat {
                tile.heat.saturating_add(is_large.into())
            } else {
                is_large.into()
            };
            *tile = TileActivity {
                rect: region.rect,
                changed_at: now,
                heat,
                is_photo: region.content == Content::Photo,
                ..*tile
            };
        }
    }

    /// Marks the regions to send as video, and returns the area that contains them.
    pub(super) fn choose(&mut self, regions: &mut [Region], now: Duration) -> Option<Rect> {
        if !self.is_playing(now) && self.area.is_some() {
            for tile in &mut self.tiles {
                tile.was_video = false;
            }
        }
        if self.area.as_ref().is_some_and(|area| now.saturating_sub(area.used_at) > AREA_LIFETIME) {
            self.area = None;
        }
        if let Some(video) = self.find_video(regions, now) {
            let area =
                self.area.get_or_insert(VideoArea { rect: video, used_at: now, motion_bounds: video, fitted_at: now });
            area.follow(video, self.grid.size.rect(), now);
        }
        let area = self.area.as_ref()?.rect;

        // A video that text has replaced, as when a page scrolls over it, has ended.
        let inside = || regions.iter().filter(|region| area.contains(region.rect));
        let pixels = |content| -> usize {
            inside().filter(|region| region.content == content).map(|region| region.rect.area()).sum()
        };
        if !inside().any(|region| self.is_video(region.tile, now)) || pixels(Content::Photo) * 8 < pixels(Content::Text)
        {
            return None;
        }
        for region in regions.iter_mut().filter(|region| area.contains(region.rect)) {
            if region.content == Content::Photo || self.is_hot(region.tile, now) || self.tiles[region.tile].was_video {
                region.coding = Coding::Video;
                self.tiles[region.tile].was_video = true;
            }
        }
        self.area.as_mut()?.used_at = now;
        Some(area)
    }

    /// The bounds of the video-like motion.
    fn find_video(&self, regions: &[Region], now: Duration) -> Option<Rect> {
        let moving = regions.iter().filter(|region| self.is_moving_photo(region.tile, now));
        let (core, pixels) = moving.fold((Rect::EMPTY, 0), |(bounds, pixels), region| {
            (bounds.union(region.rect), pixels + region.rect.area())
        });
        // Two spinners in opposite corners are not a video that fills the screen.
        if core.width < MIN_VIDEO_SIZE.width || core.height < MIN_VIDEO_SIZE.height || pixels * 8 < core.area() {
            return None;
        }
        // The quieter parts of a video take longer to heat, and adding each later would cost a key frame.
        let active = self
            .tiles
            .iter()
            .filter(|tile| tile.is_photo && tile.heat > 0 && now.saturating_sub(tile.changed_at) <= MAX_GAP);
        let mut video = core;
        loop {
            let near = active.clone().filter(|tile| !video.grown(TILE).intersection(tile.rect).is_empty());
            let wider = near.fold(video, |bounds, tile| bounds.union(tile.rect));
            if wider == video {
                break;
            }
            video = wider;
        }
        // The video's edge may be flat, or reach too little into a tile to look like a photograph.
        let edge =
            regions.iter().filter(|region| self.is_hot(region.tile, now) && video.grown(TILE).contains(region.rect));
        let edge = edge.filter(|region| self.area.is_none() && !video.grown(1).intersection(region.rect).is_empty());
        Some(edge.fold(video, |bounds, region| bounds.union(region.rect)))
    }
}

impl VideoArea {
    fn follow(&mut self, moving: Rect, screen: Rect, now: Duration) {
        self.motion_bounds = self.motion_bounds.union(moving);
        if self.rect.intersection(moving).is_empty() {
            *self = Self { rect: moving, used_at: now, motion_bounds: moving, fitted_at: now };
        } else if !self.rect.contains(moving) {
            // Growing by a margin saves growing again. Only what changes is painted, so the margin blurs nothing.
            let old = self.rect;
            let wide = moving.grown(TILE / 2);
            self.rect = Rect::between(
                if moving.x < old.x { wide.x } else { old.x },
                if moving.y < old.y { wide.y } else { old.y },
                if moving.right() > old.right() { wide.right() } else { old.right() },
                if moving.bottom() > old.bottom() { wide.bottom() } else { old.bottom() },
            )
            .intersection(screen);
        } else if now.saturating_sub(self.fitted_at) >= AREA_LIFETIME {
            if self.motion_bounds.area() * 2 < self.rect.area() {
                self.rect = self.motion_bounds;
            }
            self.motion_bounds = moving;
            self.fitted_at = now;
        }
    }
}
